/*
 * The checker turns observations into findings: a program's mistakes, in words. It never changes
 * what the device does. What is legal is never an error.
 *
 * Its parts are in check/: each takes the observations of one kind of mistake.
 */
#pragma once

#include "hca/keys.h"
#include "management/cm/commands.h"
#include "observe/audience.h"

/* So that a stale key can be told from one that never existed. */
#define REMEMBERED_REGIONS 256
/* The same for a peer that has closed. */
#define REMEMBERED_QPS 1024

#define REMEMBERED_WRITES 4096

/* The device's latest writes to programs' memory, so that no program is blamed for them. */
struct write_log {
	uint64_t count;
	uint64_t sealed; /* the count at the latest post */
	struct logged_write {
		uint64_t start;
		uint64_t end;
		uint32_t pid; /* 0 if it could be any, as for XRC */
		enum write_purpose purpose;
	} entries[REMEMBERED_WRITES];
};

#define PEER_BUCKETS 65536

#define REMEMBERED_CM_WAITS 64

/* A thread's latest call after which librdmacm waits for an id's events to be acknowledged. */
struct cm_wait {
	struct timer timer;
	struct checker *checker;
	struct cm_call_outcome call; /* without its id */
};

/* How a program waits for a channel that has no event for it. */
enum channel_wait {
	WAIT_NONE,
	WAIT_MAY_END, /* it has a timeout, or another thread can still act */
	WAIT_ENDLESS,
};

/* The control call that the emulator is serving. */
struct checked_call {
	uint32_t pid;
	const struct softhca_stack *stack; /* NULL between calls */
	/* For rdma_cm, which knows its callers only by their pids. */
	void (*locate)(uint32_t pid, const struct softhca_stack *stack, struct softhca_site *site);
};

struct checker {
	struct observer observer;
	struct observer shadow_observer; /* see check/freed.c */
	struct world *world;

	/* From the server. The first may return NULL. */
	struct audience *(*audience_of)(struct checker *checker, const struct process *process);
	enum channel_wait (*wait_for)(struct checker *checker, const struct process *process,
				      const struct event_sink *channel);
	bool (*has_one_thread)(uint32_t pid);
	bool (*waits_in_cm_id)(uint32_t pid, uint32_t thread, uint64_t id_address,
			       uint64_t channel_inode);
	bool (*has_cm_id_on)(struct checker *checker, uint32_t pid, const struct device *device);

	struct checked_call call;
	const struct observation *observation; /* that is being checked; NULL in a timer */

	bool has_lost_packets; /* by an injected fault or event, so silence proves no mistake */
	void *watches;	       /* a tree of <search.h> */
	struct watch *last_watch;
	LIST_HEAD(, watch) never_timing_out[PEER_BUCKETS]; /* by dest_qp_num */
	bool has_explained_verb;			   /* the one that is being served */
	struct cm_wait cm_waits[REMEMBERED_CM_WAITS];	   /* by thread */
	struct access refused_access;
	uint32_t dead_indexes[REMEMBERED_REGIONS];
	uint32_t dead_count;
	uint32_t dead_qpns[REMEMBERED_QPS];
	uint32_t dead_qp_count;
	uint32_t creations_since_look[OBJECT_KIND_COUNT];
	uint64_t last_cq_turn_ns; /* see check/wakeups.c */
	struct write_log writes;
};

/* The server's functions must be set. All objects must be destroyed before the checker goes. */
void checker_start(struct checker *checker, struct world *world);

/* The checker sees only what some audience needs, so that `--check off` costs nothing. */
void checker_set_level(struct checker *checker, enum softhca_check highest);
