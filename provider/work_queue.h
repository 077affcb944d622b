/* The posting end of a send queue, a receive queue or an SRQ. */
#pragma once

#include "context.h"

struct work_queue {
	pthread_mutex_t lock;
	struct softhca_ring ring; /* with no header if the QP has no such queue */
};

static inline uint32_t work_queue_head(const struct work_queue *queue)
{
	return queue->ring.header ?
		       atomic_load_explicit(&queue->ring.header->head, memory_order_relaxed) :
		       0;
}

static inline enum softhca_queue_mode work_queue_mode(const struct work_queue *queue)
{
	if (!queue->ring.header)
		return SOFTHCA_QUEUE_CLOSED;
	return atomic_load_explicit(&queue->ring.header->mode, memory_order_relaxed);
}

/* Whether a WQE may go at `index`: EINVAL if the QP's state forbids it, ENOMEM if it is full. */
static inline int work_queue_admit(const struct work_queue *queue, uint32_t index)
{
	if (work_queue_mode(queue) == SOFTHCA_QUEUE_CLOSED)
		return EINVAL;

	uint32_t tail = atomic_load_explicit(&queue->ring.header->tail, memory_order_acquire);
	return index - tail < queue->ring.layout.capacity ? 0 : ENOMEM;
}

static inline void work_queue_publish(struct work_queue *queue, uint32_t head)
{
	atomic_store_explicit(&queue->ring.header->head, head, memory_order_release);
}
