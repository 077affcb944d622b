#include "schedule/scheduler.h"

#include "schedule/backpressure.h"
#include "schedule/shuffle.h"
#include "schedule/state.h"
#include "schedule/yielding.h"

/*
 * No socket is read while a command waits, so catching up must end long before other programs'
 * peers run out of retries. This is enough for the deepest send queue, full of small messages.
 */
#define MAX_CATCH_UP_PACKETS 36000

static void join_line(struct qp *qp)
{
	struct qp_schedule *schedule = schedule_of_qp(qp);

	if (schedule->is_in_line)
		return;
	schedule->is_in_line = true;
	scheduler_of(qp)->line_length++;
	TAILQ_INSERT_TAIL(&scheduler_of(qp)->line, schedule, line_link);
}

static void leave_line(struct qp *qp)
{
	struct qp_schedule *schedule = schedule_of_qp(qp);

	if (!schedule->is_in_line)
		return;
	schedule->is_in_line = false;
	scheduler_of(qp)->line_length--;
	TAILQ_REMOVE(&scheduler_of(qp)->line, schedule, line_link);
}

static void go_to_end_of_line(struct qp *qp)
{
	leave_line(qp);
	join_line(qp);
}

static void schedule_ack(struct qp *qp)
{
	if (!deferral_begin(qp))
		join_line(qp);
}

static void forget(struct qp *qp)
{
	leave_line(qp);
	deferral_end(qp);
	shuffle_cancel(qp);
	backpressure_forget(qp);
	yielding_forget(qp);
	*schedule_of_qp(qp) = (struct qp_schedule){ 0 };
}

void scheduler_init(struct scheduler *scheduler, struct fabric *fabric)
{
	*scheduler = (struct scheduler){
		.hooks = { .schedule = join_line,
			   .schedule_last = go_to_end_of_line,
			   .schedule_ack = schedule_ack,
			   .write_arrived = yielding_note_write,
			   .completed = yielding_note_completion,
			   .forget = forget },
		.world = fabric->world,
		.fabric = fabric,
	};
	TAILQ_INIT(&scheduler->line);
	TAILQ_INIT(&scheduler->deferrals.waiting);
	fabric->world->transport->scheduler = &scheduler->hooks;
}

static void answer_bit(void *argument, uint32_t bit)
{
	struct context *context = argument;
	struct qp *qp = id_table_find(&context->doorbell_qps, bit);

	if (bit == SOFTHCA_DOORBELL_NOTICES)
		context_read_notices(context);
	else if (qp && qp->world->shuffles)
		shuffle_schedule_late(qp);
	else if (qp)
		join_line(qp);
}

void scheduler_answer_doorbell(struct context *context)
{
	softhca_doorbell_collect(context->doorbell, answer_bit, context);
}

static const struct burst *take_limited_turn(struct qp *qp)
{
	struct burst *burst = &qp->world->transport->burst;

	burst->share_bytes = backpressure_allowance(qp);
	transport_take_turn(qp);
	if (!burst->share_bytes && schedule_of_qp(qp)->is_in_line) {
		leave_line(qp);
		backpressure_hold(qp);
	}
	return burst;
}

const struct burst *scheduler_give_turn(struct scheduler *scheduler)
{
	/* QP 1 goes first, so that a connection's first data doesn't overtake its RTU. */
	if (scheduler->world->transport->gsi.waiting_count)
		return transport_take_gsi_turn(scheduler->world);
	if (!scheduler->line_length)
		return NULL;

	struct qp *qp = qp_of_schedule(TAILQ_FIRST(&scheduler->line));
	uint32_t fetched = qp->requester.fetched;
	leave_line(qp);
	deferral_end(qp);

	const struct burst *burst =
		scheduler->world->has_slow_cables ? take_limited_turn(qp) : transport_take_turn(qp);
	if (qp->requester.fetched != fetched)
		deferral_note_answer(qp);
	yielding_update_hint(qp);
	return burst;
}

uint64_t scheduler_run_round(struct scheduler *scheduler)
{
	const struct burst *burst;
	uint64_t packet_count = 0;

	for (uint32_t turns = scheduler_turns_due(scheduler);
	     turns && (burst = scheduler_give_turn(scheduler)); turns--) {
		packet_count += burst->count;
		fabric_carry(scheduler->fabric, burst);
		if (burst->qp && scheduler->world->has_slow_cables)
			backpressure_end_turn((struct qp *)burst->qp);
	}
	fabric_flush(scheduler->fabric);
	return packet_count;
}

static void mark_posted(struct scheduler *scheduler, const struct context *context)
{
	struct qp_schedule *schedule;

	TAILQ_FOREACH(schedule, &scheduler->line, line_link) {
		const struct qp *qp = qp_of_schedule(schedule);

		if (qp->context == context)
			schedule->catch_up_index = qp->requester.fetched +
						   ring_waiting(&qp->sq, qp->requester.fetched);
	}
}

static bool works_on_marked(struct scheduler *scheduler, const struct context *context)
{
	struct qp_schedule *schedule;

	TAILQ_FOREACH(schedule, &scheduler->line, line_link) {
		const struct qp *qp = qp_of_schedule(schedule);
		uint32_t left = schedule->catch_up_index - qp->requester.completed;

		if (qp->context == context && left && left <= qp->sq.layout.capacity)
			return true;
	}
	return false;
}

/* A QP that waits for a local peer is idle for one round, in which the peer answers. */
void scheduler_catch_up(struct scheduler *scheduler, struct context *context)
{
	struct holdbacks *holdbacks = &scheduler->world->transport->holdbacks;

	holdbacks->is_stopped = true;
	holdback_release_all(scheduler->world);
	scheduler_answer_doorbell(context);
	shuffle_hurry(context);
	mark_posted(scheduler, context);

	uint64_t packet_count = 0;
	for (int idle_rounds = 0; idle_rounds < 2 && scheduler_turns_due(scheduler) &&
				  packet_count < MAX_CATCH_UP_PACKETS;) {
		idle_rounds = works_on_marked(scheduler, context) ? 0 : idle_rounds + 1;
		packet_count += scheduler_run_round(scheduler);
	}
	holdbacks->is_stopped = false;
}

/* A deferred ACK gets its turn ahead of any timeout, which might be for want of that very ACK. */
void scheduler_expire_timers(struct scheduler *scheduler, uint64_t now_ns)
{
	struct world *world = scheduler->world;

	if (now_ns >= timer_next_deadline(&world->timers)) {
		deferrals_release(&scheduler->deferrals);
		timer_expire_due(&world->timers, now_ns);
	}
	deferrals_expire(&scheduler->deferrals, world->now_ns);
}

bool scheduler_may_sleep(struct scheduler *scheduler)
{
	deferrals_release(&scheduler->deferrals);
	return !scheduler_turns_due(scheduler);
}

void scheduler_stop_deferring(struct scheduler *scheduler)
{
	scheduler->deferrals.is_stopped = true;
	deferrals_release(&scheduler->deferrals);
	if (scheduler_turns_due(scheduler))
		scheduler_run_round(scheduler);
}

void scheduler_resume_deferring(struct scheduler *scheduler)
{
	scheduler->deferrals.is_stopped = false;
}
