/* The kinds of memory region, and the domains that hold them. */
#include <sys/mman.h>

#include "fixture/fixture.h"

#define ON_DEMAND (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ON_DEMAND)

TEST(remote_change_needs_local_write)
{
	assert_refused(ibv_reg_mr(a->pd, a->buffer, 8, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_refused(ibv_reg_mr(a->pd, a->buffer, 8, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	OWN(ibv_reg_mr(a->pd, a->buffer, 8, IBV_ACCESS_REMOTE_READ));
}

TEST(key_index_is_reused_late)
{
	uint32_t index = a->mr->rkey >> 8;

	for (int i = 0; i < 300; i++) {
		release(a->mr);
		assert_int_not_equal(use_memory(a, a->buffer, 8, 0)->rkey >> 8, index);
	}
}

TEST(iova_renames_the_addresses)
{
	b->mr = OWN(ibv_reg_mr_iova(b->pd, b->buffer, 1000, 0x5000, ALL_RIGHTS));
	connect_sides(a, b, IBV_QPT_RC);
	prepare(a, IBV_WR_RDMA_WRITE, 100)->wr.rdma.remote_addr = 0x5010;
	submit_and_expect(a, IBV_WC_SUCCESS);
	assert_copied(b->buffer + 0x10, a->buffer, 100);
	prepare(a, IBV_WR_RDMA_WRITE, 100);
	submit_and_expect(a, IBV_WC_REM_ACCESS_ERR);
}

TEST(rereg_changes_the_range_the_pd_and_the_rights)
{
	uint8_t *elsewhere = own_memory(200);
	struct ibv_pd *pd = b->init.pd = OWN(ibv_alloc_pd(b->context));

	use_memory(b, b->buffer, 8, IBV_ACCESS_REMOTE_READ);
	assert_ok(ibv_rereg_mr(b->mr,
			       IBV_REREG_MR_CHANGE_TRANSLATION | IBV_REREG_MR_CHANGE_PD |
				       IBV_REREG_MR_CHANGE_ACCESS,
			       pd, elsewhere, 100,
			       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	assert_int_equal(try_release(pd), EBUSY);
	b->buffer = elsewhere;
	connect_sides(a, b, IBV_QPT_RC);
	transfer(a, IBV_WR_RDMA_WRITE, 100);
	assert_copied(elsewhere, a->buffer, 100);
	prepare(a, IBV_WR_RDMA_READ, 8);
	submit_and_expect(a, IBV_WC_REM_ACCESS_ERR);
}

TEST(on_demand_mr_needs_its_pages_only_when_they_are_used)
{
	use_memory(b, own_pages(BUFFER_BYTES, PROT_NONE), BUFFER_BYTES, ON_DEMAND);
	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(mprotect(b->buffer, BUFFER_BYTES, PROT_READ | PROT_WRITE));
	transfer(a, IBV_WR_RDMA_WRITE, 9000);
	assert_copied(b->buffer, a->buffer, 9000);
}

TEST(implicit_on_demand_mr_covers_every_address)
{
	a->mr = OWN(ibv_reg_mr(a->pd, NULL, SIZE_MAX, ON_DEMAND));
	b->mr = OWN(ibv_reg_mr(b->pd, NULL, SIZE_MAX, ON_DEMAND));
	b->buffer = own_memory(9001);
	connect_sides(a, b, IBV_QPT_RC);
	transfer(a, IBV_WR_RDMA_WRITE, 9000);
	assert_copied(b->buffer, a->buffer, 9000);
}

static int try_prefetch(struct side *side, size_t offset_bytes)
{
	struct ibv_sge range = sge_at(side, offset_bytes, 8);

	return ibv_advise_mr(side->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
			     IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
}

TEST(advice_is_taken_only_within_an_on_demand_mr)
{
	assert_int_not_equal(try_prefetch(a, 0), 0);
	use_memory(a, a->buffer, 100, ON_DEMAND);
	assert_ok(try_prefetch(a, 0));
	assert_int_equal(try_prefetch(a, 96), EFAULT);
}

TEST(device_memory_is_addressed_from_zero)
{
	struct ibv_dm *dm =
		OWN(ibv_alloc_dm(b->context, &(struct ibv_alloc_dm_attr){ .length = 256 }));

	b->mr = OWN(ibv_reg_dm_mr(b->pd, dm, 64, 192, ALL_RIGHTS | IBV_ACCESS_ZERO_BASED));
	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(ibv_memcpy_to_dm(dm, 64, a->buffer, 64));
	a->peer.address = 64;
	transfer(a, IBV_WR_RDMA_WRITE, 64);
	assert_ok(ibv_memcpy_from_dm(b->buffer, dm, 64, 128));
	assert_memory_equal(b->buffer, a->buffer, 64);
	assert_copied(b->buffer + 64, a->buffer, 64);
	assert_int_equal(ibv_memcpy_to_dm(dm, 252, a->buffer, 8), EFAULT);
	assert_int_equal(try_release(dm), EBUSY);
}

TEST(null_mr_swallows_writes_and_reads_as_zeroes)
{
	a->mr = OWN(ibv_alloc_null_mr(a->pd));
	connect_sides(a, b, IBV_QPT_RC);
	assert_int_equal(deliver(b, a, 3000).byte_len, 3000);
	assert_int_equal(a->buffer[0], 1);
	fill_pattern(b->buffer, 3000);
	deliver(a, b, 3000);
	assert_zero(b->buffer, 3000);
}

TEST(parent_domain_shares_its_pds_keys_and_holds_its_thread_domain)
{
	struct ibv_td *td = OWN(ibv_alloc_td(a->context, &(struct ibv_td_init_attr){ 0 }));
	struct ibv_parent_domain_init_attr init = { .pd = a->pd, .td = td };

	a->init.pd = OWN(ibv_alloc_parent_domain(a->context, &init));
	connect_sides(a, b, IBV_QPT_RC);
	deliver(a, b, 100);
	assert_copied(b->buffer, a->buffer, 100);
	assert_int_equal(try_release(td), EBUSY);
	assert_int_equal(try_release(a->init.pd), EBUSY);
}
