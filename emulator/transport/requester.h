/*
 * The requester takes WQEs from the send queue, gives each a run of PSNs, and sends their packets.
 * It shares its state with the completer, which moves the old end of it:
 *
 *     send queue:   reported <= completed <= sending  <= fetched   <= the ring's head
 *     PSNs:                 unacked_psn <= send_psn <= high_psn <= next_psn
 *
 * To retry is to move `sending` and `send_psn` back (go-back-N). PSNs are kept in 64 bits here, so
 * they never wrap; the wire has their low 24.
 */
#pragma once

#include "transport/window.h"
#include "transport/work.h"

#define RNR_RETRY_FOR_EVER 7

/* What is remembered of a WQE until it completes. */
struct request {
	uint64_t wr_id;
	uint64_t first_psn;
	uint32_t packet_count; /* for a READ, of its response */
	uint32_t length_bytes;
	uint8_t opcode;
	uint8_t read_shift; /* a READ is asked for in parts of 2^read_shift packets */
	bool signaled;
	uint8_t status; /* other than success: it fails once it is the oldest */
	uint8_t cause;
};

struct requester {
	struct request *requests; /* one for each slot of the send queue */
	uint32_t reported;	  /* the WQEs that completions have covered */
	uint32_t completed;
	uint32_t acking; /* no later than the request that has unacked_psn */
	uint32_t sending;
	uint32_t fetched;
	uint32_t marked;       /* see transport_mark_posted() */
	uint32_t writes_seen;  /* the context's `writes_arrived`, at the last turn */
	uint32_t stream_start; /* `fetched`, when that last changed */

	uint64_t unacked_psn;
	uint64_t send_psn;
	uint64_t high_psn; /* the first that was never sent */
	uint64_t next_psn; /* the first that no request has yet */

	uint8_t reads_in_flight; /* atomics too */
	uint8_t retries_left;
	uint8_t rnr_retries_left;
	uint8_t rnr_timer_code; /* of the latest RNR NAK */
	bool progressed;	/* in this batch of packets */
	bool recovering;	/* has gone back, and nothing was acknowledged since */
	bool probing;		/* sends one packet only, until the peer answers */
	bool rnr_waiting;
	bool timed_out;
	struct timer timer;
	struct window_share window;
};

struct burst;

void requester_start(struct qp *qp);
void requester_reset(struct qp *qp);
void requester_send(struct qp *qp, struct burst *burst);

struct request *requester_request(const struct qp *qp, uint32_t index);
/* Finds the request that has this PSN, among those that are not acknowledged. */
bool requester_find(const struct qp *qp, uint32_t wire_psn, uint32_t *index);
/* Loads a request's WQE again. If that no longer passes, the request fails. */
bool requester_reload(struct qp *qp, uint32_t index, struct work *work);
/* The first failure of a request stands. */
void requester_fail(struct qp *qp, struct request *request, enum ibv_wc_status status,
		    enum cause cause);

static inline uint64_t request_end_psn(const struct request *request)
{
	return request->first_psn + request->packet_count;
}

/* The end of the part of a READ that has this PSN. Retries must keep to the same parts. */
static inline uint64_t request_part_end_psn(const struct request *request, uint64_t psn)
{
	uint64_t part_mask = (UINT64_C(1) << request->read_shift) - 1;

	return MIN(request->first_psn + ((psn - request->first_psn) | part_mask) + 1,
		   request_end_psn(request));
}

/* What each of its packets weighs in the window. */
uint64_t request_packet_weight(const struct qp *qp, const struct request *request);
