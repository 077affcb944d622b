#include "waiting.h"

#include "softhca/cpu.h"

#define LONGEST_NAP_NS (16 * NS_PER_MS)

/* About as long as an emulator on another CPU takes to wake up and answer. */
#define SPIN_NS (30 * NS_PER_US)
#define FORGIVEN_SPINS 3
#define MAX_SPIN_DOUBLINGS 8

/* Several completions, at 4 Gb/s or more. */
#define SHORTEST_STREAM 4
#define STREAM_NS_PER_BYTE 2

/* On a quiet machine, an answer that takes longer is not worth waiting for. */
#define ANSWER_NS (500 * NS_PER_US)
/* So many posts in a row must each have been answered. Each wait in vain doubles that. */
#define SHORTEST_PING_PONG 4
#define MAX_PING_PONG_DOUBLINGS 10
/* A nap in vain costs as much as this many exchanges, so only they make up for it. */
#define FORGIVING_PING_PONG 1000

/* A process that uses less CPU time than this from one nap to the next does little but wait. */
#define LIGHT_WORK_NS (50 * NS_PER_US)
#define NAPS_TO_JUDGE 32

static struct abstention abstention;
static _Atomic uint32_t failed_spins; /* lately: one that works halves it */
static _Atomic uint32_t spins_to_skip;
/* Grows when a completion is polled after an empty poll that could have napped. */
static _Atomic uint32_t progress;
static _Atomic bool awaits_progress;
static _Atomic uint32_t answered_naps;
static _Atomic uint64_t judged_cpu_ns;

/*
 * An exchange that is spread over crowded CPUs stalls whenever a stranger has its time slice on any
 * of them. On one CPU its threads take turns, and the scheduler gives the strangers the others.
 */
static void consider_joining_emulator(const struct softhca_news *news)
{
	if (++answered_naps % NAPS_TO_JUDGE)
		return;

	uint64_t cpu_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID);
	uint32_t cpu = news->waker_cpu;
	int error = errno;

	if (cpu_ns - atomic_exchange(&judged_cpu_ns, cpu_ns) < NAPS_TO_JUDGE * LIGHT_WORK_NS &&
	    cpu != (uint32_t)sched_getcpu())
		cpu_move_to(cpu);
	errno = error;
}

/* Returns whether news has come since it had that `count`. */
static bool nap(struct softhca_news *news, uint32_t count, uint64_t longest_ns)
{
	softhca_news_await(news, count, (long)longest_ns);
	if (news->count == count)
		return false;
	consider_joining_emulator(news);
	return true;
}

/*
 * A nap and its wake-up cost more than a small message. So it first spins for a moment, as long as
 * that works. If the emulator needs this very CPU it doesn't, and is then tried ever more rarely.
 */
static bool spin_for_news(struct softhca_doorbell *doorbell, uint32_t news)
{
	uint32_t to_skip = spins_to_skip;

	if (to_skip) {
		spins_to_skip = to_skip - 1;
		return false;
	}
	for (uint64_t end_ns = clock_now_ns(CLOCK_MONOTONIC) + SPIN_NS;
	     clock_now_ns(CLOCK_MONOTONIC) < end_ns;) {
		if (doorbell->news.count != news) {
			failed_spins = failed_spins / 2;
			return true;
		}
	}

	uint32_t failures = failed_spins;
	failed_spins = MIN(failures + 1, FORGIVEN_SPINS + MAX_SPIN_DOUBLINGS);
	if (failures > FORGIVEN_SPINS)
		spins_to_skip = BIT(failures - FORGIVEN_SPINS);
	return false;
}

/*
 * A program may poll many CQs in turn, and must not nap on one while another has completions. So it
 * naps only if, since this CQ was last empty, no news has come and no CQ has given it anything.
 */
static void consider_napping(struct context *context, struct empty_poll *previous,
			     uint64_t longest_ns)
{
	uint32_t news = context->doorbell->news.count;
	if (news == previous->news && progress == previous->progress) {
		if (!previous->has_napped && spin_for_news(context->doorbell, news))
			return;
		previous->has_napped = true;
		nap(&context->doorbell->news, news, longest_ns);
		return;
	}
	previous->news = news;
	previous->progress = progress;
	previous->has_napped = false;
	awaits_progress = true;
}

struct timed_yield waiting_for_completion(struct context *context, struct empty_poll *previous)
{
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (context->doorbell->backlogs && now_ns < abstention.until_ns + LONGEST_ABSTENTION_NS)
		consider_napping(context, previous, LONGEST_NAP_NS);
	else if (abstention_holds(&abstention, now_ns))
		consider_napping(context, previous, MIN(abstention.slowest_ns, LONGEST_NAP_NS));
	else
		return yield_and_time(now_ns);
	return (struct timed_yield){ 0 };
}

static bool has_streamed(const struct softhca_ring *cq, uint64_t duration_ns)
{
	uint32_t tail = cq->header->tail;
	uint32_t count = MIN(cq->header->head - tail, cq->layout.capacity);
	uint64_t moved_bytes = 0;

	for (uint32_t i = 0; i < count; i++)
		moved_bytes +=
			((struct softhca_cqe *)softhca_ring_slot(cq, tail + i))->length_bytes;
	return count >= SHORTEST_STREAM && moved_bytes * STREAM_NS_PER_BYTE >= duration_ns;
}

void waiting_judge_yield(struct timed_yield yield, const struct softhca_ring *cq)
{
	if (yield_was_slow(yield) && !has_streamed(cq, yield.lost_ns))
		abstention_begin(&abstention, yield);
}

/* Where nobody naps this writes nothing, so threads with their own CQs share no cache line. */
void waiting_note_progress(void)
{
	if (awaits_progress && atomic_exchange(&awaits_progress, false))
		progress++;
}

/* Returns whether a WRITE has come since there were that many. */
static bool await_answer(struct context *context, uint32_t writes, uint64_t now_ns)
{
	uint64_t deadline_ns = now_ns + ANSWER_NS;

	for (; !abstention_holds(&abstention, now_ns); now_ns = clock_now_ns(CLOCK_MONOTONIC)) {
		if (now_ns >= deadline_ns)
			return false;
		abstention_try_yield(&abstention, now_ns);
		if (waiting_count_writes(context) != writes)
			return true;
	}
	/* The peer may have to wait for several time slices before it can answer. */
	return nap(&context->doorbell->writes, writes, LONGEST_NAP_NS);
}

void waiting_after_post(struct context *context, uint32_t writes)
{
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct ping_pong *ping_pong = &context->ping_pong;
	uint32_t failures = ping_pong->failed_waits;
	bool was_answered = atomic_exchange(&ping_pong->writes, writes) != writes;

	ping_pong->answered_posts = was_answered ? ping_pong->answered_posts + 1 : 0;
	if (ping_pong->answered_posts < (uint32_t)SHORTEST_PING_PONG << failures) {
		if (!abstention_holds(&abstention, now_ns))
			abstention_try_yield(&abstention, now_ns);
	} else if (!await_answer(context, writes, now_ns)) {
		ping_pong->answered_posts = 0;
		ping_pong->failed_waits = MIN(failures + 1, MAX_PING_PONG_DOUBLINGS);
	} else if (ping_pong->answered_posts % FORGIVING_PING_PONG == 0) {
		ping_pong->failed_waits = failures / 2;
	}
}
