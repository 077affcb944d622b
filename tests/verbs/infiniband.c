/* What --link infiniband adds: LIDs, service levels and partitions. */
#include "fixture/fixture.h"

enum pkey_index {
	FULL_MEMBER,
	LIMITED_MEMBER,
	OTHER_PARTITION
};

TEST(datagram_names_its_source_lid_and_service_level)
{
	connect_sides(a, b, IBV_QPT_UD);
	a->peer.path.sl = 5;
	aim_at(a, a->peer);

	struct ibv_wc received = deliver(a, b, 8);
	assert_int_equal(received.slid, port_of(a).lid);
	assert_int_not_equal(received.slid, port_of(b).lid);
	assert_int_equal(received.sl, 5);
	assert_int_equal(received.wc_flags, 0);
}

TEST(wrong_lid_gets_no_answer)
{
	give_up_soon(a);
	introduce(a, b, IBV_QPT_RC);
	a->attributes.ah_attr.dlid = port_of(a).lid;
	advance_to(a, IBV_QPS_RTS);
	advance_to(b, IBV_QPS_RTS);
	prepare(a, IBV_WR_RDMA_WRITE, 8);
	submit_and_expect(a, IBV_WC_RETRY_EXC_ERR);
}

static bool can_talk(struct side *a, struct side *b, enum pkey_index from, enum pkey_index to)
{
	uint32_t before = port_of(b).bad_pkey_cntr;
	struct ibv_wc completion;

	a->qp = b->qp = NULL;
	a->attributes.pkey_index = from;
	b->attributes.pkey_index = to;
	connect_sides(a, b, IBV_QPT_UD);
	post_receive(b, 100);
	transfer(a, IBV_WR_SEND, 8);
	WAIT_UNTIL(ibv_poll_cq(b->cq, 1, &completion) || port_of(b).bad_pkey_cntr != before);
	return port_of(b).bad_pkey_cntr == before;
}

TEST(packet_needs_the_same_partition_and_one_full_member)
{
	assert_true(can_talk(a, b, LIMITED_MEMBER, FULL_MEMBER));
	assert_true(can_talk(a, b, FULL_MEMBER, LIMITED_MEMBER));
	assert_true(can_talk(a, b, OTHER_PARTITION, OTHER_PARTITION));
	assert_false(can_talk(a, b, LIMITED_MEMBER, LIMITED_MEMBER));
	assert_false(can_talk(a, b, FULL_MEMBER, OTHER_PARTITION));
	assert_int_equal(ibv_get_pkey_index(a->context, PORT, htobe16(0x8001)), OTHER_PARTITION);
}

TEST(each_port_counts_its_own_traffic)
{
	struct counter sent = counter_watch(a, "counters/port_xmit_packets");
	struct counter words = counter_watch(b, "counters/port_rcv_data");
	struct counter writes = counter_watch(b, "hw_counters/rx_write_requests");
	struct counter writes_back = counter_watch(a, "hw_counters/rx_write_requests");

	connect_sides(a, b, IBV_QPT_RC);
	transfer(a, IBV_WR_RDMA_WRITE, 4096);
	assert_int_equal(counter_rise(&sent), 4);
	assert_in_range(counter_rise(&words) * 4, 4096, 4096 + 4 * 100);
	assert_int_equal(counter_rise(&writes), 1);
	assert_int_equal(counter_rise(&writes_back), 0);
}
