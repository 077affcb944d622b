/*
 * The emulator's main loop. It looks at the doorbells and the sockets, and gives the QPs their
 * turns. When idling.h says so, it notes in each doorbell that it sleeps, and blocks, using no CPU
 * until a socket or a timer wakes it.
 */
#include "schedule/yielding.h"
#include "server/crowding.h"
#include "server/emulator.h"
#include "server/fine_alarm.h"
#include "server/idling.h"

/* A look at all the sockets costs as much as a small message, so it is rare unless it pays. */
#define LOOK_INTERVAL_NS (200 * NS_PER_US)
/* One command is mostly followed by another. */
#define EAGER_LOOKS_NS (30 * NS_PER_US)
/* Enough to empty a full socket. */
#define ANSWER_ROUNDS 8

struct engine {
	struct emulator *emulator;
	ev_timer alarm;
	struct fine_alarm landing;
	struct idling idling;
	struct crowding crowding;
	uint64_t last_command_ns;
	uint64_t last_look_ns;
};

static void on_alarm(struct ev_loop *loop, ev_timer *timer, int events)
{
	/* Waking the loop is all that it is for. */
}

static void work(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	struct user_context *context;

	LIST_FOREACH(context, &emulator->contexts, link)
		scheduler_answer_doorbell(&context->core);
	if (!scheduler_turns_due(&emulator->scheduler))
		return;
	emulator->world->now_ns = monotonic_ns();
	scheduler_run_round(&emulator->scheduler);
	idling_note_work(&engine->idling, ACTIVITY_SENT);
}

/* A request whose ACK is deferred is answered like one whose ACK has left. */
static void note_reception(struct engine *engine)
{
	bool has_deferred =
		deferrals_next_deadline(&engine->emulator->scheduler.deferrals) != TIME_NEVER;

	idling_note_work(&engine->idling, ACTIVITY_RECEIVED | (has_deferred ? ACTIVITY_SENT : 0));
}

/* Each peer is answered before the next is heard, so that it can go on sending meanwhile. */
static void receive_packets(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;

	for (uint32_t left = ev_pending_count(emulator->loop);
	     left > 1 && udp_receive_from_next_peer(emulator->udp); left--)
		work(engine);
	ev_invoke_pending(emulator->loop);
	note_reception(engine);
}

/* Runs any callbacks but the UDP sockets' alone: commands, signals, a program's death. */
static void run_commands(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;

	scheduler_stop_deferring(&emulator->scheduler);
	ev_invoke_pending(emulator->loop);
	scheduler_resume_deferring(&emulator->scheduler);
	engine->last_command_ns = monotonic_ns();
	idling_note_work(&engine->idling, ACTIVITY_COMMAND);
}

/* Callbacks must see the time at which they run, not the one at which the emulator fell asleep. */
static void run_callbacks(struct ev_loop *loop)
{
	struct engine *engine = ev_userdata(loop);
	struct emulator *emulator = engine->emulator;

	if (!ev_pending_count(loop))
		return;
	emulator->world->now_ns = monotonic_ns();
	if (emulator->udp && ev_pending_count(loop) == udp_pending_callbacks(emulator->udp))
		receive_packets(engine);
	else
		run_commands(engine);
}

static void sleep_until_woken(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	uint64_t deadline_ns = timer_next_deadline(&emulator->world->timers);
	uint64_t now_ns = monotonic_ns();
	struct user_context *context;
	bool may_sleep = deadline_ns > now_ns && mailboxes_close(&emulator->mailboxes);

	LIST_FOREACH(context, &emulator->contexts, link)
		may_sleep &= LIST_EMPTY(&context->openings) ||
			     softhca_doorbell_sleep(context->core.doorbell);
	if (may_sleep && deadline_ns != TIME_NEVER) {
		ev_now_update(emulator->loop);
		ev_timer_set(&engine->alarm, (double)(deadline_ns - now_ns) / NS_PER_S, 0);
		ev_timer_start(emulator->loop, &engine->alarm);
	}
	if (may_sleep && emulator->fabric.in_flight.held_bytes)
		fine_alarm_set(&engine->landing, emulator->loop, deadline_ns);
	ev_run(emulator->loop, may_sleep ? EVRUN_ONCE : EVRUN_NOWAIT);
	ev_timer_stop(emulator->loop, &engine->alarm);
	LIST_FOREACH(context, &emulator->contexts, link)
		softhca_doorbell_wake(context->core.doorbell);
	engine->last_look_ns = monotonic_ns();
}

