/*
 * A context's doorbell: the set of QPs that have new work, and whether the emulator sleeps.
 *
 * The set is a tree of bitmaps, 64 wide and three deep, so the emulator finds the ready QPs
 * without looking at idle ones. The provider sets bits from the leaf up; the emulator takes them
 * from the root down. A bit can therefore be seen early, but never missed.
 *
 * No wake-up is lost, because every access here is sequentially consistent: the provider sets the
 * root and then reads `asleep`; the emulator sets `asleep` and then reads the root.
 * A post to a send queue that `is_backlogged` (softhca/ring.h) sets its bit and wakes nobody. An
 * ACK will do that, and the emulator clears the flag before it looks at the root and sleeps again.
 * tests/models/doorbell.pml follows these functions step for step, and must change with them.
 *
 * It also rings the other way, for programs that nap between polls (provider/waiting.h). `news`
 * changes when a completion or a WRITE has arrived for the process, and `writes` when a WRITE has
 * for this context. A nap ends by itself, so nothing but speed depends on those wake-ups.
 */
#pragma once

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "softhca/ring.h"

#define SOFTHCA_DOORBELL_BITS (64 * 64 * 64)

struct softhca_news {
	_Atomic uint32_t count; /* the futex */
	_Atomic uint32_t has_napper;
	_Atomic uint32_t waker_cpu; /* where the emulator ran when it last ended a nap */
};

struct softhca_doorbell {
	alignas(SOFTHCA_CACHE_LINE_BYTES) _Atomic uint64_t root;
	_Atomic uint32_t asleep;
	alignas(SOFTHCA_CACHE_LINE_BYTES) struct softhca_news news;
	struct softhca_news writes;
	_Atomic uint32_t backlogs; /* how many of its QPs have one: see schedule/yielding.h */
	alignas(SOFTHCA_CACHE_LINE_BYTES) _Atomic uint64_t branches[64];
	_Atomic uint64_t leaves[64 * 64];
};
static_assert(sizeof(struct softhca_doorbell) == 33408, "shared layout");

/* Provider. */
static inline void softhca_doorbell_set(struct softhca_doorbell *bell, uint32_t bit)
{
	atomic_fetch_or(&bell->leaves[bit / 64], UINT64_C(1) << bit % 64);
	atomic_fetch_or(&bell->branches[bit / 4096], UINT64_C(1) << bit / 64 % 64);
	atomic_fetch_or(&bell->root, UINT64_C(1) << bit / 4096);
}

/* Provider, after that. Returns true if the caller must now wake the emulator with a system call.
 */
static inline bool softhca_doorbell_must_wake(struct softhca_doorbell *bell)
{
	return atomic_load(&bell->asleep) && atomic_exchange(&bell->asleep, 0);
}

/* Provider. Both of those. */
static inline bool softhca_doorbell_ring(struct softhca_doorbell *bell, uint32_t bit)
{
	softhca_doorbell_set(bell, bit);
	return softhca_doorbell_must_wake(bell);
}

/* Emulator. Returns false if work arrived meanwhile, and it must stay awake. */
static inline bool softhca_doorbell_sleep(struct softhca_doorbell *bell)
{
	atomic_store(&bell->asleep, 1);
	return !atomic_load(&bell->root);
}

static inline void softhca_doorbell_wake(struct softhca_doorbell *bell)
{
	atomic_store(&bell->asleep, 0);
}

static inline uint32_t softhca_take_lowest_bit(uint64_t *bits)
{
	uint32_t lowest = (uint32_t)__builtin_ctzll(*bits);

	*bits &= *bits - 1;
	return lowest;
}

/* Emulator. Empties the set, and calls `ready` for each bit that was in it. */
static inline void softhca_doorbell_collect(struct softhca_doorbell *bell,
					    void (*ready)(void *argument, uint32_t bit),
					    void *argument)
{
	if (!atomic_load(&bell->root))
		return;

	for (uint64_t root = atomic_exchange(&bell->root, 0); root;) {
		uint32_t branch = softhca_take_lowest_bit(&root);

		for (uint64_t leaves = atomic_exchange(&bell->branches[branch], 0); leaves;) {
			uint32_t leaf = branch * 64 + softhca_take_lowest_bit(&leaves);

			for (uint64_t bits = atomic_exchange(&bell->leaves[leaf], 0); bits;)
				ready(argument, leaf * 64 + softhca_take_lowest_bit(&bits));
		}
	}
}

/* Provider. Sleeps until `count` is out of date, or for under a second. */
static inline void softhca_news_await(struct softhca_news *news, uint32_t count, long longest_ns)
{
	int error = errno;

	atomic_store(&news->has_napper, 1);
	syscall(SYS_futex, &news->count, FUTEX_WAIT, count, &(struct timespec){ 0, longest_ns });
	errno = error;
}

/* Emulator. It makes a system call only if a thread has napped since the last news. */
static inline void softhca_news_tell(struct softhca_news *news, uint32_t count)
{
	if (atomic_load_explicit(&news->count, memory_order_relaxed) == count)
		return;
	atomic_store(&news->count, count);
	if (!atomic_load(&news->has_napper) || !atomic_exchange(&news->has_napper, 0))
		return;
	atomic_store_explicit(&news->waker_cpu, (uint32_t)sched_getcpu(), memory_order_relaxed);
	syscall(SYS_futex, &news->count, FUTEX_WAKE, INT_MAX);
}
