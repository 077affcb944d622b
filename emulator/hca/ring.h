/* Making, resizing and freeing the rings of softhca/ring.h in a context's shared memory. */
#pragma once

#include "hca/context.h"

int ring_create(struct context *context, uint32_t capacity, size_t entry_bytes,
		struct softhca_ring *ring);
/* Does nothing to a ring that is all zeroes. */
void ring_destroy(struct context *context, struct softhca_ring *ring);

/* Keeps the entries from `first` up to `end`, which the caller has checked will fit. */
int ring_resize(struct context *context, struct softhca_ring *ring, uint32_t capacity,
		uint32_t first, uint32_t end);

/* Where slots of that size would go next. The provider maps that place before it asks to resize. */
int ring_find_room(struct context *context, uint64_t size_bytes, struct softhca_location *location);

/* The entries that the provider has posted beyond `consumed`. A senseless head counts as none. */
static inline uint32_t ring_waiting(const struct softhca_ring *ring, uint32_t consumed)
{
	uint32_t count = atomic_load_explicit(&ring->header->head, memory_order_acquire) - consumed;

	return count <= ring->layout.capacity ? count : 0;
}

/* The caller may look at the head next; see softhca/ring.h for why that is safe. */
void ring_set_mode(struct softhca_ring *ring, enum softhca_queue_mode mode);
/* Forgets all that was posted. */
void ring_empty(struct softhca_ring *ring);
