/* Automatic path migration. There are three devices, and the middle one is a dead end. */
#include "fixture/fixture.h"

static void load_alternate(struct side *side, struct ibv_ah_attr path)
{
	side->attributes.alt_ah_attr = path;
	side->attributes.alt_port_num = PORT;
	side->attributes.alt_timeout = 19;
	side->attributes.path_mig_state = IBV_MIG_REARM;
	assert_ok(try_modify(side, IBV_QPS_RTS, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));
}

/* Each end learns from a packet that the other is ready. */
static void arm(struct side *a, struct side *b, const struct side *alternate_for_b)
{
	connect_sides(a, b, IBV_QPT_RC);
	load_alternate(a, path_to(b));
	load_alternate(b, path_to(alternate_for_b));
	deliver(a, b, 8);
	assert_int_equal(query_qp(a).path_mig_state, IBV_MIG_ARMED);
	assert_int_equal(query_qp(b).path_mig_state, IBV_MIG_ARMED);
}

static void migrate(struct side *side)
{
	side->attributes.path_mig_state = IBV_MIG_MIGRATED;
	assert_ok(try_modify(side, IBV_QPS_RTS, IBV_QP_PATH_MIG_STATE));
	expect_event(side, IBV_EVENT_PATH_MIG, side->qp);
	assert_int_equal(query_qp(side).timeout, 19);
}

TEST(peer_follows_a_migration)
{
	arm(a, b, a);
	migrate(a);
	deliver(a, b, 8);
	expect_event(b, IBV_EVENT_PATH_MIG, b->qp);
	assert_int_equal(query_qp(b).path_mig_state, IBV_MIG_MIGRATED);
}

TEST(migration_to_an_unexpected_path_raises_path_mig_err)
{
	arm(a, b, side_open(1));
	migrate(a);
	post(a, IBV_WR_RDMA_WRITE, 100);
	expect_event(b, IBV_EVENT_PATH_MIG_ERR, b->qp);
	assert_zero(b->buffer + 8, 92);
}

TEST(requester_migrates_when_its_retries_run_out)
{
	arm(a, b, a);
	move_to(a, IBV_QPS_SQD);
	give_up_soon(a);
	a->attributes.ah_attr = path_to(side_open(1));
	assert_ok(try_modify(a, IBV_QPS_SQD, IBV_QP_AV | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT));
	move_to(a, IBV_QPS_RTS);
	transfer(a, IBV_WR_RDMA_WRITE, 100);
	expect_event(a, IBV_EVENT_PATH_MIG, a->qp);
	assert_copied(b->buffer, a->buffer, 100);
}
