/* Repeatable random numbers, for faults and `--shuffle`. */
#pragma once

#include <stdint.h>

/* Folds a value into a hash, with the constants of the SplitMix64 generator. */
static inline uint64_t random_mix(uint64_t hash, uint64_t value)
{
	hash += value + UINT64_C(0x9e3779b97f4a7c15);
	hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
	return hash ^ hash >> 31;
}

static inline uint64_t random_next(uint64_t *state)
{
	return *state = random_mix(*state, 0);
}
