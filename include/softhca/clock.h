/* Reading a clock. The core never does: it is given the time. */
#pragma once

#include <time.h>

#include "softhca/util.h"

static inline uint64_t clock_now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
