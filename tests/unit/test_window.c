/* The send window that QPs share on UDP paths. */
#include "harness/peer.h"

#define MTU PEER_MTU_BYTES
#define WINDOW_PACKETS 16

static struct peer *with_small_window(void **state)
{
	struct peer *peer = *state;

	object_dispose(qp_object(peer->qp));
	windows_fit_buffer(&peer->node->windows, WINDOW_PACKETS * window_weight(MTU) * 8 / 3);
	peer_connect(peer, IBV_QPT_RC);
	return peer;
}

/* Each QP gets a destination QPN of its own, by which its packets can be told. */
static struct qp *start_long_write(struct peer *peer, uint32_t destination_qpn)
{
	peer->attributes.dest_qp_num = destination_qpn;
	peer_connect(peer, IBV_QPT_RC);
	peer_post(peer, IBV_WR_RDMA_WRITE, 0, 1000 * MTU);
	peer_run(peer);
	return peer->qp;
}

static void default_window_fits_a_default_socket_buffer_both_ways(void **state)
{
	struct peer *peer = *state;

	start_long_write(peer, 1);
	/* The kernel charges about 2304 bytes for a datagram with 1 KiB of payload. */
	assert_in_range(peer_skip(peer), 32, DEFAULT_SOCKET_BUFFER_BYTES / 2 / 2304);
}

static void full_window_asks_for_an_ack_and_opens_by_what_that_covers(void **state)
{
	struct peer *peer = with_small_window(state);

	start_long_write(peer, 1);
	assert_int_equal(peer_skip(peer), WINDOW_PACKETS);
	assert_true(peer->heard[WINDOW_PACKETS - 1].packet.ack_request);
	peer_acknowledge(peer, 4, SYNDROME_ACK);
	assert_int_equal(peer_skip(peer), 5);
}

static void posts_need_no_wake_up_only_while_the_qp_waits_for_room(void **state)
{
	struct peer *peer = with_small_window(state);
	_Atomic uint32_t *is_backlogged = &peer->qp->sq.header->is_backlogged;

	peer_post(peer, IBV_WR_RDMA_WRITE, 0, (WINDOW_PACKETS + 1) * MTU);
	peer_run(peer);
	assert_true(*is_backlogged);
	peer_acknowledge(peer, 0, SYNDROME_ACK);
	assert_false(*is_backlogged);

	peer_post(peer, IBV_WR_RDMA_WRITE, 0, 1000 * MTU);
	peer_run(peer);
	assert_true(*is_backlogged);
	qp_enter_error(peer->qp);
	assert_false(*is_backlogged);
}

static void completion_ends_a_nap_unless_many_requests_still_wait_for_room(void **state)
{
	struct peer *peer = with_small_window(state);
	struct process *process = peer->qp->context->opener = &peer->node->process;

	for (int i = 0; i < WINDOW_PACKETS + 16; i++)
		peer_post(peer, IBV_WR_RDMA_WRITE, 0, MTU);
	peer_run(peer);
	peer_acknowledge(peer, 0, SYNDROME_ACK);
	assert_int_equal(peer->qp->send_cq->head, 1);
	assert_int_equal(process->news, 0);
	peer_acknowledge(peer, 1, SYNDROME_ACK);
	assert_int_equal(process->news, 1);
}

static void receive_and_failure_end_a_nap_however_many_requests_wait(void **state)
{
	struct peer *peer = with_small_window(state);
	struct process *process = peer->qp->context->opener = &peer->node->process;

	for (int i = 0; i < WINDOW_PACKETS + 32; i++)
		peer_post(peer, IBV_WR_RDMA_WRITE, 0, MTU);
	peer_post_receive(peer, 0, MTU);
	peer_say(peer, BTH_SEND_ONLY, 0, 8);
	assert_int_equal(process->news, 1);
	qp_enter_error(peer->qp);
	peer_run(peer);
	assert_int_equal(process->news, 1 + WINDOW_PACKETS + 32);
}

