/* What ibv_post_send and ibv_post_recv accept, and when a queue's slots come free. */
#include "fixture/fixture.h"

static int try_post_unsignaled(struct side *side)
{
	prepare(side, IBV_WR_RDMA_WRITE, 8)->send_flags = 0;
	return try_submit(side);
}

TEST(send_before_rts_is_refused)
{
	introduce(a, b, IBV_QPT_RC);
	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		advance_to(a, state);
		assert_int_equal(try_post(a, IBV_WR_SEND, 8), EINVAL);
	}
}

TEST(receive_is_refused_in_reset_and_kept_from_init_on)
{
	use_qp(b, IBV_QPT_RC);
	assert_int_equal(try_post_receive(b, 8), EINVAL);
	advance_to(b, IBV_QPS_INIT);
	post_receive(b, 8);
	connect_sides(a, b, IBV_QPT_RC);
	transfer(a, IBV_WR_SEND, 8);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).wr_id, 2);
}

TEST(unsignaled_sends_alone_end_in_enomem)
{
	connect_sides(a, b, IBV_QPT_RC);
	for (uint32_t i = 0; i < a->init.cap.max_send_wr; i++)
		assert_ok(try_post_unsignaled(a));
	expect_no_completion(a);
	assert_int_equal(try_post_unsignaled(a), ENOMEM);
}

TEST(send_slots_are_freed_by_polling_a_later_completion)
{
	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	for (uint32_t i = 1; i < a->init.cap.max_send_wr; i++)
		assert_ok(try_post_unsignaled(a));
	post(a, IBV_WR_RDMA_WRITE, 8);
	expect_wake_up(a);
	assert_int_equal(try_post_unsignaled(a), ENOMEM);

	assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, a->init.cap.max_send_wr);
	for (uint32_t i = 0; i < a->init.cap.max_send_wr; i++)
		assert_ok(try_post_unsignaled(a));
}

TEST(sq_sig_all_signals_every_request)
{
	a->init.sq_sig_all = true;
	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(try_post_unsignaled(a));
	assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, 1);
}

TEST(full_receive_queue_is_enomem)
{
	connect_sides(a, b, IBV_QPT_RC);
	for (uint32_t i = 0; i < b->init.cap.max_recv_wr; i++)
		post_receive(b, 8);
	assert_int_equal(try_post_receive(b, 8), ENOMEM);
	transfer(a, IBV_WR_SEND, 8);
	expect(b, IBV_WC_SUCCESS);
	post_receive(b, 8);
}

TEST(bad_wr_names_the_first_refused_send_and_those_before_it_stand)
{
	struct ibv_send_wr list[3], *refused = NULL;

	connect_sides(a, b, IBV_QPT_RC);
	for (int i = 0; i < 3; i++) {
		list[i] = *prepare(a, IBV_WR_RDMA_WRITE, 8);
		list[i].next = i < 2 ? &list[i + 1] : NULL;
	}
	list[1].num_sge = (int)a->init.cap.max_send_sge + 1;
	assert_int_equal(ibv_post_send(a->qp, list, &refused), EINVAL);
	assert_ptr_equal(refused, &list[1]);
	assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, 1);
	transfer(a, IBV_WR_RDMA_WRITE, 8);
}

TEST(bad_wr_names_the_first_refused_receive_and_those_before_it_stand)
{
	struct ibv_recv_wr list[] = { { 1, &list[1], NULL, 0 },
				      { 2, &list[2], NULL, -1 },
				      { 3, NULL, NULL, 0 } };
	struct ibv_recv_wr *refused = NULL;

	connect_sides(a, b, IBV_QPT_RC);
	assert_int_equal(ibv_post_recv(b->qp, list, &refused), EINVAL);
	assert_ptr_equal(refused, &list[1]);
	move_to(b, IBV_QPS_ERR);
	expect_flushed(b, 1, 1);
	expect_no_completion(b);
}

TEST(unknown_opcode_is_refused)
{
	connect_sides(a, b, IBV_QPT_RC);
	assert_int_equal(try_post(a, IBV_WR_TSO, 8), EINVAL);
	assert_int_equal(try_post(a, IBV_WR_DRIVER1, 8), EINVAL);
}

TEST(inline_data_is_copied_at_once_and_needs_no_lkey)
{
	char text[] = "unregistered";

	connect_sides(a, b, IBV_QPT_RC);
	move_to(a, IBV_QPS_SQD);
	prepare(a, IBV_WR_RDMA_WRITE, sizeof(text))->send_flags |= IBV_SEND_INLINE;
	a->sge = (struct ibv_sge){ (uintptr_t)text, sizeof(text), 0 };
	submit(a);
	explicit_bzero(text, sizeof(text));
	move_to(a, IBV_QPS_RTS);
	expect(a, IBV_WC_SUCCESS);
	assert_string_equal((char *)b->buffer, "unregistered");
}

TEST(inline_data_must_fit_the_qp)
{
	connect_sides(a, b, IBV_QPT_RC);
	prepare(a, IBV_WR_RDMA_WRITE, a->init.cap.max_inline_data)->send_flags |= IBV_SEND_INLINE;
	submit_and_expect(a, IBV_WC_SUCCESS);
	a->sge.length++;
	assert_int_equal(try_submit(a), ENOMEM);
}

TEST(command_does_not_overtake_a_posted_send)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 100);
	post(a, IBV_WR_SEND, 100);
	release(a->qp);
	expect(b, IBV_WC_SUCCESS);
	assert_copied(b->buffer, a->buffer, 100);
}

TEST(a_qp_that_asks_for_no_inline_data_gets_the_room_of_its_sges)
{
	a->init.cap.max_inline_data = 0;
	a->init.cap.max_send_sge = 1;
	connect_sides(a, b, IBV_QPT_RC);
	assert_int_equal(query_qp(a).cap.max_inline_data, 16);
	prepare(a, IBV_WR_RDMA_WRITE, 16)->send_flags |= IBV_SEND_INLINE;
	submit_and_expect(a, IBV_WC_SUCCESS);
	assert_copied(b->buffer, a->buffer, 16);
}
