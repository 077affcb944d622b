/* This process's mappings of a context's shared memory. Each arena is mapped on first use. */
#pragma once

#include "softhca/command.h"

struct context;

struct arena {
	uint8_t *_Atomic base; /* NULL until this process needs it */
	size_t size_bytes;
};

void arenas_unmap_all(struct context *context);

/* Returns NULL, with errno set, if the arena can't be mapped. */
void *arenas_locate(struct context *context, struct softhca_location location);
/* A layout of no slots stands for a ring that doesn't exist. */
int arenas_map_ring(struct context *context, const struct softhca_ring_layout *layout,
		    struct softhca_ring *ring);

/*
 * Runs a command that moves a ring to slots for `capacity` entries, and whose reply has the new
 * layout at `moved`. After a failure the ring is where it was.
 */
int arenas_resize_ring(struct context *context, struct softhca_ring *ring, uint32_t capacity,
		       struct softhca_command *command, struct softhca_reply *reply,
		       const struct softhca_ring_layout *moved);
