/* What the parts of the checker share. */
#pragma once

#include <inttypes.h>

#include "observe/checker.h"
#include "observe/names.h"

/* How long a wait lasts before it counts as a hang. */
#define STALL_NS NS_PER_S

/* A draft is a finding before it has words. Each audience hears of one cause and subject once. */
struct draft {
	enum finding_code code;
	enum softhca_severity severity;
	uint32_t cause;
	uint32_t qpn;
	uint64_t subject;
	const struct process *process;
	const struct process *other_end; /* of the connection, which fails too; or NULL */
	const struct object *object;	 /* that it is about, or NULL */
	struct audience *audiences[2];
};

struct draft draft_for_qp(enum finding_code code, enum cause cause, const struct qp *qp);
struct draft draft_for_connection(enum finding_code code, enum cause cause, const struct qp *qp);
struct draft draft_for_object(enum finding_code code, enum cause cause,
			      const struct object *object);
struct draft as_warning(struct draft draft);
struct draft as_note(struct draft draft);

bool draft_is_news(struct checker *checker, struct draft *draft);
void draft_report(struct checker *checker, const struct draft *draft, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The words are one line on what happened, a newline, and then why, and what to do. */
#define REPORT(checker, the_draft, ...)                                \
	do {                                                           \
		struct draft reported = the_draft;                     \
		if (draft_is_news(checker, &reported))                 \
			draft_report(checker, &reported, __VA_ARGS__); \
	} while (0)

bool check_is_strict(struct checker *checker, const struct process *process);
/* All that a finding needs of a process that is known only to rdma_cm. */
struct process check_process_of(const struct cm_creator *creator, const struct host *host);

/* What the checker keeps about one QP, CQ or SRQ, from first need until that is destroyed. */
struct watch {
	const void *subject;
	struct checker *checker;
	struct timer timer;
	/* Where a queue stood, and since when. */
	uint64_t position;
	uint64_t since_ns;
	bool waits_for_receive; /* rather than for an answer */
	/* The same for a responder that has no receive. */
	uint32_t refused_psn;
	uint64_t refusing_since_ns;
	uint64_t rnr_wait_ns; /* all that a requester has waited after RNR NAKs */
	uint32_t rnr_naks;

	/* How the fabric last lost one of its packets, and where its send queue stood then. */
	enum cause cut;
	uint64_t cut_psn;

	enum channel_wait wait;
	bool is_out_of_turn;
	struct {
		bool has_armed_cq;
		uint64_t known_until_ns;
	} channel;

	bool never_times_out;
	LIST_ENTRY(watch) link;
	struct fingerprints *sends;
	struct fingerprints *receives;
	bool shares_receive_buffers;
	bool has_read; /* a READ or an atomic has been posted */
};

struct watch *watch_find(struct checker *checker, const void *subject);
/* Makes one if there is none. Returns NULL for want of memory. */
struct watch *watch_get(struct checker *checker, const void *subject);

bool watch_saw_qp_destroyed(const struct checker *checker, uint32_t qpn);

/* The QP that this one names as its peer, if that is in this emulator. */
const struct qp *check_find_peer(const struct qp *qp);
/* Whether the QP's peer is in this emulator, so that what happens there has been seen. */
bool check_sees_peer(const struct qp *qp);

/* blame.c: the call sites of a finding, and a number that tells one line at fault from another. */
void blame_fill(const struct checker *checker, const struct draft *draft,
		struct softhca_finding *finding);
uint64_t blame_key(const struct checker *checker, const struct draft *draft);

/* errors.c: what happened, with no full stop. */
struct phrase request_failed(const struct observation *observation);
struct phrase responder_refused(const struct observation *observation);

/* keys.c: for a failure whose cause is a key, or memory that has gone. */
bool cause_is_about_memory(enum cause cause);
void check_memory_failure(struct checker *checker, const struct observation *observation);
/* peer.c: a request has run out of retries. */
void check_silent_peer(struct checker *checker, const struct qp *qp);
/* cuts.c: empty unless something keeps these two apart now. */
struct phrase why_cut_off(const struct port *near, const struct port *far);
void check_cut_packet(struct checker *checker, const struct observation *drop);
/* Returns false, and says nothing, unless a broken fabric is why the QP gets no answer. */
bool check_report_cut(struct checker *checker, const struct qp *qp, const char *what_happened);
/* arguments.c */
void check_argument(struct checker *checker, const struct refusal *refusal);
/* overlaps.c: for a WQE that is about to be posted. */
void check_order(struct watch *watch, uint32_t index, const struct work *work);
/* Returns whether an earlier receive has the same bytes. */
bool check_receive_overlap(struct checker *checker, const struct object *owner,
			   const struct receive_queue *queue, uint32_t index,
			   const struct receive *receive);
void check_report_posted_twice(struct checker *checker, const struct object *queue,
			       const char *kind, uint64_t wr_id);
/* receives.c */
void check_rnr_failure(struct checker *checker, const struct qp *qp);
void check_rnr_wait(struct watch *watch, const struct qp *qp);
void check_rnr_stall(struct checker *checker, const struct qp *qp);
void check_rnr_answer(struct checker *checker, const struct qp *qp, const struct packet *packet);
void check_small_receive(struct checker *checker, const struct qp *qp, const struct packet *packet);
void check_lost_datagram(struct checker *checker, const struct observation *observation);

/* Each takes one kind of observation: see the table in checker.c. */
typedef void check_function(struct checker *checker, const struct observation *observation);
check_function check_refusal, check_leaks;				     /* verbs.c */
check_function check_notice, check_overrun;				     /* queues.c */
check_function check_wakeups;						     /* wakeups.c */
check_function check_remember_access;					     /* keys.c */
check_function check_request_error, check_responder_error;		     /* errors.c */
check_function check_retry, check_drop, check_duplicate, check_state_change; /* peer.c */
check_function check_posted_buffers, check_sent_payload;		     /* buffers.c */
check_function check_arriving_payload;					     /* buffers.c */
check_function check_device_write;					     /* fingerprint.c */
check_function check_verb_end;						     /* verbs.c */
check_function check_provider_refusal;					     /* arguments.c */
check_function check_cm_call, check_cm_event;				     /* cm_failures.c */
check_function check_fork_fault;					     /* forks.c */
check_function check_pile;						     /* piles.c */
check_function check_registration, check_stale_pages;			     /* pinning.c */
check_function check_shadow;						     /* freed.c */
check_function check_cm_request;					     /* cm.c */
check_function check_port_is_managed;					     /* subnet.c */
check_function check_forget;						     /* watch.c */
