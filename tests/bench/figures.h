/* How the benchmark's own programs take the time, and hand their figures to trials.py. */
#pragma once

#include <stdio.h>
#include <time.h>

static inline double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static inline void report(const char *name, double value)
{
	printf("%s = %f\n", name, value);
}
