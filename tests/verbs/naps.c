/*
 * Beside threads that never yield, an empty poll naps instead of yielding, and so does a post in a
 * ping-pong of WRITEs. The provider calls the functions below. For the test's thread, a yield takes
 * a whole time slice, unless `is_quiet`, and a nap has no timeout: so a poll that naps without
 * need, or is not woken, never ends. Other time passes only within a poll, a microsecond for each
 * look at the clock, so that a spin ends and an abstention doesn't. It is never on the emulator's
 * CPU.
 */
#include <dlfcn.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "fixture/fixture.h"

#define INTERPOSED __attribute__((visibility("default")))
#define ROUNDS 100
#define STREAM_MESSAGES 8
#define STREAM_NS 600000

static __thread bool is_crowded;
static __thread time_t crowded_s;
static __thread long in_poll_ns;
static int yields, naps;
static bool naps_time_out, is_quiet;
static struct side *answerer;
static int yields_until_answer;
static struct side *poster_at_next_nap, *streamer_at_next_yield;
static uint32_t streamed_bytes;
static long used_cpu_ns;
static cpu_set_t affinity;
static int moves;

/* Like libc's, it passes on six words, however many it was given. */
INTERPOSED __attribute__((no_sanitize_address)) long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (is_crowded && number == SYS_futex && words[1] == FUTEX_WAIT) {
		naps++;
		if (naps_time_out)
			return -1;
		words[3] = 0;
		if (poster_at_next_nap)
			submit(poster_at_next_nap);
		poster_at_next_nap = NULL;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

INTERPOSED int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!is_crowded)
		return (int)syscall(SYS_clock_gettime, clock, time);
	in_poll_ns += 1000;
	*time = clock == CLOCK_PROCESS_CPUTIME_ID ?
			(struct timespec){ .tv_nsec = used_cpu_ns } :
			(struct timespec){ .tv_sec = crowded_s, .tv_nsec = in_poll_ns };
	return 0;
}

INTERPOSED int sched_getcpu(void)
{
	return CPU_SETSIZE;
}

INTERPOSED int sched_getaffinity(pid_t pid, size_t size_bytes, cpu_set_t *cpus)
{
	if (!is_crowded)
		return syscall(SYS_sched_getaffinity, pid, size_bytes,
			       memset(cpus, 0, size_bytes)) < 0 ?
			       -1 :
			       0;
	*cpus = affinity;
	return 0;
}

INTERPOSED int sched_setaffinity(pid_t pid, size_t size_bytes, const cpu_set_t *cpus)
{
	affinity = *cpus;
	moves += CPU_COUNT(cpus) == 1;
	return 0;
}

/* The READ is there to show that the WRITEs have completed. */
static void stream(struct side *side, uint32_t message_bytes)
{
	volatile uint8_t *last = side->buffer + BUFFER_BYTES - 1;

	for (int i = 0; i < STREAM_MESSAGES; i++)
		post(side, IBV_WR_RDMA_WRITE, message_bytes);
	*last = 1;
	prepare(side, IBV_WR_RDMA_READ, BUFFER_BYTES)->send_flags = 0;
	submit(side);
	while (*last)
		catch_up(side);
	catch_up(side);
}

/* The emulator tells of a WRITE at the end of its round, and serves one command in a round. */
static void answer(struct side *side)
{
	transfer(side, IBV_WR_RDMA_WRITE, 8);
	catch_up(side);
	catch_up(side);
}

INTERPOSED int sched_yield(void)
{
	if (!is_crowded)
		return 0;
	yields++;
	if (yields_until_answer && !--yields_until_answer) {
		is_crowded = false;
		answer(answerer);
		is_crowded = true;
	}
	if (!streamer_at_next_yield) {
		crowded_s += !is_quiet;
		return 0;
	}
	is_crowded = false;
	stream(streamer_at_next_yield, streamed_bytes);
	is_crowded = true;
	streamer_at_next_yield = NULL;
	in_poll_ns += STREAM_NS;
	return 0;
}

static int poll_once(const struct side *side)
{
	struct ibv_wc completion;

	in_poll_ns = 0;
	is_crowded = true;
	int count = ibv_poll_cq(side->cq, 1, &completion);
	is_crowded = false;
	return count;
}

/* The time lies far ahead, so the abstention that the yield begins also holds outside of polls. */
static void connect_days_later(struct side *a, struct side *b)
{
	static time_t days;
	struct timespec now;

	connect_sides(a, b, IBV_QPT_RC);
	clock_gettime(CLOCK_MONOTONIC, &now);
	crowded_s = now.tv_sec + ++days * 24 * 60 * 60;
	yields = naps = 0;
	naps_time_out = is_quiet = false;
}

static void connect_in_crowd(struct side *a, struct side *b)
{
	connect_days_later(a, b);
	assert_int_equal(poll_once(a), 0);
	assert_int_equal(yields, 1);
}

TEST(exchange_yields_no_more_after_a_slow_yield)
{
	connect_in_crowd(a, b);
	for (int i = 0; i < ROUNDS; i++) {
		post(a, IBV_WR_RDMA_WRITE, 8);
		while (!poll_once(a))
			;
	}
	assert_int_equal(yields, 1);
}

