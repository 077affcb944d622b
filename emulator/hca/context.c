#include "hca/context.h"

#include <errno.h>

#include "hca/mr.h"
#include "hca/multicast.h"
#include "hca/qp_state.h"
#include "transport/transport.h"

int context_open(struct context *context, struct device *device, struct shared_memory *memory,
		 struct event_sink *async_events)
{
	*context = (struct context){ .device = device,
				     .memory = memory,
				     .async_events = async_events };
	id_table_init(&context->objects, 1, INT32_MAX, 0);
	id_table_init(&context->doorbell_qps, 0, SOFTHCA_DOORBELL_BITS - 1, 0);
	context->doorbell =
		memory->allocate(memory, sizeof(*context->doorbell), &context->doorbell_location);
	return context->doorbell ? 0 : ENOMEM;
}

void context_close(struct context *context)
{
	for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
		struct object *object;

		for (uint32_t cursor = 0; (object = id_table_next(&context->objects, &cursor));) {
			if (object->kind != kind)
				continue;
			if (kind == OBJECT_QP)
				multicast_detach_all(((struct qp_handle *)object)->qp);
			object_dispose(object);
		}
	}
	context->memory->free(context->memory, sizeof(*context->doorbell),
			      context->doorbell_location);
	id_table_destroy(&context->doorbell_qps);
	id_table_destroy(&context->objects);
}

static void wake_qp(void *argument, uint32_t bit)
{
	struct context *context = argument;
	struct qp *qp = id_table_find(&context->doorbell_qps, bit);

	if (qp)
		transport_schedule(qp);
}

void context_answer_doorbell(struct context *context)
{
	softhca_doorbell_collect(context->doorbell, wake_qp, context);
}

void context_retire_process(struct context *context, const struct process *process)
{
	struct object *object;

	for (uint32_t cursor = 0; (object = id_table_next(&context->objects, &cursor));) {
		if (object->creator != process)
			continue;
		if (object->kind == OBJECT_MR)
			mr_disable((struct mr *)object);
		if (object->kind == OBJECT_QP && ((struct qp_handle *)object)->qp->context)
			qp_enter_error(((struct qp_handle *)object)->qp);
	}
	cq_publish_all(context->device->hca);
}
