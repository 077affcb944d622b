/* A device holds very many objects. The last one made still works. */
#include "fixture/fixture.h"

static void make_many(struct side *side, maker *make, int count)
{
	for (int i = 0; i < count; i++)
		assert_non_null(make(side));
}

/* In a child, whose exit is quicker than destroying each object. */
static void crowd_the_device(struct side *unused, int socket)
{
	struct side *a = side_open(FIRST_DEVICE), *b = side_open(FIRST_DEVICE);

	make_many(a, try_make_cq, 65536);
	make_many(a, try_make_qp, 65536);
	make_many(a, try_make_mr, 262144);
	use_cq(a, 1);
	use_memory(a, a->buffer, 100, 0);
	connect_sides(a, b, IBV_QPT_RC);
	deliver(a, b, 100);
	assert_copied(b->buffer, a->buffer, 100);
}

TEST(device_holds_65536_cqs_and_qps_and_262144_mrs)
{
	child_expect_success(child_start(crowd_the_device, NULL));
}

TEST(cq_holds_a_million_completions)
{
	const int depth = 25000, qp_count = 40;

	a->init.cap.max_recv_wr = depth;
	a->init.cap.max_recv_sge = 1;
	use_cq(a, depth * qp_count);
	for (int i = 0; i < qp_count; i++) {
		use_qp(a, IBV_QPT_RC);
		advance_to(a, IBV_QPS_INIT);
		for (int posted = 0; posted < depth; posted++)
			post_receive(a, 0);
		move_to(a, IBV_QPS_ERR);
	}
	expect_no_event(a);
	expect_flushed(a, 1, depth * qp_count);
}
