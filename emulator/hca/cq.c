#include "hca/cq.h"

#include <errno.h>

#include "hca/queue_sizes.h"

static void cq_finish(struct object *object);

static const struct object_class cq_class = { .kind = OBJECT_CQ,
					      .limit = LIMIT_CQ,
					      .finish = cq_finish };

static int check_capacity(const struct caller *caller, uint32_t capacity, uint32_t at_least)
{
	if (capacity < at_least)
		return REFUSE(caller, EINVAL, CAUSE_BAD_ARGUMENT, .name = "cqe", .value = capacity);
	return caller_check_size(caller, LIMIT_CQE, capacity);
}

int cq_create(const struct caller *caller, uint32_t capacity, struct event_sink *channel,
	      struct cq **created)
{
	int error = check_capacity(caller, capacity, 1);
	if (error)
		return error;

	struct cq *cq = object_create(caller, &cq_class, sizeof(*cq), &error);
	if (!cq)
		return error;

	error = ring_create(caller->context, queue_size_of_cq(caller, capacity),
			    sizeof(struct softhca_cqe), &cq->ring);
	if (error) {
		object_free(&cq->object);
		return error;
	}
	cq->channel = channel;
	if (channel)
		LIST_INSERT_HEAD(&channel->cqs, cq, channel_link);
	*created = cq;
	return 0;
}

static void cq_finish(struct object *object)
{
	struct cq *cq = (struct cq *)object;

	if (cq->unpublished)
		TAILQ_REMOVE(&object->context->device->world->unpublished_cqs, cq,
			     unpublished_link);
	if (cq->channel) {
		LIST_REMOVE(cq, channel_link);
		cq->channel->release(cq->channel);
	}
	ring_destroy(object->context, &cq->ring);
}

/* A senseless tail makes the CQ look full. */
static uint32_t count_unpolled(struct cq *cq)
{
	uint32_t tail = atomic_load_explicit(&cq->ring.header->tail, memory_order_acquire);
	uint32_t count = MIN(cq->head - tail, cq->ring.layout.capacity);

	cq->known_tail = cq->head - count;
	return count;
}

int cq_resize(const struct caller *caller, struct cq *cq, uint32_t capacity)
{
	uint32_t unpolled = count_unpolled(cq);
	int error = check_capacity(caller, capacity, MAX(unpolled, 1));
	if (error)
		return error;
	return ring_resize(cq->object.context, &cq->ring, queue_size_of_cq(caller, capacity),
			   cq->known_tail, cq->head);
}

bool cq_fail(struct cq *cq)
{
	if (cq->failed)
		return false;
	cq->failed = true;
	object_raise(&cq->object, IBV_EVENT_CQ_ERR);
	return true;
}

bool cq_push(struct cq *cq, const struct softhca_cqe *cqe, bool solicited)
{
	struct world *world = cq->object.context->device->world;
	uint32_t capacity = cq->ring.layout.capacity;

	if (cq->failed)
		return false;
	if (cq->head - cq->known_tail == capacity && count_unpolled(cq) == capacity) {
		OBSERVE(world, OBSERVED_CQ_OVERRUN, .cq = cq);
		cq_fail(cq);
		return false;
	}

	struct softhca_cqe *slot = softhca_ring_slot(&cq->ring, cq->head);
	*slot = *cqe;
	slot->timestamp_ns = world->now_ns;
	if (solicited || cqe->status != IBV_WC_SUCCESS) {
		cq->has_solicited = true;
		cq->last_solicited = cq->head;
	}
	cq->head++;
	if (!cq->unpublished) {
		cq->unpublished = true;
		TAILQ_INSERT_TAIL(&world->unpublished_cqs, cq, unpublished_link);
	}
	return true;
}

/* Whether a CQE of the armed kind has come since the arming. */
static bool satisfies(const struct cq *cq, uint64_t arm)
{
	switch (softhca_arm_kind(arm)) {
	case SOFTHCA_ARMED_ANY:
		return cq->head != softhca_arm_head(arm);
	case SOFTHCA_ARMED_SOLICITED:
		return cq->has_solicited && cq->last_solicited - softhca_arm_head(arm) <
						    cq->head - softhca_arm_head(arm);
	default:
		return false;
	}
}

void cq_check_arming(struct cq *cq)
{
	struct softhca_ring_header *header = cq->ring.header;

	if (!cq->channel)
		return;

	/* Pairs with the fence after arming: either this sees the arming, or the poll the head. */
	atomic_thread_fence(memory_order_seq_cst);
	uint64_t arm = atomic_load_explicit(&header->arm, memory_order_relaxed);
	if (!satisfies(cq, arm))
		return;

	/* If the CQ was armed anew meanwhile, this event serves that arming too. */
	atomic_store(&header->arm, softhca_arm_word(SOFTHCA_UNARMED, cq->head));
	cq->head_at_event = cq->head;
	OBSERVE(cq->object.context->device->world, OBSERVED_CQ_EVENT, .cq = cq);
	if (cq->channel->post(cq->channel, cq->object.cookie, 0))
		cq->completion_events++;
}

void cq_publish_all(struct world *world)
{
	struct cq *cq;

	TAILQ_FOREACH(cq, &world->unpublished_cqs, unpublished_link) {
		atomic_store_explicit(&cq->ring.header->head, cq->head, memory_order_release);
		cq->unpublished = false;
		cq_check_arming(cq);
		if (cq->channel)
			OBSERVE(world, OBSERVED_CQ_PUBLISHED, .cq = cq);
	}
	TAILQ_INIT(&world->unpublished_cqs);
}

uint32_t cq_withdraw_events(struct cq *cq)
{
	if (cq->completion_events)
		cq->completion_events -= cq->channel->withdraw(cq->channel, cq->object.cookie);
	return cq->completion_events;
}
