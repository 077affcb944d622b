/* Lesson 7: b hears of what no completion tells it. */
#include "lesson.h"

/* The type says which member of `element` is valid. */
static void show_event(const struct ibv_async_event *event)
{
	const char *what = ibv_event_type_str(event->event_type);

	switch (event->event_type) {
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_FATAL:
		printf("b: QP %#x: %s\n", event->element.qp->qp_num, what);
		break;
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_PORT_ACTIVE:
		printf("b: port %d: %s\n", event->element.port_num, what);
		break;
	default:
		printf("b: %s\n", what);
	}
}

static bool show_events_until(struct end *b, enum ibv_event_type last)
{
	for (;;) {
		struct ibv_async_event event;

		if (!check_errno("ibv_get_async_event", ibv_get_async_event(b->context, &event)))
			return false;
		show_event(&event);

		/* Until it is acknowledged, the event keeps its object from being destroyed. */
		enum ibv_event_type type = event.event_type;
		if (!variant_is("no-ack"))
			ibv_ack_async_event(&event);
		if (type == last || type == IBV_EVENT_DEVICE_FATAL)
			return type == last;
	}
}

/* b stays in RTR until the first packet proves that its peer is there. */
static bool establish(struct end *a, struct end *b)
{
	return end_connect(a, &b->address) && end_to_init(b) && end_receive(b, 1, BUFFER_BYTES) &&
	       end_to_rtr(b, &a->address) && end_send(a, 2, 0) &&
	       show_events_until(b, IBV_EVENT_COMM_EST) && end_to_rts(b);
}

/* b's buffer gives no remote rights. */
static bool trespass(struct end *a, struct end *b)
{
	struct ibv_send_wr wr = {
		.wr_id = 3,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { (uintptr_t)b->buffer, b->mr->rkey },
	};

	if (end_perform(a, wr, 8))
		return true;
	show_events_until(b, IBV_EVENT_QP_ACCESS_ERR);
	return false;
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" };
	struct end b = { .name = "b", .remote_access = IBV_ACCESS_REMOTE_WRITE };

	lesson_start(argc, argv, (const char *[]){ "watch", "trespass", "no-ack", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && establish(&a, &b);
	if (ok && variant_is("watch"))
		ok = show_events_until(&b, IBV_EVENT_PORT_ACTIVE);
	if (ok && variant_is("trespass"))
		ok = trespass(&a, &b);
	return pair_close(&a, &b, ok);
}
