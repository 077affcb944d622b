/* Unreliable connections. */
#include "fixture/fixture.h"

TEST(send_and_write_arrive_whole)
{
	connect_sides(a, b, IBV_QPT_UC);
	assert_int_equal(deliver(a, b, 3000).wc_flags, 0);
	assert_copied(b->buffer, a->buffer, 3000);
	post_receive(b, 0);
	transfer(a, IBV_WR_RDMA_WRITE_WITH_IMM, 5000);
	assert_int_equal(be32toh(expect(b, IBV_WC_SUCCESS).imm_data), IMMEDIATE);
	assert_copied(b->buffer, a->buffer, 5000);
}

TEST(read_and_atomics_are_refused)
{
	connect_sides(a, b, IBV_QPT_UC);
	assert_int_equal(try_post(a, IBV_WR_RDMA_READ, 8), EINVAL);
	assert_int_equal(try_post(a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8), EINVAL);
}

TEST(message_with_no_receive_is_dropped_and_the_next_arrives)
{
	struct counter arrived = counter_watch(b, "counters/port_rcv_packets");
	struct counter dropped = counter_watch(b, "hw_counters/out_of_buffer");

	connect_sides(a, b, IBV_QPT_UC);
	transfer(a, IBV_WR_SEND, 3000);
	WAIT_UNTIL(counter_rise(&arrived) == 3);
	assert_int_equal(counter_rise(&dropped), 1);
	assert_int_equal(deliver(a, b, 2000).byte_len, 2000);
}

TEST(new_message_is_accepted_after_a_gap)
{
	introduce(a, b, IBV_QPT_UC);
	a->attributes.sq_psn += 5;
	advance_to(a, IBV_QPS_RTS);
	advance_to(b, IBV_QPS_RTS);
	assert_int_equal(deliver(a, b, 3000).byte_len, 3000);
}

TEST(write_with_a_bad_rkey_is_dropped_and_the_sender_never_knows)
{
	connect_sides(a, b, IBV_QPT_UC);
	a->peer.rkey = b->mr->lkey;
	transfer(a, IBV_WR_RDMA_WRITE, 3000);
	deliver(a, b, 0);
	assert_zero(b->buffer, 3000);
}
