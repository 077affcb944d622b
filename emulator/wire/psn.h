/* Packet sequence numbers (PSNs), which wrap at 24 bits. */
#pragma once

#include "softhca/util.h"

#define PSN_MASK 0xffffffU

static inline uint32_t psn_add(uint32_t psn, uint32_t count)
{
	return (psn + count) & PSN_MASK;
}

static inline uint32_t psn_previous(uint32_t psn)
{
	return (psn - 1) & PSN_MASK;
}

/* How many steps forward lead from `from` to `to`. */
static inline uint32_t psn_distance(uint32_t from, uint32_t to)
{
	return (to - from) & PSN_MASK;
}

/* Half of the number space counts as the past. */
static inline bool psn_before(uint32_t psn, uint32_t other)
{
	return psn_distance(other, psn) > PSN_MASK / 2;
}

/* A message takes one PSN for each packet, and even an empty one takes a packet. */
static inline uint32_t psn_count(uint64_t length_bytes, uint32_t mtu_bytes)
{
	return length_bytes <= mtu_bytes ? 1 : (uint32_t)((length_bytes - 1) / mtu_bytes + 1);
}
