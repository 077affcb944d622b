/* The syndrome of the acknowledge header (AETH): three bits of kind, and five of detail. */
#pragma once

#include "softhca/util.h"

#define AETH_KIND_MASK 0xe0
#define AETH_DETAIL_MASK 0x1f

enum syndrome {
	SYNDROME_KIND_ACK = 0x00,
	SYNDROME_KIND_RNR_NAK = 0x20, /* the detail is the time to wait */
	SYNDROME_KIND_NAK = 0x60,

	/* An ACK's detail is a count of credits. All ones says that the responder gives none. */
	SYNDROME_ACK = SYNDROME_KIND_ACK | AETH_DETAIL_MASK,
	NAK_SEQUENCE = SYNDROME_KIND_NAK | 0,
	NAK_INVALID_REQUEST = SYNDROME_KIND_NAK | 1,
	NAK_REMOTE_ACCESS = SYNDROME_KIND_NAK | 2,
	NAK_REMOTE_OPERATION = SYNDROME_KIND_NAK | 3,
};

/*
 * The wait that an RNR timer code stands for. From code 2 on, the times go 20, 30, 40, 60, 80,
 * 120 microseconds and so on. Code 0 is the longest, not the shortest: it continues the series.
 */
static inline uint64_t aeth_rnr_wait_ns(uint8_t code)
{
	uint32_t place = code ? code : 32;

	if (place == 1)
		return 10 * NS_PER_US;
	return (place % 2 ? 15 : 10) * NS_PER_US << place / 2;
}
