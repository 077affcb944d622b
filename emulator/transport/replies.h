/*
 * What a reliable responder owes its peer. Responses leave in PSN order: first those of READs and
 * atomics, and then one ACK or NAK, which covers everything else.
 *
 * A READ is carried out only as its response is sent, and again for a duplicate. An atomic is
 * carried out once; its result is kept, so that a duplicate gets the same answer.
 */
#pragma once

#include "hca/limit.h"
#include "wire/packet.h"

struct reply {
	enum operation operation;
	uint32_t psn; /* of its next packet */
	uint32_t end_psn;
	uint32_t msn;
	uint32_t srq_number;
	bool begun;
	bool is_repeat;
	union {
		struct reth unread;
		uint64_t original;
	};
};

struct replies {
	/* Room for as many repeats as first answers. */
	struct reply queue[2 * MAX_READ_DEPTH];
	uint32_t count;

	bool acknowledge_due;
	uint8_t syndrome;
	bool is_fatal;
	uint32_t fatal_psn;

	struct {
		uint32_t psn;
		uint64_t original;
	} atomics[MAX_READ_DEPTH];
	uint64_t atomic_count;
};

struct qp;
struct burst;

/* The READs and atomics that were accepted and are not yet answered. */
uint32_t replies_owed(const struct replies *replies);

/* For a READ or an atomic that has just been accepted. */
void replies_add(struct qp *qp, const struct packet *request, uint64_t original);
/* For any other packet that has. */
void replies_acknowledge(struct qp *qp, const struct packet *request);
/* For a duplicate of any request. */
void replies_repeat(struct qp *qp, const struct packet *request);
/* A NAK for the PSN that is expected, after which the peer may try again. */
void replies_add_nak(struct qp *qp, uint8_t syndrome);
/* The last thing that this QP sends. */
void replies_add_fatal_nak(struct qp *qp, uint32_t psn, uint8_t syndrome);

/* Gives up the READs and atomics, unless a fatal NAK has to follow them. */
void replies_stop(struct replies *replies);
void replies_forget(struct replies *replies);

void replies_send(struct qp *qp, struct burst *burst);
