/* Timeouts are given as exponents, in QP attributes and in CM messages alike. */
#pragma once

#include <stdint.h>

/* 4.096 us * 2^exponent. */
static inline uint64_t timeout_to_ns(uint32_t exponent)
{
	return UINT64_C(4096) << exponent;
}
