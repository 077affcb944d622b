/* How async events are delivered, and how they and other users hold up a destroy. */
#include <fcntl.h>
#include <pthread.h>
#include <time.h>

#include "fixture/fixture.h"

static void establish(struct side *a, struct side *b)
{
	introduce(a, b, IBV_QPT_RC);
	advance_to(a, IBV_QPS_RTS);
	advance_to(b, IBV_QPS_RTR);
	transfer(a, IBV_WR_RDMA_WRITE, 8);
}

TEST(first_packet_in_rtr_raises_comm_est_once_and_only_for_the_owner)
{
	struct side *bystander = side_open(LAST_DEVICE);

	establish(a, b);
	transfer(a, IBV_WR_RDMA_WRITE, 8);
	expect_event(b, IBV_EVENT_COMM_EST, b->qp);
	expect_no_event(b);
	expect_no_event(a);
	expect_no_event(bystander);
}

TEST(first_packet_in_rts_raises_nothing)
{
	connect_sides(a, b, IBV_QPT_RC);
	deliver(a, b, 8);
	expect_no_event(b);
}

TEST(nonblocking_async_fd_gives_eagain)
{
	struct ibv_async_event event;

	assert_ok(fcntl(a->context->async_fd, F_SETFL, O_NONBLOCK));
	assert_int_equal(ibv_get_async_event(a->context, &event), -1);
	assert_int_equal(errno, EAGAIN);
}

TEST(destroy_withdraws_only_that_qps_unread_event)
{
	struct side *other = side_twin(b);

	establish(side_twin(a), other);
	establish(a, b);
	release(other->qp);
	expect_event(b, IBV_EVENT_COMM_EST, b->qp);
	expect_no_event(b);
}

static _Atomic bool is_acknowledged;

/* Nothing tells that a call blocks. A destroy that doesn't wait returns well within this time. */
static void hesitate(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 50 * NS_PER_MS }, NULL);
	is_acknowledged = true;
}

static void *acknowledge_async_event(void *event)
{
	hesitate();
	ibv_ack_async_event(event);
	return NULL;
}

static void *acknowledge_cq_event(void *cq)
{
	hesitate();
	ibv_ack_cq_events(cq, 1);
	return NULL;
}

static void expect_destroy_to_wait(void *object, void *(*acknowledge)(void *), void *argument)
{
	pthread_t thread;

	is_acknowledged = false;
	assert_ok(pthread_create(&thread, NULL, acknowledge, argument));
	release(object);
	assert_true(is_acknowledged);
	assert_ok(pthread_join(thread, NULL));
}

TEST(destroy_waits_until_an_async_event_is_acknowledged)
{
	struct ibv_async_event event;

	establish(a, b);
	assert_ok(ibv_get_async_event(b->context, &event));
	expect_destroy_to_wait(b->qp, acknowledge_async_event, &event);
}

TEST(destroy_waits_until_a_completion_event_is_acknowledged)
{
	struct ibv_cq *cq;
	void *cq_context;

	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	transfer(a, IBV_WR_RDMA_WRITE, 8);
	assert_ok(ibv_get_cq_event(a->channel, &cq, &cq_context));
	assert_int_equal(try_release(cq), EBUSY);
	release(a->qp);
	expect_destroy_to_wait(cq, acknowledge_cq_event, cq);
}

TEST(destroying_what_is_in_use_is_ebusy_and_harmless)
{
	use_srq(b, 4);
	connect_sides(a, b, IBV_QPT_RC);
	assert_int_equal(try_release(b->init.srq), EBUSY);
	assert_int_equal(try_release(b->cq), EBUSY);
	assert_int_equal(try_release(b->channel), EBUSY);
	assert_int_equal(try_release(b->pd), EBUSY);
	assert_int_equal(deliver(a, b, 8).byte_len, 8);
}

TEST(each_kind_of_object_holds_its_pd)
{
	maker *const makers[] = { try_make_mr, try_make_mw, try_make_ah, try_make_srq,
				  try_make_qp };

	for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
		a->pd = OWN(ibv_alloc_pd(a->context));

		void *object = makers[i](a);
		assert_int_equal(try_release(a->pd), EBUSY);
		release(object);
		release(a->pd);
	}
}
