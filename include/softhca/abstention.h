/*
 * Yielding the CPU, for as long as that pays. The provider and the emulator both wait this way.
 *
 * A yield is quick only among threads that yield back. A compiler, or a program that spins on
 * memory, keeps the CPU for a whole time slice. After such a yield the thread abstains from
 * yielding for a while, and sleeps instead: the scheduler lets a thread that wakes take the CPU,
 * and one that has yielded not.
 */
#pragma once

#include <sched.h>
#include <stdatomic.h>

#include "softhca/clock.h"

#define SLOW_YIELD_NS (500 * NS_PER_US)
/* Doubled each time that yielding is tried again and soon fails. */
#define SHORTEST_ABSTENTION_NS (2 * NS_PER_MS)
#define LONGEST_ABSTENTION_NS (256 * NS_PER_MS)
/* Soon is within this many times as long as the slow yield took, or within one more abstention. */
#define SOON_FACTOR 8

/* Zero at first. Threads may share one: a lost update only costs one more slow yield. */
struct abstention {
	_Atomic uint64_t length_ns;
	_Atomic uint64_t until_ns;
	_Atomic uint64_t slowest_ns; /* of the yields that have led to it */
};

static inline bool abstention_holds(const struct abstention *abstention, uint64_t now_ns)
{
	return now_ns < abstention->until_ns;
}

struct timed_yield {
	uint64_t began_ns;
	uint64_t lost_ns;
};

static inline struct timed_yield yield_and_time(uint64_t now_ns)
{
	sched_yield();
	return (struct timed_yield){ now_ns, clock_now_ns(CLOCK_MONOTONIC) - now_ns };
}

static inline bool yield_was_slow(struct timed_yield yield)
{
	return yield.lost_ns >= SLOW_YIELD_NS;
}

static inline void abstention_begin(struct abstention *abstention, struct timed_yield slow)
{
	uint64_t now_ns = slow.began_ns, lost_ns = slow.lost_ns;

	if (abstention_holds(abstention, now_ns))
		return;

	bool has_failed_again =
		now_ns - abstention->until_ns < MAX(abstention->length_ns, SOON_FACTOR * lost_ns);
	uint64_t length_ns = has_failed_again ?
				     MIN(2 * abstention->length_ns, LONGEST_ABSTENTION_NS) :
				     SHORTEST_ABSTENTION_NS;
	abstention->slowest_ns = MAX(lost_ns, has_failed_again ? abstention->slowest_ns : 0);
	abstention->length_ns = length_ns;
	abstention->until_ns = now_ns + lost_ns + length_ns;
}

/* Yields. If that was slow, begins an abstention and returns false. */
static inline bool abstention_try_yield(struct abstention *abstention, uint64_t now_ns)
{
	struct timed_yield yield = yield_and_time(now_ns);

	if (yield_was_slow(yield))
		abstention_begin(abstention, yield);
	return !yield_was_slow(yield);
}
