/* What an emulator is started with. It is plain data, so it can be stored, sent and compared. */
#pragma once

#include <limits.h>

#include "fabric/faults.h"

#define MAX_HOSTS 4096
/* A cluster's ports have the addresses that follow 127.1.0.0, and their last 15 bits are LIDs. */
#define CLUSTER_NETWORK 0x7f010000U
#define MAX_CLUSTER_PORTS 0x7fff
#define LINK_RATE_UNLIMITED UINT64_MAX

/* Runs with equal shapes share an emulator. Unused bytes are zero. */
struct shape {
	struct {
		uint32_t count;
		struct in6_addr list[MAX_DEVICES];
	} addresses;
	uint32_t port;
	uint32_t host_count;   /* 0 for the default host, which is no cluster */
	uint32_t device_count; /* on each host; with a topology, on the one that has most */
	uint32_t port_count;   /* on each device whose profile leaves that open */
	char names[MAX_DEVICES][SOFTHCA_NAME_BYTES];
	uint32_t infiniband;
	uint32_t always_udp;
	uint32_t pins_pages;
	uint32_t has_external_sm;
	uint64_t topology_digest; /* 0 without --topology. The topology itself travels beside. */
	uint64_t link_rate_bits_per_s; /* 0 leaves each link the rate that its topology gives */
	uint64_t link_delay_ns;
	uint64_t limits[LIMIT_COUNT]; /* each applies where it is below the profile's */
	/* The last of them also serves all further devices. The rest of the list is never read. */
	struct {
		uint64_t count;
		struct profile list[MAX_DEVICES];
	} profiles;
};

static inline const struct profile *shape_profile(const struct shape *shape, uint32_t device)
{
	return &shape->profiles.list[MIN(device, shape->profiles.count - 1)];
}

static inline bool shape_is_cluster(const struct shape *shape)
{
	return shape->host_count;
}

static inline uint32_t shape_ports_of(const struct shape *shape, uint32_t device)
{
	uint32_t count = shape_profile(shape, device)->port_count;

	return count ? count : shape->port_count;
}

/* On the first so many devices. */
static inline uint32_t shape_count_ports(const struct shape *shape, uint32_t device_count)
{
	uint32_t count = 0;

	for (uint32_t device = 0; device < device_count; device++)
		count += shape_ports_of(shape, device);
	return count;
}

enum record {
	RECORD_CAPTURE,
	RECORD_TRACE,
	RECORD_TIMELINE,
	RECORD_COUNT
};

#define STDERR_PATH "-"

struct settings {
	char fabric[SOFTHCA_NAME_BYTES]; /* empty if the shape is what names the emulator */
	struct fault_list faults;
	uint64_t seed;
	uint32_t shuffles;
	uint32_t arms_leniently;
	uint32_t has_strict_cm;
	uint32_t trace_level;
	uint32_t is_private;			   /* to the command that starts it */
	char record_paths[RECORD_COUNT][PATH_MAX]; /* each absolute, STDERR_PATH, or empty */
	struct shape shape;
};

/* The unused profiles are most of the struct. They are not cleared, copied, sent or stored. */
static inline size_t settings_used_bytes(const struct settings *settings)
{
	return offsetof(struct settings, shape.profiles.list) +
	       settings->shape.profiles.count * sizeof(struct profile);
}

/* For settings that have been received or read. */
static inline bool settings_are_whole(const struct settings *settings, size_t size_bytes)
{
	return size_bytes > offsetof(struct settings, shape.profiles.list) &&
	       settings->shape.profiles.count <= MAX_DEVICES &&
	       size_bytes == settings_used_bytes(settings);
}
