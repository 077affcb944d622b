/*
 * The emulator's main loop, and how it shares the CPUs.
 *
 * After its last work the emulator lingers: it keeps looking at the doorbells, and yields the CPU
 * between looks. A program that posts meanwhile needs no system call. Then it says in each doorbell
 * that it sleeps, and blocks, using no CPU until a socket or a timer wakes it.
 *
 * Yielding only works among threads that yield back. A compiler, or a program that spins on memory,
 * keeps the CPU for milliseconds. When that happens the emulator stops lingering for a while,
 * because a thread that wakes from sleep may take the CPU, and one that has yielded may not.
 */
#include <sched.h>

#include "host/emulator.h"
#include "transport/transport.h"

#define LINGER_NS (200 * NS_PER_US)
#define SLOW_YIELD_NS (500 * NS_PER_US)
/* Doubled each time that lingering is tried again and fails at once. */
#define SHORTEST_ABSTENTION_NS (2 * NS_PER_MS)
#define LONGEST_ABSTENTION_NS (256 * NS_PER_MS)
/* A look at all the sockets costs as much as a small message, so it is rare unless it pays. */
#define LOOK_INTERVAL_NS (200 * NS_PER_US)
#define EAGER_LOOKS_NS (30 * NS_PER_US)

struct engine {
	struct emulator *emulator;
	ev_timer alarm;
	uint64_t last_work_ns;
	uint64_t last_callback_ns;
	uint64_t last_look_ns;
	uint64_t abstention_ns;
	uint64_t abstain_until_ns;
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
	engine->emulator->hca->now_ns = monotonic_ns();
	ev_invoke_pending(loop);
	engine->last_work_ns = engine->last_callback_ns = monotonic_ns();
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
	engine->last_look_ns = monotonic_ns();
}

static bool may_yield(const struct engine *engine, uint64_t now_ns)
{
	return now_ns >= engine->abstain_until_ns;
}

static void yield(struct engine *engine, uint64_t now_ns)
{
	sched_yield();

	uint64_t back_ns = monotonic_ns();
	if (back_ns - now_ns < SLOW_YIELD_NS)
		return;
	if (now_ns - engine->abstain_until_ns < engine->abstention_ns)
		engine->abstention_ns = MIN(2 * engine->abstention_ns, LONGEST_ABSTENTION_NS);
	else
		engine->abstention_ns = SHORTEST_ABSTENTION_NS;
	engine->abstain_until_ns = back_ns + engine->abstention_ns;
}

static void rest(struct engine *engine)
{
	uint64_t now_ns = monotonic_ns();

	if (now_ns < engine->last_work_ns + LINGER_NS && may_yield(engine, now_ns))
		yield(engine, now_ns);
	else
		sleep_until_woken(engine);
}

/* A timer fires only after a look at the sockets that began past its deadline. */
static void listen_to_world(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	uint64_t now_ns = emulator->hca->now_ns = monotonic_ns();
	bool is_eager = now_ns < engine->last_callback_ns + EAGER_LOOKS_NS && !emulator->udp &&
			may_yield(engine, now_ns);

	if (is_eager || now_ns > engine->last_look_ns + LOOK_INTERVAL_NS ||
	    now_ns >= timer_next_deadline(&emulator->hca->timers)) {
		engine->last_look_ns = now_ns;
		ev_run(emulator->loop, EVRUN_NOWAIT);
		timer_expire_due(&emulator->hca->timers, now_ns);
	} else if (emulator->udp && may_yield(engine, now_ns) && udp_poll(emulator->udp)) {
		engine->last_work_ns = now_ns;
	}
}

static void work(struct engine *engine)
{
	struct emulator *emulator = engine->emulator;
	struct user_context *context;

	LIST_FOREACH(context, &emulator->contexts, link)
		context_answer_doorbell(&context->core);
	if (!transport_is_busy(emulator->hca))
		return;
	emulator->hca->now_ns = monotonic_ns();
	fabric_run_round(&emulator->fabric);
	engine->last_work_ns = monotonic_ns();
}

void emulator_run(struct emulator *emulator)
{
	struct engine engine = { .emulator = emulator };

	ev_timer_init(&engine.alarm, on_alarm, 0, 0);
	ev_set_userdata(emulator->loop, &engine);
	ev_set_invoke_pending_cb(emulator->loop, run_callbacks);

	while (!emulator_leave_if_last(emulator, NULL)) {
		listen_to_world(&engine);
		work(&engine);
		if (!transport_is_busy(emulator->hca) && !emulator_leave_if_last(emulator, NULL))
			rest(&engine);
	}
	ev_set_invoke_pending_cb(emulator->loop, ev_invoke_pending);
}
