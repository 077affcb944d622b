/* What each operation does on a reliable connection. */
#include <stdatomic.h>

#include "fixture/fixture.h"

TEST(send_completes_at_both_ends)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 200);
	assert_int_equal(transfer(a, IBV_WR_SEND, 100).opcode, IBV_WC_SEND);

	struct ibv_wc received = expect(b, IBV_WC_SUCCESS);
	assert_int_equal(received.opcode, IBV_WC_RECV);
	assert_int_equal(received.wr_id, 1);
	assert_int_equal(received.qp_num, b->qp->qp_num);
	assert_int_equal(received.byte_len, 100);
	assert_int_equal(received.wc_flags, 0);
	assert_copied(b->buffer, a->buffer, 100);
}

TEST(send_carries_immediate_data)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 5000);
	transfer(a, IBV_WR_SEND_WITH_IMM, 5000);

	struct ibv_wc received = expect(b, IBV_WC_SUCCESS);
	assert_int_equal(received.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(received.imm_data), IMMEDIATE);
	assert_copied(b->buffer, a->buffer, 5000);
}

TEST(empty_send_fits_a_receive_with_no_sge)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 0);
	transfer(a, IBV_WR_SEND, 0);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).byte_len, 0);
}

TEST(write_takes_no_receive)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 5000);
	assert_int_equal(transfer(a, IBV_WR_RDMA_WRITE, 5000).opcode, IBV_WC_RDMA_WRITE);
	assert_copied(b->buffer, a->buffer, 5000);
	expect_no_completion(b);
}

TEST(write_with_immediate_data_takes_a_receive_but_not_its_buffer)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 10);
	prepare(a, IBV_WR_RDMA_WRITE_WITH_IMM, 5000)->wr.rdma.remote_addr += 100;
	assert_int_equal(submit_and_expect(a, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_WRITE);

	struct ibv_wc received = expect(b, IBV_WC_SUCCESS);
	assert_int_equal(received.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	assert_int_equal(received.wc_flags, IBV_WC_WITH_IMM);
	assert_int_equal(be32toh(received.imm_data), IMMEDIATE);
	assert_int_equal(received.byte_len, 5000);
	assert_zero(b->buffer, 100);
	assert_copied(b->buffer + 100, a->buffer, 5000);
}

TEST(read_fetches_remote_bytes)
{
	connect_sides(a, b, IBV_QPT_RC);

	struct ibv_wc completion = transfer(b, IBV_WR_RDMA_READ, BUFFER_BYTES - 1);
	assert_int_equal(completion.opcode, IBV_WC_RDMA_READ);
	assert_int_equal(completion.byte_len, BUFFER_BYTES - 1);
	assert_copied(b->buffer, a->buffer, BUFFER_BYTES - 1);
}

TEST(fetch_and_add_returns_the_old_value_and_wraps)
{
	uint64_t *result = (uint64_t *)a->buffer, *target = (uint64_t *)b->buffer;

	connect_sides(a, b, IBV_QPT_RC);
	*target = UINT64_MAX - 1;
	prepare(a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8)->wr.atomic.compare_add = 5;

	struct ibv_wc completion = submit_and_expect(a, IBV_WC_SUCCESS);
	assert_int_equal(completion.opcode, IBV_WC_FETCH_ADD);
	assert_int_equal(completion.byte_len, 8);
	assert_int_equal(*result, UINT64_MAX - 1);
	assert_int_equal(*target, 3);
}

TEST(compare_and_swap_swaps_only_on_a_match)
{
	uint64_t *result = (uint64_t *)a->buffer, *target = (uint64_t *)b->buffer;

	connect_sides(a, b, IBV_QPT_RC);
	*target = 7;
	assert_int_equal(transfer(a, IBV_WR_ATOMIC_CMP_AND_SWP, 8).opcode, IBV_WC_COMP_SWAP);
	assert_int_equal(*result, 7);
	assert_int_equal(*target, 7);

	prepare(a, IBV_WR_ATOMIC_CMP_AND_SWP, 8)->wr.atomic.compare_add = 7;
	submit_and_expect(a, IBV_WC_SUCCESS);
	assert_int_equal(*result, 7);
	assert_int_equal(*target, 1);
}

static void carry_each_way(struct side *a, struct side *b, uint32_t length_bytes)
{
	memset(b->buffer, 0, length_bytes + 1);
	assert_int_equal(deliver(a, b, length_bytes).byte_len, length_bytes);
	assert_copied(b->buffer, a->buffer, length_bytes);

	memset(b->buffer, 0, length_bytes);
	transfer(a, IBV_WR_RDMA_WRITE, length_bytes);
	assert_copied(b->buffer, a->buffer, length_bytes);

	memset(b->buffer, 0, length_bytes);
	transfer(b, IBV_WR_RDMA_READ, length_bytes);
	assert_copied(b->buffer, a->buffer, length_bytes);
}

TEST(every_mtu_carries_lengths_around_its_multiples)
{
	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++) {
		uint32_t mtu_bytes = 128U << mtu;

		a->qp = b->qp = NULL;
		a->attributes.path_mtu = b->attributes.path_mtu = mtu;
		connect_sides(a, b, IBV_QPT_RC);
		for (uint32_t packets = 1; packets <= 3; packets++)
			for (uint32_t extra = 0; extra <= 2; extra++)
				carry_each_way(a, b, packets * mtu_bytes - 1 + extra);
	}
}

