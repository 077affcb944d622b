/* Destroying objects among more unread events than their descriptor holds. */
#include <fcntl.h>
#include <unistd.h>

#include "fixture/fixture.h"

/* Five pages of async events, which are 16 bytes each. */
#define QPS ((size_t)getpagesize() * 5 / 16)

static struct ibv_qp *raise_event(struct side *side)
{
	side->qp = NULL;
	connect_sides(side, side, IBV_QPT_RC);
	side->attributes.en_sqd_async_notify = 1;
	assert_ok(try_modify(side, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY));
	return side->qp;
}

static void destroy_every_third(struct side *a, int pipe_pages)
{
	struct ibv_qp **qps = own_memory(QPS * sizeof(struct ibv_qp *));

	assert_true(fcntl(a->context->async_fd, F_SETPIPE_SZ, pipe_pages * getpagesize()) > 0);
	for (size_t i = 0; i < QPS; i++)
		qps[i] = raise_event(a);
	for (size_t i = QPS; i--;)
		if (i % 3 == 0)
			release(qps[i]);

	/* It most likely has the address of one whose event was withdrawn. */
	struct ibv_qp *late = raise_event(a);
	for (size_t i = 0; i < QPS; i++)
		if (i % 3)
			expect_event(a, IBV_EVENT_SQ_DRAINED, qps[i]);
	expect_event(a, IBV_EVENT_SQ_DRAINED, late);
	expect_no_event(a);
}

TEST(the_others_arrive_in_order_and_a_new_object_keeps_its_own)
{
	destroy_every_third(a, 1);
}

TEST(events_that_are_taken_out_of_a_full_descriptor_go_ahead_of_those_that_waited)
{
	destroy_every_third(a, 4);
}

TEST(a_descriptor_holds_as_many_events_afterwards_as_before)
{
	destroy_every_third(a, 16);
	catch_up(a);
	assert_int_equal(fcntl(a->context->async_fd, F_GETPIPE_SZ), 16 * getpagesize());
}
