/* Shared receive queues. */
#include "fixture/fixture.h"

static void fill(struct side *side, int count)
{
	for (int i = 0; i < count; i++)
		post_receive(side, 100);
}

static struct ibv_wc consume(struct side *a, struct side *b)
{
	transfer(a, IBV_WR_SEND, 8);
	return expect(b, IBV_WC_SUCCESS);
}

TEST(qps_of_each_type_take_receives_in_turn)
{
	use_srq(b, 3);
	fill(b, 3);
	assert_int_equal(try_post_receive(b, 100), ENOMEM);
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		a->qp = b->qp = NULL;
		connect_sides(a, b, type);

		struct ibv_wc received = consume(a, b);
		assert_int_equal(received.wr_id, 1 + type - IBV_QPT_RC);
		assert_int_equal(received.qp_num, b->qp->qp_num);
	}
}

TEST(limit_event_fires_once_when_fewer_are_left)
{
	struct ibv_srq *srq = use_srq(b, 4);
	struct ibv_srq_attr attributes = { .srq_limit = 3 };

	connect_sides(a, b, IBV_QPT_RC);
	fill(b, 4);
	assert_ok(ibv_modify_srq(srq, &attributes, IBV_SRQ_LIMIT));
	consume(a, b);
	expect_no_event(b);
	consume(a, b);
	expect_event(b, IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	consume(a, b);
	expect_no_event(b);
	assert_ok(ibv_query_srq(srq, &attributes));
	assert_int_equal(attributes.srq_limit, 0);
}

TEST(resize_keeps_the_posted_receives)
{
	struct ibv_srq *srq = use_srq(b, 3);

	connect_sides(a, b, IBV_QPT_RC);
	fill(b, 3);
	assert_int_equal(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 2 }, IBV_SRQ_MAX_WR),
			 EINVAL);
	assert_ok(ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = 20 }, IBV_SRQ_MAX_WR));
	fill(b, 17);
	for (int id = 1; id <= 20; id++)
		assert_int_equal(consume(a, b).wr_id, id);
}

TEST(qp_in_error_raises_last_wqe_reached_and_leaves_the_receives)
{
	use_srq(b, 4);
	fill(b, 1);
	connect_sides(a, b, IBV_QPT_RC);
	move_to(b, IBV_QPS_ERR);
	expect_event(b, IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	a->qp = b->qp = NULL;
	connect_sides(a, b, IBV_QPT_RC);
	assert_int_equal(consume(a, b).wr_id, 1);
}

TEST(reset_and_destroy_give_back_the_slots_of_unpolled_completions)
{
	use_srq(b, 1);
	fill(b, 1);
	for (int round = 0; round < 2; round++) {
		a->qp = NULL;
		connect_sides(a, b, IBV_QPT_RC);
		transfer(a, IBV_WR_SEND, 8);
		assert_int_equal(try_post_receive(b, 100), ENOMEM);
		if (round)
			release(b->qp);
		else
			move_to(b, IBV_QPS_RESET);
		fill(b, 1);
	}
}

TEST(qp_with_an_srq_takes_no_receive_of_its_own)
{
	use_srq(b, 1);
	connect_sides(a, b, IBV_QPT_RC);
	b->init.srq = NULL;
	assert_int_equal(try_post_receive(b, 8), EINVAL);
}
