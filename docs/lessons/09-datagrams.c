/* Lesson 9: a sends a datagram to b, which answers whoever sent it. */
#include <time.h>

#include "lesson.h"

#define QKEY 0x1234
#define GRH_BYTES sizeof(struct ibv_grh)
#define PATIENCE_MS 1000

/* No move names a peer, and none sets a timeout. */
static bool make_ready(struct end *end)
{
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = PORT, .qkey = QKEY };
	struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR };
	struct ibv_qp_attr rts = { .qp_state = IBV_QPS_RTS, .sq_psn = FIRST_PSN };

	return end_move(end, &init, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY) &&
	       end_move(end, &rtr, 0) && end_move(end, &rts, IBV_QP_SQ_PSN);
}

static bool send_to(struct end *end, struct ibv_ah_attr *path, uint32_t qpn, const char *text)
{
	struct ibv_ah *ah = ibv_create_ah(end->pd, path);
	if (!ah)
		return failed("ibv_create_ah", errno);

	struct ibv_send_wr wr = {
		.wr_id = 2,
		.opcode = IBV_WR_SEND,
		.wr.ud = { .ah = ah,
			   .remote_qpn = qpn,
			   .remote_qkey = variant_is("wrong-qkey") ? QKEY + 1 : QKEY },
	};
	bool ok = end_perform(end, wr, snprintf(end->buffer, BUFFER_BYTES, "%s", text));
	if (ok)
		printf("%s sent %s\n", end->name, text);
	return check("ibv_destroy_ah", ibv_destroy_ah(ah)) && ok;
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Nothing tells of a lost datagram, so every wait for one needs a deadline. */
static bool wait_for_datagram(struct end *end, struct ibv_wc *wc)
{
	int64_t deadline_ms = now_ms() + PATIENCE_MS;
	int count;

	do
		count = ibv_poll_cq(end->cq, 1, wc);
	while (!count && now_ms() < deadline_ms);
	if (count < 0)
		return failed("ibv_poll_cq", EIO);
	if (!count) {
		fprintf(stderr, "%s received nothing\n", end->name);
		return false;
	}
	if (!end_check_status(end, wc))
		return false;
	printf("%s received %u bytes: %.*s\n", end->name, wc->byte_len,
	       (int)(wc->byte_len - GRH_BYTES), end->buffer + GRH_BYTES);
	return true;
}

static bool ping_pong(struct end *a, struct end *b)
{
	struct ibv_ah_attr there = end_path_to(a, &b->address), back;
	struct ibv_wc wc;

	if (!end_receive(b, 1, variant_is("no-room") ? 4 : GRH_BYTES + 4) ||
	    !send_to(a, &there, b->address.qpn, "ping") || !wait_for_datagram(b, &wc))
		return false;

	/* The completion and the GRH hold the sender's address. */
	struct ibv_grh *grh = (struct ibv_grh *)b->buffer;
	if (ibv_init_ah_from_wc(b->context, PORT, &wc, grh, &back))
		return failed("ibv_init_ah_from_wc", EINVAL);
	return end_receive(a, 1, GRH_BYTES + 4) && send_to(b, &back, wc.src_qp, "pong") &&
	       wait_for_datagram(a, &wc);
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" }, b = { .name = "b" };

	lesson_start(argc, argv, (const char *[]){ "wrong-qkey", "no-room", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_UD) && make_ready(&a) && make_ready(&b) &&
		  ping_pong(&a, &b);
	return pair_close(&a, &b, ok);
}
