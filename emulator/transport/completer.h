/*
 * The completer matches responses with requests, decides when to go back and when to give up, and
 * completes the send queue in order. Its state is the requester's.
 */
#pragma once

#include "hca/qp.h"

void completer_receive(struct qp *qp, const struct packet *packet);
/* After a batch of responses, once their data has landed. */
void completer_settle(struct qp *qp);

/* Starts the retry timer, unless it runs already. */
void completer_expect_response(struct qp *qp);
/* Acts on `timed_out`. */
void completer_time_out(struct qp *qp);
void completer_renew_retries(struct qp *qp);

/* Completes the oldest requests, as far as they are done or have failed. */
void completer_retire(struct qp *qp);
/* Completes all that has been posted with WR_FLUSH_ERR. */
void completer_flush(struct qp *qp);

/* How long the QP waits for a response, or TIME_NEVER. */
uint64_t completer_timeout_ns(const struct qp *qp);
