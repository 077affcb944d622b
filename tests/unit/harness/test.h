/* CMocka, with the headers that it needs before it, and repeatable random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "hca/random.h"
#include "softhca/util.h"

/* Last, because it relies on those above. */
#include <cmocka.h>

/* Zeroed memory. Never returns NULL. */
static inline void *must_allocate(size_t size_bytes)
{
	void *memory = calloc(1, size_bytes);

	if (!memory)
		abort();
	return memory;
}

static inline uint32_t random_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((random_next(state) >> 32) * limit >> 32);
}

static inline bool random_chance(uint64_t *state, uint32_t percent)
{
	return random_below(state, 100) < percent;
}

static inline void random_fill(uint64_t *state, uint8_t *bytes, size_t size_bytes)
{
	for (size_t done = 0; done < size_bytes; done += sizeof(uint64_t)) {
		uint64_t word = random_next(state);

		memcpy(bytes + done, &word, MIN(sizeof(word), size_bytes - done));
	}
}
