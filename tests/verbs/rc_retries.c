/* How long a requester keeps trying. A time here is only ever a lower bound. */
#include "fixture/fixture.h"

#define RNR_NAKS "hw_counters/rnr_nak_retry_err"
#define SENT_PACKETS "counters/port_xmit_packets"

static void expect_no_answer(struct side *a, struct side *b)
{
	advance_to(a, IBV_QPS_RTS);
	prepare(a, IBV_WR_RDMA_WRITE, 8);
	submit_and_expect(a, IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
	assert_zero(b->buffer, 8);
	expect_no_event(b);
}

TEST(send_with_no_receive_fails_after_rnr_retry_and_spares_the_responder)
{
	struct counter refused = counter_watch(b, "hw_counters/out_of_buffer");

	a->attributes.rnr_retry = 3;
	connect_sides(a, b, IBV_QPT_RC);
	prepare(a, IBV_WR_SEND, 8);
	submit_and_expect(a, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_int_equal(counter_rise(&refused), 1 + 3);
	assert_int_equal(state_of(b), IBV_QPS_RTS);
	expect_no_event(b);
}

TEST(rnr_timer_0_waits_655_ms)
{
	a->attributes.rnr_retry = 1;
	b->attributes.min_rnr_timer = 0;
	connect_sides(a, b, IBV_QPT_RC);

	uint64_t began_ns = now_ns();
	prepare(a, IBV_WR_SEND, 8);
	submit_and_expect(a, IBV_WC_RNR_RETRY_EXC_ERR);
	assert_true(now_ns() - began_ns >= 655 * NS_PER_MS);
}

TEST(rnr_retry_7_waits_until_there_is_a_receive)
{
	struct counter naks = counter_watch(a, RNR_NAKS);

	connect_sides(a, b, IBV_QPT_RC);
	post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 3000);
	WAIT_UNTIL(counter_rise(&naks) > 20);
	post_receive(b, 0);
	expect(a, IBV_WC_SUCCESS);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).byte_len, 3000);
	assert_copied(b->buffer, a->buffer, 3000);
}

TEST(retry_count_7_is_seven_retries_of_a_whole_timeout_each)
{
	struct counter sent = counter_watch(a, SENT_PACKETS);

	a->attributes.timeout = 12;
	introduce(a, b, IBV_QPT_RC);
	release(b->qp);

	uint64_t began_ns = now_ns();
	expect_no_answer(a, b);
	assert_true(now_ns() - began_ns >= 8 * (UINT64_C(4096) << 12));
	assert_int_equal(counter_rise(&sent), 1 + 7);
}

TEST(peer_that_is_not_in_rtr_never_answers)
{
	give_up_soon(a);
	introduce(a, b, IBV_QPT_RC);
	advance_to(b, IBV_QPS_INIT);
	expect_no_answer(a, b);
}

TEST(peer_in_the_error_state_never_answers)
{
	give_up_soon(a);
	connect_sides(a, b, IBV_QPT_RC);
	move_to(b, IBV_QPS_ERR);
	expect_no_answer(a, b);
}

TEST(wrong_qpn_gets_no_answer)
{
	give_up_soon(a);
	introduce(a, b, IBV_QPT_RC);
	a->attributes.dest_qp_num ^= 0x8000;
	advance_to(b, IBV_QPS_RTS);
	expect_no_answer(a, b);
}

TEST(wrong_gid_gets_no_answer)
{
	give_up_soon(a);
	introduce(a, b, IBV_QPT_RC);
	a->attributes.ah_attr.grh.dgid.raw[14] = 99; /* another loopback address */
	advance_to(b, IBV_QPS_RTS);
	expect_no_answer(a, b);
}

TEST(timeout_0_waits_for_ever)
{
	struct side *impatient = side_twin(a);

	a->attributes.timeout = 0;
	a->attributes.retry_cnt = 0;
	introduce(a, b, IBV_QPT_RC);
	advance_to(a, IBV_QPS_RTS);
	post(a, IBV_WR_RDMA_WRITE, 8);

	give_up_soon(impatient);
	introduce(impatient, b, IBV_QPT_RC);
	expect_no_answer(impatient, b);
	expect_no_completion(a);
	assert_int_equal(state_of(a), IBV_QPS_RTS);
}

TEST(retry_reaches_a_peer_that_got_ready_late)
{
	struct counter dropped = counter_watch(b, "hw_counters/rx_no_qp");

	a->attributes.timeout = 16;
	introduce(a, b, IBV_QPT_RC);
	advance_to(a, IBV_QPS_RTS);
	post(a, IBV_WR_RDMA_WRITE, 3000);
	WAIT_UNTIL(counter_rise(&dropped));
	advance_to(b, IBV_QPS_RTR);
	expect(a, IBV_WC_SUCCESS);
	assert_copied(b->buffer, a->buffer, 3000);
}

/* Resetting only the requester makes it use the same PSN again. */
TEST(duplicate_atomic_is_answered_not_repeated)
{
	uint64_t *result = (uint64_t *)a->buffer, *target = (uint64_t *)b->buffer;

	*target = 40;
	for (int round = 0; round < 2; round++) {
		connect_sides(a, b, IBV_QPT_RC);
		*result = 0;
		transfer(a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
		assert_int_equal(*result, 40);
		assert_int_equal(*target, 41);
		move_to(a, IBV_QPS_RESET);
	}
}
