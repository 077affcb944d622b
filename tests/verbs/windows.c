/* Memory windows. Each is bound by side b, and used by side a. */
#include "fixture/fixture.h"

#define WINDOW_BYTES 100

static struct ibv_mw_bind_info writable_range(const struct side *side, uint64_t length_bytes)
{
	return (struct ibv_mw_bind_info){ side->mr, (uintptr_t)side->buffer, length_bytes,
					  IBV_ACCESS_REMOTE_WRITE };
}

static void bind_type_1(struct side *b, struct ibv_mw *mw, uint64_t length_bytes)
{
	struct ibv_mw_bind bind = { 1, IBV_SEND_SIGNALED, writable_range(b, length_bytes) };

	assert_ok(ibv_bind_mw(b->qp, mw, &bind));
	assert_int_equal(expect(b, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
}

static void bind_type_2(struct side *b, struct ibv_mw *mw, enum ibv_wc_status status)
{
	prepare_bind(b, mw, WINDOW_BYTES, IBV_ACCESS_REMOTE_WRITE);
	submit_and_expect(b, status);
	mw->rkey = b->request.bind_mw.rkey;
}

/* The MR itself has no remote right. */
static struct ibv_mw *open_window(struct side *a, struct side *b, enum ibv_mw_type type)
{
	use_memory(b, b->buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	connect_sides(a, b, IBV_QPT_RC);

	struct ibv_mw *mw = OWN(ibv_alloc_mw(b->pd, type));
	if (type == IBV_MW_TYPE_1)
		bind_type_1(b, mw, WINDOW_BYTES);
	else
		bind_type_2(b, mw, IBV_WC_SUCCESS);
	a->peer.rkey = mw->rkey;
	transfer(a, IBV_WR_RDMA_WRITE, WINDOW_BYTES);
	assert_copied(b->buffer, a->buffer, WINDOW_BYTES);
	return mw;
}

static void expect_denied(struct side *a, enum ibv_wr_opcode opcode, uint32_t length_bytes)
{
	prepare(a, opcode, length_bytes);
	submit_and_expect(a, IBV_WC_REM_ACCESS_ERR);
}

TEST(window_grants_only_its_range)
{
	open_window(a, b, IBV_MW_TYPE_1);
	expect_denied(a, IBV_WR_RDMA_WRITE, WINDOW_BYTES + 1);
}

TEST(window_grants_only_its_rights)
{
	open_window(a, b, IBV_MW_TYPE_2);
	expect_denied(a, IBV_WR_RDMA_READ, 8);
}

TEST(binding_again_revokes_the_old_key)
{
	bind_type_1(b, open_window(a, b, IBV_MW_TYPE_1), WINDOW_BYTES);
	expect_denied(a, IBV_WR_RDMA_WRITE, 8);
}

TEST(window_holds_its_mr_until_it_is_unbound)
{
	struct ibv_mw *mw = open_window(a, b, IBV_MW_TYPE_1);

	assert_int_equal(try_release(b->mr), EBUSY);
	bind_type_1(b, mw, 0);
	release(b->mr);
}

TEST(only_type_2_is_tied_to_its_qp)
{
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
		struct ibv_mw *mw = open_window(a, b, type);

		a->qp = b->qp = NULL;
		connect_sides(a, b, IBV_QPT_RC);
		prepare(a, IBV_WR_RDMA_WRITE, 8)->wr.rdma.rkey = mw->rkey;
		submit_and_expect(a,
				  type == IBV_MW_TYPE_1 ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	}
}

TEST(local_invalidation_closes_a_window)
{
	uint32_t rkey = open_window(a, b, IBV_MW_TYPE_2)->rkey;

	prepare(b, IBV_WR_LOCAL_INV, 0)->invalidate_rkey = rkey;
	assert_int_equal(submit_and_expect(b, IBV_WC_SUCCESS).opcode, IBV_WC_LOCAL_INV);
	expect_denied(a, IBV_WR_RDMA_WRITE, 8);
}

TEST(remote_invalidation_closes_a_window_and_names_its_key)
{
	uint32_t rkey = open_window(a, b, IBV_MW_TYPE_2)->rkey;

	post_receive(b, 8);
	prepare(a, IBV_WR_SEND_WITH_INV, 8)->invalidate_rkey = rkey;
	submit_and_expect(a, IBV_WC_SUCCESS);

	struct ibv_wc received = expect(b, IBV_WC_SUCCESS);
	assert_int_equal(received.wc_flags, IBV_WC_WITH_INV);
	assert_int_equal(received.invalidated_rkey, rkey);
	expect_denied(a, IBV_WR_RDMA_WRITE, 8);
}

TEST(type_2_cannot_be_bound_twice)
{
	bind_type_2(b, open_window(a, b, IBV_MW_TYPE_2), IBV_WC_MW_BIND_ERR);
}

TEST(binding_needs_the_mrs_consent)
{
	use_memory(b, b->buffer, BUFFER_BYTES, IBV_ACCESS_LOCAL_WRITE);
	connect_sides(a, b, IBV_QPT_RC);
	bind_type_2(b, OWN(ibv_alloc_mw(b->pd, IBV_MW_TYPE_2)), IBV_WC_MW_BIND_ERR);
}
