/* The responder's use of receive WQEs: taking one, filling it, and completing it. */
#pragma once

#include "hca/qp.h"

/* Where a QP's receives come from, and what goes with them. */
struct receive_source {
	struct receive_queue *queue;
	struct srq *srq; /* or NULL */
	struct cq *cq;
	struct pd *pd; /* for XRC, also the PD of RDMA accesses */
};

/* Only XRC looks at the number. Returns false if its domain has no such SRQ. */
bool receiver_find_source(struct qp *qp, uint32_t srq_number, struct receive_source *source);

/* Makes sure that the QP holds a receive. Returns false if none is posted. */
bool receiver_hold(struct qp *qp, const struct receive_source *source);

/* Queues bytes for the receive that is held. */
enum cause receiver_place(struct qp *qp, const struct receive_source *source, uint32_t psn,
			  uint64_t offset_bytes, const uint8_t *data, uint32_t length_bytes);

/* `cqe` has what only the caller knows. The completion waits until the data has landed. */
void receiver_complete(struct qp *qp, const struct receive_source *source,
		       const struct packet *last, struct softhca_cqe *cqe);

/* Completes the receive that is held, if there is one, at once. */
void receiver_fail(struct qp *qp, enum ibv_wc_status status, enum cause cause);
/* Flushes that one, and all in the QP's own queue. */
void receiver_flush(struct qp *qp);
/* Lets go of that one with no completion. */
void receiver_abandon(struct qp *qp);
