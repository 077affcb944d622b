/* The sizes that real programs need can be reached, and work. */
#include <poll.h>

#include "fixture/fixture.h"

#define DEPTH 16384

TEST(message_of_2_gib_arrives_and_a_longer_one_fails)
{
	a->attributes.path_mtu = b->attributes.path_mtu = IBV_MTU_4096;
	a->mr = OWN(ibv_alloc_null_mr(a->pd));
	b->mr = OWN(ibv_alloc_null_mr(b->pd));
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, BIT(31));
	assert_ok(ibv_req_notify_cq(b->cq, 0));
	post(a, IBV_WR_SEND, BIT(31));
	/* With no deadline but CTest's: a busy machine needs long for this. */
	assert_int_equal(poll(&(struct pollfd){ b->channel->fd, POLLIN, 0 }, 1, -1), 1);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).byte_len, BIT(31));
	expect(a, IBV_WC_SUCCESS);
	prepare(a, IBV_WR_SEND, BIT(31) + 1);
	submit_and_expect(a, IBV_WC_LOC_LEN_ERR);
}

TEST(queues_hold_16384_requests)
{
	a->init.cap.max_send_wr = b->init.cap.max_recv_wr = DEPTH;
	use_cq(a, DEPTH);
	use_cq(b, DEPTH);
	connect_sides(a, b, IBV_QPT_RC);
	for (int i = 0; i < DEPTH; i++)
		post_receive(b, 8);
	for (int i = 0; i < DEPTH; i++)
		post(a, IBV_WR_SEND, 8);
	for (int id = 1; id <= DEPTH; id++) {
		assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, id);
		assert_int_equal(expect(b, IBV_WC_SUCCESS).wr_id, id);
	}
}

TEST(request_takes_30_sges_or_512_inline_bytes)
{
	struct ibv_sge sges[30];

	a->init.cap = b->init.cap = (struct ibv_qp_cap){ 1, 1, 30, 30, 512 };
	connect_sides(a, b, IBV_QPT_RC);
	prepare(a, IBV_WR_RDMA_WRITE, 512)->send_flags |= IBV_SEND_INLINE;
	submit_and_expect(a, IBV_WC_SUCCESS);
	assert_copied(b->buffer, a->buffer, 512);
	for (size_t i = 0; i < ARRAY_SIZE(sges); i++)
		sges[i] = sge_at(a, i * 100, 100);
	prepare(a, IBV_WR_RDMA_WRITE, 0)->sg_list = sges;
	a->request.num_sge = ARRAY_SIZE(sges);
	submit_and_expect(a, IBV_WC_SUCCESS);
	assert_copied(b->buffer, a->buffer, 3000);
}

TEST(sixteen_reads_can_be_outstanding)
{
	a->attributes.max_dest_rd_atomic = b->attributes.max_rd_atomic = 16;
	connect_sides(a, b, IBV_QPT_RC);
	move_to(b, IBV_QPS_SQD);
	for (int i = 0; i < 16; i++)
		post(b, IBV_WR_RDMA_READ, 3000);
	move_to(b, IBV_QPS_RTS);
	for (int i = 0; i < 16; i++)
		expect(b, IBV_WC_SUCCESS);
}