TEST(psns_wrap_at_24_bits)
{
	a->attributes.sq_psn = b->attributes.sq_psn = 0xfffffd;
	connect_sides(a, b, IBV_QPT_RC);
	carry_each_way(a, b, 10 * 1024);
	assert_int_equal(query_qp(a).sq_psn, 17);
	assert_int_equal(query_qp(a).rq_psn, 7);
}

TEST(send_gathers_and_receive_scatters)
{
	struct ibv_sge from[] = { sge_at(a, 9000, 1), sge_at(a, 0, 1500), sge_at(a, 5000, 1499) };
	struct ibv_sge to[] = { sge_at(b, 7000, 1501), sge_at(b, 0, 2000) };

	connect_sides(a, b, IBV_QPT_RC);
	assert_ok(try_receive_into(b, to, ARRAY_SIZE(to)));
	prepare(a, IBV_WR_SEND, 0)->sg_list = from;
	a->request.num_sge = ARRAY_SIZE(from);
	submit(a);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).byte_len, 3000);
	assert_int_equal(b->buffer[7000], a->buffer[9000]);
	assert_copied(b->buffer + 7001, a->buffer, 1500);
	assert_copied(b->buffer, a->buffer + 5000, 1499);
}

TEST(read_scatters)
{
	struct ibv_sge to[] = { sge_at(b, 7000, 1025), sge_at(b, 0, 2000) };

	connect_sides(a, b, IBV_QPT_RC);
	prepare(b, IBV_WR_RDMA_READ, 0)->sg_list = to;
	b->request.num_sge = ARRAY_SIZE(to);
	submit_and_expect(b, IBV_WC_SUCCESS);
	assert_copied(b->buffer + 7000, a->buffer, 1025);
	assert_copied(b->buffer, a->buffer + 1025, 2000);
}

TEST(empty_read_and_write_check_no_key)
{
	connect_sides(a, b, IBV_QPT_RC);
	a->peer.rkey = 0;
	a->peer.address = 0;
	transfer(a, IBV_WR_RDMA_WRITE, 0);
	transfer(a, IBV_WR_RDMA_READ, 0);
}

TEST(fenced_write_carries_what_an_earlier_read_fetched)
{
	const uint32_t half_bytes = BUFFER_BYTES / 2;

	connect_sides(a, b, IBV_QPT_RC);
	move_to(b, IBV_QPS_SQD);
	post(b, IBV_WR_RDMA_READ, half_bytes);
	prepare(b, IBV_WR_RDMA_WRITE, half_bytes)->send_flags |= IBV_SEND_FENCE;
	b->request.wr.rdma.remote_addr += half_bytes;
	submit(b);
	move_to(b, IBV_QPS_RTS);
	expect(b, IBV_WC_SUCCESS);
	expect(b, IBV_WC_SUCCESS);
	assert_memory_equal(a->buffer + half_bytes, a->buffer, half_bytes);
}

TEST(read_sees_the_write_before_it)
{
	connect_sides(a, b, IBV_QPT_RC);
	post(a, IBV_WR_RDMA_WRITE, 50000);
	prepare(a, IBV_WR_RDMA_READ, 50000)->sg_list->addr += 60000;
	submit(a);
	expect(a, IBV_WC_SUCCESS);
	expect(a, IBV_WC_SUCCESS);
	assert_memory_equal(a->buffer + 60000, a->buffer, 50000);
}

TEST(mixed_requests_complete_in_order_beyond_the_read_depth)
{
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
					       IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE };

	connect_sides(a, b, IBV_QPT_RC);
	for (int i = 0; i < QUEUE_DEPTH; i++)
		post(a, opcodes[i % 4], i % 4 == 1 ? 8 : 3000);
	for (int id = 1; id <= QUEUE_DEPTH; id++)
		assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, id);
}

TEST(write_lands_with_no_verbs_call_and_its_last_byte_last)
{
	const _Atomic uint8_t *last = (_Atomic uint8_t *)&b->buffer[BUFFER_BYTES - 1];

	connect_sides(a, b, IBV_QPT_RC);
	for (int round = 1; round <= 50; round++) {
		memset(a->buffer, round, BUFFER_BYTES);
		post(a, IBV_WR_RDMA_WRITE, BUFFER_BYTES);
		WAIT_UNTIL(atomic_load(last) == round);
		/* Backwards, to look first where a copy would still be busy. */
		for (size_t i = BUFFER_BYTES; i; i -= 64)
			assert_int_equal(b->buffer[i - 64], round);
		expect(a, IBV_WC_SUCCESS);
	}
}

TEST(qp_can_be_connected_to_itself)
{
	connect_sides(a, a, IBV_QPT_RC);
	prepare(a, IBV_WR_RDMA_WRITE, 3000)->wr.rdma.remote_addr += 4000;
	submit_and_expect(a, IBV_WC_SUCCESS);
	assert_memory_equal(a->buffer + 4000, a->buffer, 3000);
}

TEST(gid_indexes_0_to_3_all_work)
{
	for (uint8_t index = 0; index <= 3; index++) {
		struct ibv_ah_attr *path = &a->attributes.ah_attr;

		a->qp = b->qp = NULL;
		introduce(a, b, IBV_QPT_RC);
		path->is_global = true;
		path->grh.sgid_index = index;
		assert_ok(ibv_query_gid(b->context, PORT, index, &path->grh.dgid));
		advance_to(a, IBV_QPS_RTS);
		advance_to(b, IBV_QPS_RTS);
		assert_int_equal(deliver(a, b, 10).wc_flags, 0);
	}
}
