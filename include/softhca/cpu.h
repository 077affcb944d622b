/* Moving a thread to another CPU, where the scheduler's own choice is known to be a poor one. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/*
 * Moves the calling thread, if `cpu` is among those that it may use. It isn't left pinned there.
 * Returns whether it has moved.
 */
static inline bool cpu_move_to(unsigned int cpu)
{
	cpu_set_t allowed, target, meanwhile;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) || !CPU_ISSET(cpu, &allowed))
		return false;
	CPU_ZERO(&target);
	CPU_SET(cpu, &target);
	if (sched_setaffinity(0, sizeof(target), &target))
		return false;
	/* If someone else has given the thread other CPUs just now, it keeps those. */
	if (sched_getaffinity(0, sizeof(meanwhile), &meanwhile) || CPU_EQUAL(&meanwhile, &target))
		sched_setaffinity(0, sizeof(allowed), &allowed);
	return true;
}