static bool yields_again_after_stream(struct side *a, struct side *b, uint32_t message_bytes)
{
	connect_days_later(a, b);
	b->buffer[BUFFER_BYTES - 1] = 0;
	streamer_at_next_yield = a;
	streamed_bytes = message_bytes;
	for (int i = 0; i < STREAM_MESSAGES; i++)
		assert_int_equal(poll_once(a), 1);
	assert_int_equal(poll_once(a), 0);
	return yields == 2;
}

TEST(slow_yield_is_forgiven_if_much_data_has_moved)
{
	assert_true(yields_again_after_stream(a, b, 40000));
}

TEST(slow_yield_is_not_forgiven_for_small_messages)
{
	assert_false(yields_again_after_stream(a, b, 1000));
}

TEST(completion_in_another_context_ends_a_nap)
{
	struct side *idle = side_open(FIRST_DEVICE);

	connect_in_crowd(a, b);
	prepare(a, IBV_WR_RDMA_WRITE, 8);
	poster_at_next_nap = a;
	while (!naps)
		assert_int_equal(poll_once(idle), 0);
	while (!poll_once(a))
		assert_int_equal(poll_once(idle), 0);
}

TEST(arriving_write_ends_a_nap)
{
	connect_in_crowd(a, b);
	prepare(a, IBV_WR_RDMA_WRITE, 8)->send_flags = 0;
	poster_at_next_nap = a;
	a->buffer[7] = 1;
	b->buffer[7] = 0;
	while (!((volatile uint8_t *)b->buffer)[7])
		assert_int_equal(poll_once(b), 0);
	assert_true(naps > 0);
}

TEST(empty_cq_causes_no_nap_while_another_has_completions)
{
	connect_in_crowd(a, b);
	for (int i = 0; i < QUEUE_DEPTH; i++)
		post(a, IBV_WR_RDMA_WRITE, 8);
	for (int polled = 0; polled < QUEUE_DEPTH; polled += poll_once(a))
		assert_int_equal(poll_once(b), 0);
}

/* Each exchange takes a nap. The thread may use every CPU, or none that the emulator can be on. */
static int count_moves(struct side *a, struct side *b, long work_ns, bool is_pinned)
{
	cpu_set_t given;

	memset(&given, is_pinned ? 0 : 0xff, sizeof(given));
	affinity = given;
	moves = 0;
	connect_in_crowd(a, b);
	for (int i = 0; i < ROUNDS; i++) {
		used_cpu_ns += work_ns;
		prepare(a, IBV_WR_RDMA_WRITE, 8);
		poster_at_next_nap = a;
		while (!poll_once(a))
			;
	}
	assert_true(CPU_EQUAL(&affinity, &given));
	return moves;
}

TEST(thread_that_mostly_waits_joins_the_emulator_and_keeps_its_affinity)
{
	assert_in_range(count_moves(a, b, 10000, false), 1, ROUNDS / 10);
}

TEST(thread_that_computes_between_naps_stays)
{
	assert_int_equal(count_moves(a, b, 1000000, false), 0);
}

TEST(thread_that_is_pinned_elsewhere_stays)
{
	assert_int_equal(count_moves(a, b, 10000, true), 0);
}

static void read_in_crowd(struct side *side)
{
	prepare(side, IBV_WR_RDMA_READ, 8);
	is_crowded = true;
	submit(side);
	is_crowded = false;
	expect(side, IBV_WC_SUCCESS);
	catch_up(side);
}

static void play_ping_pong(struct side *a, struct side *b, int rounds)
{
	for (int i = 0; i < rounds; i++) {
		answer(b);
		read_in_crowd(a);
	}
}

TEST(posts_that_no_write_answers_never_nap)
{
	connect_in_crowd(a, b);
	for (int i = 0; i < ROUNDS; i++)
		read_in_crowd(a);
	assert_int_equal(naps, 0);
}

TEST(fourth_answered_post_naps_until_the_next_write)
{
	connect_in_crowd(a, b);
	play_ping_pong(a, b, 3);
	answer(b);
	assert_int_equal(naps, 0);

	prepare(b, IBV_WR_RDMA_WRITE, 8);
	poster_at_next_nap = b;
	read_in_crowd(a);
	assert_int_equal(naps, 1);
}

/* After 4, 8, 16 and 32 more posts. */
TEST(post_naps_ever_more_rarely_if_the_answer_waits_for_its_return)
{
	connect_in_crowd(a, b);
	naps_time_out = true;
	play_ping_pong(a, b, ROUNDS);
	assert_int_equal(naps, 4);
}

/* Of the fourth answered post, on a quiet machine. */
static int count_yields_in_post(struct side *a, struct side *b, int until_answer)
{
	connect_days_later(a, b);
	is_quiet = true;
	play_ping_pong(a, b, 3);
	answer(b);
	assert_int_equal(yields, 3);

	answerer = b;
	yields_until_answer = until_answer;
	read_in_crowd(a);
	assert_int_equal(naps, 0);
	return yields - 3;
}

TEST(fourth_answered_post_yields_until_the_next_write)
{
	assert_int_equal(count_yields_in_post(a, b, 10), 10);
}

/* A yield takes two looks at the clock. */
TEST(post_yields_for_500_microseconds_if_no_answer_comes)
{
	assert_int_equal(count_yields_in_post(a, b, 0), 250);
}
