/* What the scheduler keeps in each QP and each context. */
#pragma once

#include "schedule/scheduler.h"

struct qp_schedule {
	bool is_in_line;
	bool has_backlog;	 /* as the doorbell counts it: see yielding.h */
	uint32_t catch_up_index; /* the WQEs that had been posted when a command came */
	TAILQ_ENTRY(qp_schedule) line_link;
	struct deferral deferral;
	struct sender *sender; /* backpressure.h; or NULL */

	/* yielding.h */
	uint32_t writes_seen;  /* the context's `writes_arrived`, at the QP's last turn */
	uint32_t stream_start; /* the WQEs that had been fetched when that last changed */

	/* shuffle.h */
	struct timer late_timer;
	LIST_ENTRY(qp_schedule) late_link;
};

struct context_schedule {
	uint32_t writes_arrived;
	LIST_HEAD(, qp_schedule) late_qps;
};

static_assert(sizeof(struct qp_schedule) <= sizeof(((struct qp *)0)->scheduler_state), "room");
static_assert(sizeof(struct context_schedule) <= sizeof(((struct context *)0)->scheduler_state),
	      "room");

static inline struct qp_schedule *schedule_of_qp(struct qp *qp)
{
	return (struct qp_schedule *)qp->scheduler_state;
}

static inline struct qp *qp_of_schedule(struct qp_schedule *schedule)
{
	return container_of(schedule, struct qp, scheduler_state);
}

static inline struct context_schedule *schedule_of_context(struct context *context)
{
	return (struct context_schedule *)context->scheduler_state;
}

static inline struct scheduler *scheduler_of(const struct qp *qp)
{
	return container_of(qp->world->transport->scheduler, struct scheduler, hooks);
}