static _Atomic uint32_t *start_backlog(struct peer *peer)
{
	_Atomic uint32_t *backlogs = &peer->qp->context->doorbell->backlogs;

	for (int i = 0; i < WINDOW_PACKETS + 16; i++)
		peer_post(peer, IBV_WR_RDMA_WRITE, 0, MTU);
	peer_run(peer);
	assert_int_equal(*backlogs, 1);
	return backlogs;
}

static void backlog_ends_when_few_requests_wait(void **state)
{
	struct peer *peer = with_small_window(state);
	_Atomic uint32_t *backlogs = start_backlog(peer);

	peer_acknowledge(peer, 0, SYNDROME_ACK);
	assert_int_equal(*backlogs, 0);
}

static void requests_that_wait_for_a_receive_are_no_backlog(void **state)
{
	struct peer *peer = with_small_window(state);
	_Atomic uint32_t *backlogs = start_backlog(peer);

	peer_acknowledge(peer, 0, SYNDROME_KIND_RNR_NAK);
	assert_int_equal(*backlogs, 0);
}

static void backlog_ends_with_its_qp(void **state)
{
	struct peer *peer = with_small_window(state);
	_Atomic uint32_t *backlogs = start_backlog(peer);

	qp_enter_error(peer->qp);
	peer_run(peer);
	assert_int_equal(*backlogs, 0);

	peer_connect(peer, IBV_QPT_RC);
	start_backlog(peer);
	object_dispose(qp_object(peer->qp));
	assert_int_equal(*backlogs, 0);
}

static void long_read_is_asked_for_in_parts_that_fit(void **state)
{
	struct peer *peer = with_small_window(state);

	peer_post(peer, IBV_WR_RDMA_READ, 0, WINDOW_PACKETS * MTU + 5);
	peer_run(peer);
	assert_int_equal(peer_expect(peer, BTH_READ_REQUEST, 0)->packet.reth.length_bytes,
			 WINDOW_PACKETS * MTU);
	peer_say(peer, BTH_READ_RESPONSE_FIRST, 0, MTU);
	for (uint32_t psn = 1; psn < WINDOW_PACKETS - 1; psn++)
		peer_say(peer, BTH_READ_RESPONSE_MIDDLE, psn, MTU);
	peer_expect_silence(peer);
	peer_say(peer, BTH_READ_RESPONSE_LAST, WINDOW_PACKETS - 1, MTU);

	const struct reth *reth = &peer_expect(peer, BTH_READ_REQUEST, WINDOW_PACKETS)->packet.reth;
	assert_int_equal(reth->address, WINDOW_PACKETS * MTU);
	assert_int_equal(reth->length_bytes, 5);
}

static void busy_qps_share_one_window_evenly(void **state)
{
	struct peer *peer = with_small_window(state);
	struct qp *qps[3];
	uint32_t sent[ARRAY_SIZE(qps)] = { 0 };

	for (uint32_t i = 0; i < ARRAY_SIZE(qps); i++)
		qps[i] = start_long_write(peer, i);
	while (peer->examined < 600) {
		const struct packet *packet = &peer->heard[peer->examined].packet;

		assert_int_equal(peer->heard_count - peer->examined++, WINDOW_PACKETS);
		sent[packet->destination_qpn]++;
		peer->qp = qps[packet->destination_qpn];
		peer_acknowledge(peer, packet->psn, SYNDROME_ACK);
	}
	for (size_t i = 0; i < ARRAY_SIZE(qps); i++)
		assert_in_range(sent[i], 200 - WINDOW_PACKETS, 200 + WINDOW_PACKETS);
}

