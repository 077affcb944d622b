#include "server/crowding.h"

#include "server/system.h"
#include "softhca/clock.h"
#include "softhca/cpu.h"

#define PERIOD_NS (2 * NS_PER_MS)
/* 1 Gb/s. */
#define BULK_NS_PER_BYTE 8
#define CROWDED_PERCENT 75
/* Where all CPUs are crowded, moves become rare. */
#define MAX_DOUBLINGS 8

static bool move_to_next_cpu(void)
{
	int cpu = sched_getcpu();
	cpu_set_t allowed;

	if (cpu < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2)
		return false;
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, &allowed));
	return cpu_move_to((unsigned int)cpu);
}

/* The wait is random, so that two emulators don't keep moving together. */
static bool consider_moving(struct crowding *crowding, bool is_crowded)
{
	if (!is_crowded) {
		crowding->failed_moves = 0;
		crowding->periods_to_stay = 0;
		return false;
	}
	if (crowding->periods_to_stay) {
		crowding->periods_to_stay--;
		return false;
	}
	crowding->failed_moves = MIN(crowding->failed_moves + 1, MAX_DOUBLINGS);
	crowding->periods_to_stay = random_token() % BIT(crowding->failed_moves);
	return move_to_next_cpu();
}

bool crowding_check(struct crowding *crowding, uint64_t now_ns, uint64_t moved_bytes)
{
	uint64_t period_ns = now_ns - crowding->start_ns;

	if (period_ns < PERIOD_NS)
		return false;

	bool is_bulk = (moved_bytes - crowding->start_bytes) * BULK_NS_PER_BYTE >= period_ns;
	uint64_t cpu_ns = is_bulk ? clock_now_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
	bool has_moved = is_bulk && crowding->start_cpu_ns &&
			 consider_moving(crowding, 100 * (cpu_ns - crowding->start_cpu_ns) <
							   CROWDED_PERCENT * period_ns);

	crowding->start_ns = now_ns;
	crowding->start_bytes = moved_bytes;
	crowding->start_cpu_ns = cpu_ns;
	return has_moved;
}