/*
 * Under `--wire udp`, a local request and its answer each wait in a socket. If the emulator was
 * stopped meanwhile, both still have to make their way before the request counts as timed out.
 */
static void let_local_peers_answer(struct emulator *emulator, uint64_t now_ns)
{
	for (int i = 0;
	     i < ANSWER_ROUNDS && now_ns >= timer_next_deadline(&emulator->world->timers); i++) {
		scheduler_stop_deferring(&emulator->scheduler);
		ev_run(emulator->loop, EVRUN_NOWAIT);
	}
	scheduler_resume_deferring(&emulator->scheduler);
}

/* A timer fires only after a look at the sockets that began past its deadline. */
static void look_at_sockets_and_timers(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	uint64_t now_ns = emulator->world->now_ns = monotonic_ns();
	bool is_looking = idling_is_looking(&engine->idling, now_ns);
	bool is_eager = is_looking && now_ns < engine->last_command_ns + EAGER_LOOKS_NS;
	bool has_mail = mailboxes_check(&emulator->mailboxes, now_ns);
	bool has_timer_due = now_ns >= timer_next_deadline(&emulator->world->timers);

	if (has_mail || is_eager || has_timer_due ||
	    now_ns > engine->last_look_ns + LOOK_INTERVAL_NS) {
		engine->last_look_ns = now_ns;
		ev_run(emulator->loop, EVRUN_NOWAIT);
	} else if (is_looking && emulator->udp && udp_poll(emulator->udp)) {
		note_reception(engine);
	}
	/* A command must not overtake what happened before it was posted, such as a program's end.
	 */
	if (has_mail) {
		mailboxes_deliver(&emulator->mailboxes, emulator->loop);
		run_callbacks(emulator->loop);
	}
	if (has_timer_due && emulator->settings.shape.always_udp)
		let_local_peers_answer(emulator, now_ns);
	scheduler_expire_timers(&emulator->scheduler, now_ns);
}

static void tell_news(const struct emulator *emulator)
{
	struct user_context *context;

	LIST_FOREACH(context, &emulator->contexts, link)
		yielding_tell_news(&context->core);
}

static void avoid_crowding(struct engine *engine)
{
	const struct emulator *emulator = engine->emulator;

	if (emulator->udp && crowding_check(&engine->crowding, emulator->world->now_ns,
					    udp_moved_bytes(emulator->udp)))
		idling_forget(&engine->idling);
}

void emulator_run(struct emulator *emulator)
{
	struct engine engine = { .emulator = emulator, .idling.has_network = emulator->udp };

	ev_timer_init(&engine.alarm, on_alarm, 0, 0);
	ev_set_userdata(emulator->loop, &engine);
	ev_set_invoke_pending_cb(emulator->loop, run_callbacks);

	while (!emulator_leave_if_unused(emulator)) {
		/* What was posted meanwhile leaves before any time is spent on the sockets. */
		work(&engine);
		look_at_sockets_and_timers(&engine);
		work(&engine);
		tell_news(emulator);
		avoid_crowding(&engine);
		if (!scheduler_turns_due(&emulator->scheduler) &&
		    !emulator_leave_if_unused(emulator) && !idling_stay_awake(&engine.idling) &&
		    scheduler_may_sleep(&emulator->scheduler))
			sleep_until_woken(&engine);
	}
	fine_alarm_close(&engine.landing, emulator->loop);
	ev_set_invoke_pending_cb(emulator->loop, ev_invoke_pending);
}
