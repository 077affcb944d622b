/*
 * The responder of a connected QP carries out the peer's requests, each once and in PSN order.
 *
 * On a reliable connection it answers a packet from the future with one NAK, answers one from the
 * past again without repeating its effect, and fails the QP on a request that it must refuse. On an
 * unreliable one it answers nothing: it drops the message, and resumes at the start of the next.
 */
#pragma once

#include "hca/receive_queue.h"
#include "transport/deferral.h"
#include "transport/replies.h"

struct responder {
	uint32_t expected_psn;
	uint32_t msn;  /* counts the messages that are complete */
	bool nak_sent; /* for expected_psn, so later packets are dropped in silence */

	/* The message that has begun and not ended. */
	enum operation operation;
	uint64_t offset_bytes;
	struct reth target;
	uint32_t srq_number;

	bool holds_receive;
	uint64_t receive_bytes;
	struct receive receive;

	struct replies replies;
	struct deferral deferral;
};

void responder_start(struct qp *qp);
/* The QP has entered ERR. */
void responder_stop(struct qp *qp);
void responder_reset(struct qp *qp);

void responder_receive(struct qp *qp, const struct packet *packet);

/* The receive that is held can't take this packet. */
void responder_fail_receive(struct qp *qp, const struct packet *packet, enum cause cause);
/* An rkey that was accepted for the packet with this PSN has failed since. */
void responder_fail_access(struct qp *qp, uint32_t psn, enum cause cause);
/* Placing that packet failed. `reported` says that later receives have been completed already. */
void responder_memory_failed(struct qp *qp, uint32_t psn, bool into_receive, bool reported);
