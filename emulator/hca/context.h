/*
 * An open device: the objects made through it, its doorbell, and the memory of its rings. After a
 * fork, several processes share one.
 */
#pragma once

#include "hca/object.h"
#include "softhca/notice.h"

struct context {
	struct device *device;
	uint32_t serial; /* on that device */
	struct shared_memory *memory;
	struct event_sink *async_events;
	struct id_table objects;

	struct softhca_doorbell *doorbell;
	struct softhca_location doorbell_location;
	struct id_table doorbell_qps;
	struct softhca_notices *notices;
	struct softhca_location notices_location;

	struct process *opener; /* the owner sets it, and may leave it NULL */
	bool is_dead; /* after IBV_EVENT_DEVICE_FATAL, its objects can only be destroyed */
	LIST_ENTRY(context) link;
	uint64_t scheduler_state[2]; /* zero at first, and only the scheduler knows its layout */
};

/* The memory and the sink stay the caller's, and must outlive the context. */
int context_open(struct context *context, struct device *device, struct shared_memory *memory,
		 struct event_sink *async_events);
/* Destroys every object in it. */
void context_close(struct context *context);

/* Tells the observers what the provider has noted. */
void context_read_notices(struct context *context);

/*
 * Silences the QPs, and disables the keys, of a process that has left a context which others still
 * hold. The objects stay, because a forked child still has pointers to them.
 */
void context_retire_process(struct context *context, const struct process *process);
