/* Lesson 6: b sleeps until messages come, and a sends each one at the worst moment. */
#include "lesson.h"

#define MESSAGES 3

static uint64_t sent, received;

static bool peer_sends(struct end *a)
{
	return sent == MESSAGES || end_send(a, ++sent, 0);
}

static bool arm(struct end *b)
{
	return check("ibv_req_notify_cq", ibv_req_notify_cq(b->cq, 0));
}

/* One event can stand for many completions, or for none that is still there. */
static bool drain(struct end *b)
{
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(b->cq, 1, &wc)) > 0) {
		if (!end_check_status(b, &wc))
			return false;
		printf("b received message %" PRIu64 "\n", ++received);
	}
	return !count || failed("ibv_poll_cq", EIO);
}

static bool sleep_until_event(struct end *b)
{
	struct ibv_cq *cq;
	void *cq_context;

	puts("b sleeps");
	if (!check_errno("ibv_get_cq_event", ibv_get_cq_event(b->channel, &cq, &cq_context)))
		return false;
	ibv_ack_cq_events(cq, 1);
	return true;
}

static bool receive_all(struct end *a, struct end *b)
{
	for (uint64_t wr_id = 1; wr_id <= MESSAGES; wr_id++)
		if (!end_receive(b, wr_id, BUFFER_BYTES))
			return false;

	for (;;) {
		/* Either way, the next message comes just after the poll that found nothing. */
		bool ok = variant_is("arm-last") ? drain(b) && peer_sends(a) && arm(b) :
						   arm(b) && drain(b) && peer_sends(a);

		if (!ok || received == MESSAGES)
			return ok;
		if (!sleep_until_event(b))
			return false;
	}
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" }, b = { .name = "b", .wants_channel = true };

	lesson_start(argc, argv, (const char *[]){ "arm-last", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && pair_connect(&a, &b) && receive_all(&a, &b);
	return pair_close(&a, &b, ok);
}
