/* Completion queues: arming, their channels, overrun and resizing. */
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

#include "fixture/fixture.h"

/* A flush completes at once, and needs no peer. */
static void add_completions(struct side *side, int count)
{
	if (!side->qp) {
		use_qp(side, IBV_QPT_RC);
		move_to(side, IBV_QPS_ERR);
	}
	for (int i = 0; i < count; i++)
		post_receive(side, 0);
	catch_up(side);
}

TEST(unarmed_cq_wakes_nobody)
{
	add_completions(a, 1);
	expect_no_wake_up(a);
}

TEST(arming_fires_once)
{
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	add_completions(a, 1);
	add_completions(a, 1);
	expect_wake_up(a);
	expect_no_wake_up(a);
}

TEST(arming_ignores_a_completion_that_is_already_there)
{
	add_completions(a, 1);
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	expect_no_wake_up(a);
	add_completions(a, 1);
	expect_wake_up(a);
}

TEST(arm_then_poll_never_loses_a_wake_up)
{
	struct ibv_wc completion = { 0 };

	connect_sides(a, b, IBV_QPT_RC);
	for (int round = 0; round < 1000; round++) {
		post(a, IBV_WR_RDMA_WRITE, 8);
		while (!ibv_req_notify_cq(a->cq, 0) && !ibv_poll_cq(a->cq, 1, &completion))
			expect_wake_up(a);
		assert_int_equal(completion.wr_id, a->sends);
	}
}

TEST(solicited_arming_wakes_only_for_a_solicited_receive)
{
	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(a->cq, 1));
	assert_ok(ibv_req_notify_cq(b->cq, 1));
	deliver(a, b, 8);
	expect_no_wake_up(b);

	post_receive(b, 3000);
	prepare(a, IBV_WR_SEND, 3000)->send_flags |= IBV_SEND_SOLICITED;
	submit_and_expect(a, IBV_WC_SUCCESS);
	expect_wake_up(b);
	expect_no_wake_up(a);
}

TEST(solicited_arming_wakes_for_a_failure)
{
	assert_ok(ibv_req_notify_cq(a->cq, 1));
	add_completions(a, 1);
	expect_wake_up(a);
}

TEST(nonblocking_channel_gives_eagain)
{
	struct ibv_cq *cq;
	void *cq_context;

	assert_ok(fcntl(a->channel->fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_cq_event(a->channel, &cq, &cq_context), -1);
	assert_int_equal(errno, EAGAIN);
}

static void do_nothing(int signal)
{
}

TEST(signal_interrupts_the_wait_for_an_event)
{
	struct ibv_cq *cq;
	void *cq_context;

	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = do_nothing }, NULL));
	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL));

	int error = ibv_get_cq_event(a->channel, &cq, &cq_context) ? errno : 0;
	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 0 } }, NULL));
	assert_int_equal(error, EINTR);
}

TEST(destroy_withdraws_only_that_cqs_unread_event)
{
	struct side *other = side_twin(a);

	use_cq(other, 4);
	assert_ok(ibv_req_notify_cq(other->cq, 0));
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	add_completions(other, 1);
	add_completions(a, 1);
	release(other->qp);
	release(other->cq);
	expect_wake_up(a);
	expect_no_wake_up(a);
}

TEST(overrun_raises_cq_err_and_then_qp_fatal)
{
	use_cq(b, 2);
	connect_sides(a, b, IBV_QPT_RC);
	for (int i = 0; i < b->cq->cqe; i++) {
		post_receive(b, 8);
		transfer(a, IBV_WR_SEND, 8);
	}
	expect_no_event(b);
	post_receive(b, 8);
	post(a, IBV_WR_SEND, 8);
	expect_event(b, IBV_EVENT_CQ_ERR, b->cq);
	expect_event(b, IBV_EVENT_QP_FATAL, b->qp);
	assert_int_equal(state_of(b), IBV_QPS_ERR);
}

TEST(resize_keeps_the_entries_in_order)
{
	use_cq(a, 8);
	add_completions(a, 6);
	expect_flushed(a, 1, 5);
	add_completions(a, 6);
	assert_ok(ibv_resize_cq(a->cq, 30));
	assert_true(a->cq->cqe >= 30);
	add_completions(a, 23);
	expect_flushed(a, 6, 32);
	assert_ok(ibv_resize_cq(a->cq, 3));
	expect_flushed(a, 33, 35);
	expect_no_event(a);
}

TEST(resize_below_the_entries_is_refused)
{
	add_completions(a, 5);
	assert_int_equal(ibv_resize_cq(a->cq, 4), EINVAL);
	assert_int_equal(a->cq->cqe, CQ_DEPTH);
	expect_flushed(a, 1, 5);
}

TEST(resize_keeps_the_arming)
{
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	assert_ok(ibv_resize_cq(a->cq, 1000));
	add_completions(a, 1);
	expect_wake_up(a);
}

TEST(senseless_size_or_vector_is_refused)
{
	assert_refused(ibv_create_cq(a->context, 0, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(a->context, -1, NULL, NULL, 0), EINVAL);
	assert_refused(ibv_create_cq(a->context, 1, NULL, NULL, a->context->num_comp_vectors),
		       EINVAL);
}
