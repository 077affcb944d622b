/*
 * A QP's states, and what entering each one does.
 *
 *     RESET -> INIT -> RTR -> RTS <-> SQD        any state -> RESET, ERR
 *                              ^
 *                              +----> SQE        (UC and UD, when a send fails)
 */
#pragma once

#include "hca/qp.h"

/* On failure nothing has changed. */
int qp_modify(const struct caller *caller, struct qp *qp, uint32_t mask,
	      const struct ibv_qp_attr *attributes);
void qp_query(const struct qp *qp, struct ibv_qp_attr *attributes);

/* Flushes both queues. Does nothing if the QP is in ERR already. */
void qp_enter_error(struct qp *qp);
/* The same, for an error that no completion reports. */
void qp_fail(struct qp *qp, enum ibv_event_type event);
/* Flushes the send queue alone. */
void qp_enter_send_error(struct qp *qp);

/* Makes the alternate path the primary one. */
void qp_migrate(struct qp *qp);
