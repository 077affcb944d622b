/* Lesson 2: a's QP goes through its states, and does in each what that state allows. */
#include "lesson.h"

/* The adapter can change the state by itself, so qp->state may be out of date. */
static bool show_state(struct end *end, const char *remark)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS",
					     "SQD",   "SQE",  "ERR", "unknown" };
	struct ibv_qp_init_attr shape;
	struct ibv_qp_attr attr;

	if (!check("ibv_query_qp", ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &shape)))
		return false;
	printf("%-5s %s\n", names[attr.qp_state], remark);
	return true;
}

static bool go_up(struct end *a, struct end *b)
{
	struct address peer = b->address;

	if (!show_state(a, "is how a QP starts"))
		return false;
	if (!variant_is("skip-init") &&
	    !(end_to_init(a) && end_receive(a, 1, BUFFER_BYTES) && show_state(a, "took a receive")))
		return false;

	if (variant_is("wrong-peer"))
		peer.qpn += 1000;
	if (!end_to_rtr(a, &peer) || !show_state(a, "knows its peer"))
		return false;

	if (!variant_is("skip-rts") && !end_to_rts(a))
		return false;
	return end_send(a, 2, 0) && show_state(a, "sent a message");
}

/* ERR hands back every request that is still posted, and with it its buffer. */
static bool go_down(struct end *a)
{
	struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	struct ibv_wc wc;

	if (!end_move(a, &error, 0) || !end_poll(a, &wc) || !show_state(a, "flushed its queues"))
		return false;
	printf("      wr_id %" PRIu64 ": %s\n", wc.wr_id, ibv_wc_status_str(wc.status));
	return end_move(a, &reset, 0) && show_state(a, "can be connected again");
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" }, b = { .name = "b" };

	lesson_start(argc, argv, (const char *[]){ "skip-init", "skip-rts", "wrong-peer", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && end_connect(&b, &a.address) &&
		  end_receive(&b, 3, BUFFER_BYTES) && go_up(&a, &b) && go_down(&a);
	return pair_close(&a, &b, ok);
}
