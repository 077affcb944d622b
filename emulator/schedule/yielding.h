/*
 * When a program should give up its CPU after a post. One that spins on memory next, waiting for
 * the peer's WRITE, must: or the emulator can't run on that CPU. One that streams is better left to
 * post a whole batch.
 *
 * The provider yields if the ring's `fetched` shows that the send queue was idle. So the scheduler
 * keeps that word up to date, but lets it fall behind once a QP has posted many WQEs in a row with
 * no WRITE arriving in its context.
 *
 * In a crowd the program naps instead, until there is news: a completion, or a WRITE.
 *
 * A QP has a backlog while many of its requests wait for a UDP peer to answer earlier ones. Its
 * completions are then no news, and the doorbell tells the program to take long naps. It finds them
 * when a nap is over or the queue runs low, and so refills the queue in a few large steps.
 */
#pragma once

#include "transport/qp.h"

void yielding_note_write(struct qp *qp);
void yielding_note_completion(struct qp *qp, struct cq *cq, const struct softhca_cqe *cqe);
/* After each turn. */
void yielding_update_hint(struct qp *qp);
/* The QP is reset or destroyed. */
void yielding_forget(struct qp *qp);
/* Wakes a program that naps in place of yielding, if something has arrived for it. */
void yielding_tell_news(struct context *context);
