#include "hca/ring.h"

#include <errno.h>

static size_t slots_size(const struct softhca_ring *ring)
{
	return (size_t)ring->layout.slot_count * ring->layout.slot_bytes;
}

static int allocate_slots(struct context *context, struct softhca_ring *ring, uint32_t capacity)
{
	ring->layout.capacity = capacity;
	ring->layout.slot_count = round_up_to_power_of_two(capacity);
	ring->slots =
		context->memory->allocate(context->memory, slots_size(ring), &ring->layout.slots);
	return ring->slots ? 0 : ENOMEM;
}

int ring_create(struct context *context, uint32_t capacity, size_t entry_bytes,
		struct softhca_ring *ring)
{
	*ring = (struct softhca_ring){ .layout.slot_bytes = roundup(entry_bytes, 32) };
	ring->header = context->memory->allocate(context->memory, sizeof(*ring->header),
						 &ring->layout.header);
	if (ring->header && !allocate_slots(context, ring, capacity))
		return 0;
	ring_destroy(context, ring);
	return ENOMEM;
}

void ring_destroy(struct context *context, struct softhca_ring *ring)
{
	if (ring->slots)
		context->memory->free(context->memory, slots_size(ring), ring->layout.slots);
	if (ring->header)
		context->memory->free(context->memory, sizeof(*ring->header), ring->layout.header);
	*ring = (struct softhca_ring){ 0 };
}

int ring_resize(struct context *context, struct softhca_ring *ring, uint32_t capacity,
		uint32_t first, uint32_t end)
{
	struct softhca_ring resized = *ring;
	int error = allocate_slots(context, &resized, capacity);
	if (error)
		return error;

	for (uint32_t index = first; index != end; index++)
		memcpy(softhca_ring_slot(&resized, index), softhca_ring_slot(ring, index),
		       ring->layout.slot_bytes);
	context->memory->free(context->memory, slots_size(ring), ring->layout.slots);
	*ring = resized;
	return 0;
}

/* The block that was freed last is the next to be given out. */
int ring_find_room(struct context *context, uint64_t size_bytes, struct softhca_location *location)
{
	uint64_t most_cqes = round_up_to_power_of_two(limit_table[LIMIT_CQE].highest);

	if (size_bytes > most_cqes * sizeof(struct softhca_cqe))
		return EINVAL;
	if (!context->memory->allocate(context->memory, size_bytes, location))
		return ENOMEM;
	context->memory->free(context->memory, size_bytes, *location);
	return 0;
}

void ring_set_mode(struct softhca_ring *ring, enum softhca_queue_mode mode)
{
	if (!ring->header)
		return;
	atomic_store_explicit(&ring->header->mode, mode, memory_order_relaxed);
	atomic_thread_fence(memory_order_seq_cst);
}

void ring_empty(struct softhca_ring *ring)
{
	if (!ring->header)
		return;
	atomic_store(&ring->header->head, 0);
	atomic_store(&ring->header->tail, 0);
	atomic_store(&ring->header->fetched, 0);
}
