/* Unreliable datagrams, to one QP and to a group. */
#include "fixture/fixture.h"

#define GROUP_LID 0xc001

static const union ibv_gid group = { .raw = { 0xff, 0x12, 0x40, 0x1b, [15] = 7 } };

TEST(payload_starts_at_byte_40)
{
	connect_sides(a, b, IBV_QPT_UD);
	post_receive(b, GRH_BYTES + 4096);
	transfer(a, IBV_WR_SEND_WITH_IMM, 4096);

	struct ibv_wc received = expect(b, IBV_WC_SUCCESS);
	assert_int_equal(received.byte_len, GRH_BYTES + 4096);
	assert_int_equal(received.src_qp, a->qp->qp_num);
	assert_int_equal(received.wc_flags,
			 IBV_WC_WITH_IMM | (a->peer.path.is_global ? IBV_WC_GRH : 0));
	assert_int_equal(be32toh(received.imm_data), IMMEDIATE);
	assert_copied(b->buffer + GRH_BYTES, a->buffer, 4096);
}

/* libibverbs checks the IPv4 header's checksum, and looks up its destination among the GIDs. */
TEST(grh_leads_back_to_the_sender)
{
	connect_sides(a, b, IBV_QPT_UD);
	a->peer.path.is_global = true;
	aim_at(a, a->peer);

	struct ibv_wc received = deliver(a, b, 8);
	assert_int_equal(received.wc_flags, IBV_WC_GRH);
	b->ah = OWN(ibv_create_ah_from_wc(b->pd, &received, (struct ibv_grh *)b->buffer, PORT));
	assert_int_equal(deliver(b, a, 8).src_qp, b->qp->qp_num);
}

TEST(wrong_qkey_is_dropped_and_counted)
{
	uint32_t before = port_of(b).qkey_viol_cntr;

	connect_sides(a, b, IBV_QPT_UD);
	post_receive(b, 100);
	prepare(a, IBV_WR_SEND, 8)->wr.ud.remote_qkey++;
	submit_and_expect(a, IBV_WC_SUCCESS);
	WAIT_UNTIL(port_of(b).qkey_viol_cntr == before + 1);
	expect_no_completion(b);
}

TEST(qkey_with_the_top_bit_means_the_senders_own)
{
	connect_sides(a, b, IBV_QPT_UD);
	post_receive(b, 100);
	prepare(a, IBV_WR_SEND, 8)->wr.ud.remote_qkey = 0x80000000;
	submit(a);
	expect(b, IBV_WC_SUCCESS);
}

TEST(datagram_with_no_receive_is_dropped_and_counted)
{
	struct counter dropped = counter_watch(b, "hw_counters/out_of_buffer");

	connect_sides(a, b, IBV_QPT_UD);
	transfer(a, IBV_WR_SEND, 8);
	WAIT_UNTIL(counter_rise(&dropped) == 1);
	assert_int_equal(deliver(a, b, 9).byte_len, GRH_BYTES + 9);
}

TEST(send_above_the_mtu_is_a_local_length_error)
{
	connect_sides(a, b, IBV_QPT_UD);
	assert_int_equal(try_post(a, IBV_WR_RDMA_WRITE, 8), EINVAL);
	prepare(a, IBV_WR_SEND, 4097);
	submit_and_expect(a, IBV_WC_LOC_LEN_ERR);
}

TEST(receive_with_no_room_for_the_grh_is_a_local_length_error)
{
	connect_sides(a, b, IBV_QPT_UD);
	post_receive(b, GRH_BYTES + 7);
	transfer(a, IBV_WR_SEND, 8);
	expect(b, IBV_WC_LOC_LEN_ERR);
}

static struct side *join(struct side *sender, const struct side *like)
{
	struct side *member = side_twin(like);

	use_cq(member, 4);
	connect_sides(sender, member, IBV_QPT_UD);
	post_receive(member, 100);
	assert_ok(ibv_attach_mcast(member->qp, &group, GROUP_LID));
	return member;
}

TEST(group_delivers_to_its_members_alone)
{
	struct side *members[] = { join(a, b), join(a, b), join(a, a) }, *former = join(a, b);
	struct endpoint to_group = { .path = a->peer.path, .qpn = 0xffffff };

	assert_int_equal(try_release(former->qp), EBUSY);
	assert_ok(ibv_detach_mcast(former->qp, &group, GROUP_LID));
	to_group.path.is_global = true;
	to_group.path.grh.dgid = group;
	to_group.path.dlid = GROUP_LID;
	aim_at(a, to_group);
	transfer(a, IBV_WR_SEND, 8);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		assert_int_equal(expect(members[i], IBV_WC_SUCCESS).wc_flags, IBV_WC_GRH);
		assert_ok(ibv_detach_mcast(members[i]->qp, &group, GROUP_LID));
	}
	expect_no_completion(former);
}

TEST(only_ud_qps_join_and_only_members_leave)
{
	assert_int_equal(ibv_attach_mcast(use_qp(a, IBV_QPT_RC), &group, GROUP_LID), EINVAL);
	assert_int_equal(ibv_detach_mcast(use_qp(a, IBV_QPT_UD), &group, GROUP_LID), EINVAL);
}
