/* Lesson 1: one message from a to b. */
#include "lesson.h"

enum {
	RECEIVE_ID = 1,
	SEND_ID
};

static bool post_receive(struct end *b)
{
	struct ibv_sge room = {
		.addr = (uintptr_t)b->buffer,
		.length = variant_is("short-receive") ? 4 : BUFFER_BYTES,
		.lkey = b->mr->lkey,
	};
	struct ibv_recv_wr wr = { .wr_id = RECEIVE_ID, .sg_list = &room, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	return check("ibv_post_recv", ibv_post_recv(b->qp, &wr, &refused));
}

static bool post_send(struct end *a)
{
	struct ibv_sge message = {
		.addr = (uintptr_t)a->buffer,
		.length = snprintf(a->buffer, BUFFER_BYTES, "hello"),
		.lkey = a->mr->lkey,
	};
	struct ibv_send_wr wr = {
		.wr_id = SEND_ID,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &message,
		.num_sge = 1,
	};
	struct ibv_send_wr *refused;

	return check("ibv_post_send", ibv_post_send(a->qp, &wr, &refused));
}

static bool send_hello(struct end *a, struct end *b)
{
	struct ibv_wc wc;

	if (!post_receive(b) || !post_send(a))
		return false;

	/* Each buffer now belongs to the adapter, until its completion has been polled. */
	if (!end_wait(a, &wc))
		return false;
	printf("a: wr_id %" PRIu64 " was sent\n", wc.wr_id);

	if (!end_wait(b, &wc))
		return false;
	printf("b: wr_id %" PRIu64 " received %u bytes: %.*s\n", wc.wr_id, wc.byte_len,
	       (int)wc.byte_len, b->buffer);
	return true;
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" }, b = { .name = "b" };

	lesson_start(argc, argv, (const char *[]){ "short-receive", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && pair_connect(&a, &b) && send_hello(&a, &b);
	return pair_close(&a, &b, ok);
}
