/* What an emulator is started with. It is plain data, so it can be stored, sent and compared. */
#pragma once

#include <limits.h>

#include "fabric/faults.h"

/* Runs with equal shapes share an emulator. Unused bytes are zero. */
struct shape {
	struct {
		uint32_t count;
		struct in6_addr list[MAX_DEVICES];
	} addresses;
	uint32_t port;
	uint32_t device_count;
	char names[MAX_DEVICES][SOFTHCA_NAME_BYTES];
	uint32_t infiniband;
	uint32_t always_udp;
	uint64_t limits[LIMIT_COUNT];
};

struct settings {
	char fabric[SOFTHCA_NAME_BYTES]; /* empty if the shape is what names the emulator */
	struct shape shape;
	struct fault_list faults;
	uint64_t seed;
	uint32_t shuffles;
	uint32_t arms_leniently;
	char pcap_path[PATH_MAX]; /* absolute, or empty */
};
