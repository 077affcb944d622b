/* The ibv_wr_* calls, and extended CQs. */
#include "fixture/fixture.h"
#include "softhca/version.h"

static struct ibv_qp_ex *start_batch(struct side *a, struct side *b, enum ibv_qp_type type,
				     uint64_t operations)
{
	a->init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	a->init.send_ops_flags = operations;
	connect_sides(a, b, type);

	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void set_data(struct ibv_qp_ex *qp, struct side *side, size_t offset_bytes,
		     uint32_t length_bytes)
{
	ibv_wr_set_sge(qp, side->mr->lkey, (uintptr_t)side->buffer + offset_bytes, length_bytes);
}

TEST(batch_runs_in_order)
{
	struct ibv_qp_ex *qp = start_batch(a, b, IBV_QPT_RC,
					   IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
						   IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
						   IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD);
	uint64_t *results = (uint64_t *)a->buffer;

	ibv_wr_rdma_write(qp, a->peer.rkey, a->peer.address);
	ibv_wr_set_inline_data(qp, &(uint64_t){ 10 }, 8);
	ibv_wr_atomic_fetch_add(qp, a->peer.rkey, a->peer.address, 5);
	set_data(qp, a, 0, 8);
	ibv_wr_atomic_cmp_swp(qp, a->peer.rkey, a->peer.address, 15, 99);
	set_data(qp, a, 8, 8);
	ibv_wr_rdma_read(qp, a->peer.rkey, a->peer.address);
	set_data(qp, a, 16, 8);
	assert_ok(ibv_wr_complete(qp));
	for (int i = 0; i < 4; i++)
		expect(a, IBV_WC_SUCCESS);
	assert_memory_equal(results, ((uint64_t[]){ 10, 15, 99 }), 24);
}

TEST(batch_addresses_a_datagram)
{
	struct ibv_qp_ex *qp = start_batch(a, b, IBV_QPT_UD, IBV_QP_EX_WITH_SEND_WITH_IMM);

	post_receive(b, 200);
	ibv_wr_send_imm(qp, htobe32(IMMEDIATE));
	ibv_wr_set_ud_addr(qp, a->ah, a->peer.qpn, QKEY);
	set_data(qp, a, 0, 100);
	assert_ok(ibv_wr_complete(qp));
	assert_int_equal(be32toh(expect(b, IBV_WC_SUCCESS).imm_data), IMMEDIATE);
	assert_copied(b->buffer + GRH_BYTES, a->buffer, 100);
}

TEST(aborted_or_overlong_batch_posts_nothing)
{
	struct ibv_qp_ex *qp = start_batch(a, b, IBV_QPT_RC, IBV_QP_EX_WITH_RDMA_WRITE);

	ibv_wr_rdma_write(qp, 0, 0);
	ibv_wr_abort(qp);
	ibv_wr_start(qp);
	for (int i = 0; i <= QUEUE_DEPTH; i++)
		ibv_wr_rdma_write(qp, 0, 0);
	assert_int_equal(ibv_wr_complete(qp), ENOMEM);
	transfer(a, IBV_WR_RDMA_WRITE, 8);
}

#if SOFTHCA_RDMA_CORE >= 44
TEST(atomic_write_places_an_aligned_word_only)
{
	struct ibv_qp_ex *qp = start_batch(a, b, IBV_QPT_RC, IBV_QP_EX_WITH_ATOMIC_WRITE);

	ibv_wr_atomic_write(qp, a->peer.rkey, a->peer.address, a->buffer);
	ibv_wr_atomic_write(qp, a->peer.rkey, a->peer.address + 4, a->buffer);
	assert_ok(ibv_wr_complete(qp));
	assert_int_equal(expect(a, IBV_WC_SUCCESS).opcode, IBV_WC_ATOMIC_WRITE);
	expect(a, IBV_WC_REM_INV_REQ_ERR);
	assert_copied(b->buffer, a->buffer, 8);
}
#endif

static uint64_t device_clock(const struct side *side)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	assert_ok(ibv_query_rt_values_ex(side->context, &values));
	return values.raw_clock.tv_sec * NS_PER_S + values.raw_clock.tv_nsec;
}

TEST(extended_cq_gives_the_fields_and_a_time_on_the_devices_clock)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 4, .wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP
	};
	struct ibv_cq_ex *cq = OWN(ibv_create_cq_ex(b->context, &init));

	b->init.recv_cq = ibv_cq_ex_to_cq(cq);
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 100);

	uint64_t before = device_clock(b);
	transfer(a, IBV_WR_SEND_WITH_IMM, 100);
	WAIT_UNTIL(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }));

	uint64_t stamp = ibv_wc_read_completion_ts(cq);
	uint64_t found[] = { cq->wr_id,
			     cq->status,
			     ibv_wc_read_opcode(cq),
			     ibv_wc_read_byte_len(cq),
			     be32toh(ibv_wc_read_imm_data(cq)),
			     ibv_next_poll(cq) };
	uint64_t wanted[] = { 1, IBV_WC_SUCCESS, IBV_WC_RECV, 100, IMMEDIATE, ENOENT };
	ibv_end_poll(cq);
	assert_memory_equal(found, wanted, sizeof(wanted));
	assert_in_range(stamp, before, device_clock(b));
}