static void dead_peer_holds_up_the_others_only_once(void **state)
{
	struct peer *peer = with_small_window(state);

	peer->attributes.timeout = 0;
	start_long_write(peer, 1);
	start_long_write(peer, 2);
	assert_int_equal(peer_skip(peer), WINDOW_PACKETS);
	network_run_for(peer->network, 100 * NS_PER_MS);
	assert_int_equal(peer_skip(peer), 1);
	peer_acknowledge(peer, 0, SYNDROME_ACK);
	for (uint32_t round = 1; round < 10; round++) {
		assert_int_equal(peer->heard[peer->examined].packet.destination_qpn, 2);
		assert_int_equal(peer_skip(peer), WINDOW_PACKETS);
		peer_acknowledge(peer, round * WINDOW_PACKETS, SYNDROME_ACK);
	}
}

static void further_dead_peers_take_one_packet_of_the_window_each(void **state)
{
	struct peer *peer = with_small_window(state);
	const uint32_t dead_count = WINDOW_PACKETS / 2;

	peer->attributes.timeout = 0;
	for (uint32_t qpn = 0; qpn <= dead_count + 1; qpn++)
		start_long_write(peer, qpn);
	peer_skip(peer);
	network_run_for(peer->network, 100 * NS_PER_MS);
	for (uint32_t qpn = 1; qpn <= dead_count + 1; qpn++)
		assert_int_equal(peer_expect(peer, BTH_WRITE_FIRST, 0)->packet.destination_qpn,
				 qpn);
	peer_expect_silence(peer);
	peer_acknowledge(peer, 0, SYNDROME_ACK);
	assert_int_equal(peer_skip(peer), WINDOW_PACKETS - dead_count);
}

static void qp_that_fails_or_is_destroyed_gives_its_room_to_the_next(void **state)
{
	struct peer *peer = with_small_window(state);
	struct qp *first = start_long_write(peer, 1);
	struct qp *second = start_long_write(peer, 2);

	start_long_write(peer, 3);
	peer_skip(peer);
	modify_qp(first, IBV_QP_STATE, (struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR });
	peer_run(peer);
	assert_int_equal(peer_expect(peer, BTH_WRITE_FIRST, 0)->packet.destination_qpn, 2);
	peer_skip(peer);
	object_dispose(qp_object(second));
	peer_run(peer);
	assert_int_equal(peer_expect(peer, BTH_WRITE_FIRST, 0)->packet.destination_qpn, 3);
}

static void qp_that_migrates_off_the_link_waits_for_it_no_longer(void **state)
{
	struct peer *peer = with_small_window(state);

	start_long_write(peer, 1);

	struct qp *qp = start_long_write(peer, 2);
	modify_qp(
		qp, IBV_QP_ALT_PATH,
		(struct ibv_qp_attr){ .alt_ah_attr = address_vector(port_primary_address(qp->port)),
				      .alt_port_num = 1,
				      .alt_timeout = 14 });
	peer_run(peer);
	assert_int_equal(qp->requester.high_psn, 0);
	qp_migrate(qp);
	peer_run(peer);
	assert_int_equal(qp->requester.high_psn, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PEER_TEST(default_window_fits_a_default_socket_buffer_both_ways),
		PEER_TEST(full_window_asks_for_an_ack_and_opens_by_what_that_covers),
		PEER_TEST(posts_need_no_wake_up_only_while_the_qp_waits_for_room),
		PEER_TEST(completion_ends_a_nap_unless_many_requests_still_wait_for_room),
		PEER_TEST(receive_and_failure_end_a_nap_however_many_requests_wait),
		PEER_TEST(backlog_ends_when_few_requests_wait),
		PEER_TEST(requests_that_wait_for_a_receive_are_no_backlog),
		PEER_TEST(backlog_ends_with_its_qp),
		PEER_TEST(long_read_is_asked_for_in_parts_that_fit),
		PEER_TEST(busy_qps_share_one_window_evenly),
		PEER_TEST(dead_peer_holds_up_the_others_only_once),
		PEER_TEST(further_dead_peers_take_one_packet_of_the_window_each),
		PEER_TEST(qp_that_fails_or_is_destroyed_gives_its_room_to_the_next),
		PEER_TEST(qp_that_migrates_off_the_link_waits_for_it_no_longer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
