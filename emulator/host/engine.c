/*
 * The emulator's main loop, and when it sleeps.
 *
 * After its last work the emulator lingers: it keeps looking at the doorbells, and yields the CPU
 * between looks. A program that posts meanwhile needs no system call. Then it says in each doorbell
 * that it sleeps, and blocks, using no CPU until a socket or a timer wakes it.
 */
#include <sched.h>

#include "host/emulator.h"
#include "transport/transport.h"

#define LINGER_NS (200 * NS_PER_US)
/* While there is work in memory and no UDP socket, a look at the sockets can wait this long. */
#define LOOK_AT_SOCKETS_NS (20 * NS_PER_US)

struct engine {
	struct emulator *emulator;
	ev_timer alarm;
	uint64_t last_work_ns;
	uint64_t last_look_ns;
};

static void on_alarm(struct ev_loop *loop, ev_timer *timer, int events)
{
	/* Waking the loop is all that it is for. */
}

/* Callbacks must see the time at which they run, not the one at which the emulator fell asleep. */
static void run_callbacks(struct ev_loop *loop)
{
	struct engine *engine = ev_userdata(loop);

	if (!ev_pending_count(loop))
		return;
	engine->last_work_ns = engine->emulator->hca->now_ns = monotonic_ns();
	ev_invoke_pending(loop);
}

static void sleep_until_woken(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	uint64_t deadline_ns = timer_next_deadline(&emulator->hca->timers);
	uint64_t now_ns = monotonic_ns();
	struct user_context *context;
	bool may_sleep = deadline_ns > now_ns;

	LIST_FOREACH(context, &emulator->contexts, link)
		may_sleep &= softhca_doorbell_sleep(context->core.doorbell);
	if (may_sleep && deadline_ns != TIME_NEVER) {
		ev_now_update(emulator->loop);
		ev_timer_set(&engine->alarm, (double)(deadline_ns - now_ns) / NS_PER_S, 0);
		ev_timer_start(emulator->loop, &engine->alarm);
	}
	ev_run(emulator->loop, may_sleep ? EVRUN_ONCE : EVRUN_NOWAIT);
	ev_timer_stop(emulator->loop, &engine->alarm);
	LIST_FOREACH(context, &emulator->contexts, link)
		softhca_doorbell_wake(context->core.doorbell);
}

/* A timer fires only after a look at the sockets that began past its deadline. */
static void look_at_sockets(struct engine *engine, uint64_t now_ns)
{
	struct hca *hca = engine->emulator->hca;

	engine->last_look_ns = now_ns;
	ev_run(engine->emulator->loop, EVRUN_NOWAIT);
	timer_expire_due(&hca->timers, now_ns);
}

static bool work(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	struct user_context *context;

	LIST_FOREACH(context, &emulator->contexts, link)
		context_answer_doorbell(&context->core);
	if (!transport_is_busy(emulator->hca))
		return false;
	emulator->hca->now_ns = monotonic_ns();
	fabric_run_round(&emulator->fabric);
	return true;
}

void emulator_run(struct emulator *emulator)
{
	struct engine engine = { .emulator = emulator };

	ev_timer_init(&engine.alarm, on_alarm, 0, 0);
	ev_set_userdata(emulator->loop, &engine);
	ev_set_invoke_pending_cb(emulator->loop, run_callbacks);

	for (bool worked = false; !emulator_leave_if_last(emulator, NULL);) {
		uint64_t now_ns = emulator->hca->now_ns = monotonic_ns();

		if (worked)
			engine.last_work_ns = now_ns;
		if (emulator->udp || now_ns - engine.last_look_ns > LOOK_AT_SOCKETS_NS)
			look_at_sockets(&engine, now_ns);
		worked = work(&engine);
		if (transport_is_busy(emulator->hca) || emulator_leave_if_last(emulator, NULL))
			continue;
		if (worked || now_ns < engine.last_work_ns + LINGER_NS)
			sched_yield();
		else
			sleep_until_woken(&engine);
	}
	ev_set_invoke_pending_cb(emulator->loop, ev_invoke_pending);
}
