#include "schedule/yielding.h"

#include "schedule/state.h"

#define SHORTEST_STREAM_WQES 16
#define SHORTEST_BACKLOG_WQES 16

static void note_news(struct context *context)
{
	if (context->opener)
		context->opener->news++;
}

static bool has_backlog(const struct qp *qp)
{
	return qp->flow_control && qp_state(qp) == IBV_QPS_RTS && !qp->requester.rnr_waiting &&
	       ring_waiting(&qp->sq, qp->requester.sending) >= SHORTEST_BACKLOG_WQES;
}

static void count_backlog(struct qp *qp, bool has_one)
{
	if (schedule_of_qp(qp)->has_backlog == has_one)
		return;
	schedule_of_qp(qp)->has_backlog = has_one;
	qp->context->doorbell->backlogs += has_one ? 1 : -1;
}

void yielding_note_completion(struct qp *qp, struct cq *cq, const struct softhca_cqe *cqe)
{
	if (cqe->status != IBV_WC_SUCCESS)
		count_backlog(qp, false); /* a flush needs no turn */
	if (cqe->status != IBV_WC_SUCCESS || (cqe->opcode & IBV_WC_RECV) || !has_backlog(qp))
		note_news(cq->object.context);
}

void yielding_note_write(struct qp *qp)
{
	if (!qp->context)
		return;
	schedule_of_context(qp->context)->writes_arrived++;
	note_news(qp->context);
}

void yielding_forget(struct qp *qp)
{
	count_backlog(qp, false);
}

void yielding_update_hint(struct qp *qp)
{
	struct qp_schedule *schedule = schedule_of_qp(qp);
	uint32_t fetched = qp->requester.fetched;

	if (!qp->context)
		return;
	count_backlog(qp, has_backlog(qp));

	uint32_t writes_arrived = schedule_of_context(qp->context)->writes_arrived;
	if (schedule->writes_seen != writes_arrived) {
		schedule->writes_seen = writes_arrived;
		schedule->stream_start = fetched;
	}
	if (fetched - schedule->stream_start < SHORTEST_STREAM_WQES)
		atomic_store_explicit(&qp->sq.header->fetched, fetched, memory_order_relaxed);
}

void yielding_tell_news(struct context *context)
{
	softhca_news_tell(&context->doorbell->news, context->opener->news);
	softhca_news_tell(&context->doorbell->writes, schedule_of_context(context)->writes_arrived);
}
