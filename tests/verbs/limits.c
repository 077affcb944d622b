/* Each limit is advertised and enforced. CMakeLists.txt sets them to the numbers here. */
#include "fixture/fixture.h"

static struct ibv_device_attr limits_of(const struct side *side)
{
	struct ibv_device_attr limits;

	assert_ok(ibv_query_device(side->context, &limits));
	return limits;
}

TEST(one_object_too_many_is_enomem_and_destroying_makes_room)
{
	struct ibv_device_attr limits = limits_of(a);
	const int of_both_sides = 2;

	assert_int_equal(limits.max_qp, 12);
	for (int round = 0; round < 2; round++) {
		assert_int_equal(room_for(a, try_make_pd), limits.max_pd - of_both_sides);
		assert_int_equal(room_for(a, try_make_mr), limits.max_mr - of_both_sides);
		assert_int_equal(room_for(a, try_make_cq), limits.max_cq - of_both_sides);
		assert_int_equal(room_for(a, try_make_mw), limits.max_mw);
		assert_int_equal(room_for(a, try_make_ah), limits.max_ah);
		assert_int_equal(room_for(a, try_make_srq), limits.max_srq);
		assert_int_equal(room_for(a, try_make_qp), limits.max_qp);
		assert_int_equal(room_for(a, try_make_xrcd), 11);
	}
}

TEST(qp_one_size_too_large_is_einval_and_leaves_nothing)
{
	struct ibv_qp_cap *cap = &a->init.cap;
	uint32_t *sizes[] = { &cap->max_send_wr, &cap->max_recv_wr, &cap->max_send_sge,
			      &cap->max_recv_sge, &cap->max_inline_data };

	*cap = (struct ibv_qp_cap){ 128, 128, 5, 5, 100 };
	release(use_qp(a, IBV_QPT_RC));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		++*sizes[i];
		assert_refused(ibv_create_qp_ex(a->context, &a->init), EINVAL);
		--*sizes[i];
	}
	assert_int_equal(room_for(a, try_make_qp), 12);
}

static struct ibv_srq *try_create_srq(struct side *side, uint32_t depth, uint32_t sge_count)
{
	struct ibv_srq_init_attr init = { .attr = { depth, sge_count, 0 } };

	return TRY_OWN(ibv_create_srq(side->pd, &init));
}

TEST(cq_or_srq_one_size_too_large_is_einval)
{
	assert_refused(ibv_create_cq(a->context, 301, NULL, NULL, 0), EINVAL);
	assert_int_equal(ibv_resize_cq(use_cq(a, 300), 301), EINVAL);
	assert_non_null(try_create_srq(a, 50, 6));
	assert_refused(try_create_srq(a, 51, 6), EINVAL);
	assert_refused(try_create_srq(a, 50, 7), EINVAL);
}

TEST(read_depth_and_message_size_are_enforced)
{
	introduce(a, b, IBV_QPT_RC);
	advance_to(a, IBV_QPS_RTR);
	a->attributes.max_rd_atomic = 5;
	assert_int_equal(try_modify(a, IBV_QPS_RTS, required_mask(IBV_QPT_RC, IBV_QPS_RTS)),
			 EINVAL);
	a->attributes.max_rd_atomic = 4;
	connect_sides(a, b, IBV_QPT_RC);
	transfer(a, IBV_WR_RDMA_WRITE, 5000);
	prepare(a, IBV_WR_RDMA_WRITE, 5001);
	submit_and_expect(a, IBV_WC_LOC_LEN_ERR);
}

TEST(memlock_counts_the_whole_process_but_not_on_demand_memory)
{
	const size_t size_bytes = 400 << 10;
	void *memory = own_memory(2 * size_bytes);

	assert_refused(ibv_reg_mr(a->pd, memory, (512 << 10) + 1, 0), EINVAL);
	use_memory(a, memory, size_bytes, 0);
	assert_refused(ibv_reg_mr(b->pd, memory, size_bytes, 0), ENOMEM);
	use_memory(b, memory, size_bytes, IBV_ACCESS_ON_DEMAND);
	release(a->mr);
	use_memory(b, memory, size_bytes, 0);
}

TEST(device_memory_runs_out)
{
	struct ibv_alloc_dm_attr size = { .length = 3000 };

	OWN(ibv_alloc_dm(a->context, &size));
	assert_refused(ibv_alloc_dm(b->context, &size), ENOMEM);
}

TEST(groups_and_their_members_run_out)
{
	const struct {
		uint8_t group;
		int error;
	} joins[] = { { 1, 0 }, { 1, 0 }, { 1, 0 }, { 1, ENOMEM }, { 2, 0 }, { 3, ENOMEM } };
	struct ibv_qp *qps[ARRAY_SIZE(joins)];
	union ibv_gid gid = { .raw = { 0xff, 0x0e } };

	for (size_t i = 0; i < ARRAY_SIZE(joins); i++) {
		gid.raw[15] = joins[i].group;
		qps[i] = use_qp(a, IBV_QPT_UD);
		assert_int_equal(ibv_attach_mcast(qps[i], &gid, 0), joins[i].error);
	}
	for (size_t i = 0; i < ARRAY_SIZE(joins); i++) {
		gid.raw[15] = joins[i].group;
		assert_int_equal(ibv_detach_mcast(qps[i], &gid, 0), joins[i].error ? EINVAL : 0);
	}
}
