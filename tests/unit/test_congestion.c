/* Congestion control on UDP paths: how a peer's window grows and is cut, and who sends a CNP. */
#include "harness/peer.h"

#define MTU PEER_MTU_BYTES
#define INITIAL_PACKETS (INITIAL_WINDOW / window_weight(MTU))
#define LARGE_BUFFER_BYTES (8 * DEFAULT_SOCKET_BUFFER_BYTES)

/* Where net.core.rmem_max allows eight times the default. */
static struct peer *with_large_buffer(void **state)
{
	struct peer *peer = *state;

	object_dispose(qp_object(peer->qp));
	windows_fit_buffer(&peer->node->windows, LARGE_BUFFER_BYTES);
	peer_connect(peer, IBV_QPT_RC);
	return peer;
}

/* Returns how many packets leave at once. */
static uint32_t start_long_write(struct peer *peer)
{
	peer_post(peer, IBV_WR_RDMA_WRITE, 0, NODE_MEMORY_BYTES);
	peer_run(peer);
	return peer_skip(peer);
}

static uint32_t acknowledge_all(struct peer *peer)
{
	peer_acknowledge(peer, peer->qp->requester.send_psn - 1, SYNDROME_ACK);
	return peer_skip(peer);
}

static void grow_fourfold(struct peer *peer)
{
	start_long_write(peer);
	acknowledge_all(peer);
	assert_int_equal(acknowledge_all(peer), 4 * INITIAL_PACKETS);
}

static struct packet cnp_for(const struct peer *peer)
{
	struct packet cnp = peer_packet(peer, BTH_CNP, 0, 0);

	cnp.opcode = OPCODE_CNP;
	return cnp;
}

static void say_marked(struct peer *peer, enum bth_operation bth_operation, uint32_t psn)
{
	struct packet packet = peer_packet(peer, bth_operation, psn, MTU);

	packet.fecn = true;
	peer_send(peer, packet);
}

static void window_doubles_until_it_fills_its_part_of_the_buffer(void **state)
{
	struct peer *peer = with_large_buffer(state);

	assert_int_equal(start_long_write(peer), INITIAL_PACKETS);
	for (uint32_t times = 2; times <= 32; times *= 2)
		assert_int_equal(acknowledge_all(peer), MIN(times, 8) * INITIAL_PACKETS);
}

static void window_that_is_not_used_does_not_grow(void **state)
{
	struct peer *peer = with_large_buffer(state);

	for (uint32_t i = 0; i < QUEUE_CAPACITY - 1; i++) {
		peer_post(peer, IBV_WR_RDMA_WRITE, 0, 10 * MTU);
		peer_run(peer);
		acknowledge_all(peer);
	}
	assert_int_equal(start_long_write(peer), INITIAL_PACKETS);
}

static void window_starts_small_again_after_a_pause(void **state)
{
	struct peer *peer = with_large_buffer(state);

	peer_post(peer, IBV_WR_RDMA_WRITE, 0, 7 * INITIAL_PACKETS * MTU);
	peer_run(peer);
	while (acknowledge_all(peer))
		;
	network_run_for(peer->network, NS_PER_S);
	assert_int_equal(start_long_write(peer), INITIAL_PACKETS);
}

static void cnps_halve_the_window_once_in_a_round_trip(void **state)
{
	struct peer *peer = with_large_buffer(state);

	grow_fourfold(peer);
	peer_send(peer, cnp_for(peer));
	peer_send(peer, cnp_for(peer));
	assert_int_equal(acknowledge_all(peer), 2 * INITIAL_PACKETS);
	peer_send(peer, cnp_for(peer));
	assert_int_equal(acknowledge_all(peer), INITIAL_PACKETS);
	assert_int_equal(acknowledge_all(peer), INITIAL_PACKETS + INITIAL_PACKETS / 8);
}

static void window_that_was_cut_grows_by_steps_that_suit_the_buffer(void **state)
{
	struct peer *peer = with_large_buffer(state);

	grow_fourfold(peer);
	assert_int_equal(acknowledge_all(peer), 8 * INITIAL_PACKETS);
	peer_send(peer, cnp_for(peer));
	for (uint32_t steps = 16; steps < 20; steps++)
		assert_int_equal(acknowledge_all(peer), steps * 8 * INITIAL_PACKETS / 32);
}

static void cnps_leave_room_for_one_packet(void **state)
{
	struct peer *peer = *state;

	start_long_write(peer);
	for (uint32_t round = 0; round < 20; round++) {
		peer_send(peer, cnp_for(peer));
		assert_in_range(acknowledge_all(peer), 1, MAX(INITIAL_PACKETS / 2 >> round, 1));
	}
}

static void cnp_from_a_stranger_changes_nothing(void **state)
{
	struct peer *peer = *state;
	struct packet cnp = cnp_for(peer);

	start_long_write(peer);
	address_parse("192.0.2.9", &cnp.route.source);
	peer_send(peer, cnp);
	assert_int_equal(peer->node->drops[CAUSE_WRONG_SOURCE], 1);
	assert_int_equal(acknowledge_all(peer), INITIAL_PACKETS);
}

static void losses_halve_the_window_down_to_half_of_the_first(void **state)
{
	static const uint32_t expected[] = { 104, 52, 26, 26 };
	struct peer *peer = with_large_buffer(state);

	grow_fourfold(peer);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		peer_acknowledge(peer, peer->qp->requester.unacked_psn + 1, NAK_SEQUENCE);
		assert_in_range(peer_skip(peer), expected[i], expected[i] + 1);
	}
}

static void rnr_nak_is_no_sign_of_congestion(void **state)
{
	struct peer *peer = *state;

	start_long_write(peer);
	peer_acknowledge(peer, 0, SYNDROME_KIND_RNR_NAK | 1);
	network_run_for(peer->network, NS_PER_MS);
	assert_int_equal(acknowledge_all(peer), 1 + INITIAL_PACKETS);
}

static void round_trips_near_a_timeout_take_the_window_back_to_the_first(void **state)
{
	static const uint32_t expected[] = { 2, 1, 1 };
	struct peer *peer = with_large_buffer(state);

	grow_fourfold(peer);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		network_run_for(peer->network, PEER_TIMEOUT_NS * 3 / 4);
		assert_int_equal(acknowledge_all(peer), expected[i] * INITIAL_PACKETS);
	}
}

static void each_peer_has_a_window_of_its_own(void **state)
{
	struct peer *peer = *state;
	struct in6_addr other;

	start_long_write(peer);
	peer_send(peer, cnp_for(peer));
	address_parse("192.0.2.3", &other);
	peer->attributes.ah_attr = address_vector(&other);
	peer_connect(peer, IBV_QPT_RC);
	assert_int_equal(start_long_write(peer), INITIAL_PACKETS);
}

static void marked_request_is_answered_by_a_cnp_ahead_of_its_ack(void **state)
{
	struct peer *peer = *state;

	say_marked(peer, BTH_WRITE_ONLY, 0);
	assert_int_equal(peer_expect(peer, BTH_CNP, 0)->packet.destination_qpn,
			 peer->attributes.dest_qp_num);
	peer_expect_acknowledge(peer, 0, SYNDROME_ACK);
}

static void marked_ack_is_not_answered_and_cuts_nothing(void **state)
{
	struct peer *peer = *state;

	start_long_write(peer);
	say_marked(peer, BTH_ACKNOWLEDGE, INITIAL_PACKETS - 1);
	assert_int_equal(peer_skip(peer), INITIAL_PACKETS);
}

static void cnps_to_a_peer_are_50_us_apart(void **state)
{
	struct peer *peer = *state;
	uint32_t cnp_count = 0;

	for (uint32_t psn = 0; peer->network->now_ns < NS_PER_MS; psn++)
		say_marked(peer, BTH_WRITE_ONLY, psn);
	for (uint32_t i = 0; i < peer->heard_count; i++)
		cnp_count += peer->heard[i].packet.opcode == OPCODE_CNP;
	assert_int_equal(cnp_count, 20);
}

static void cnp_has_the_layout_of_rocev2(void **state)
{
	static const uint8_t expected[BTH_BYTES + 16] = { 0x81, 0, 0xff, 0xff, 0x40, 1, 2, 3 };
	struct peer *peer = *state;
	uint8_t bytes[PACKET_MAX_BYTES];

	peer->attributes.dest_qp_num = 0x010203;
	peer_connect(peer, IBV_QPT_RC);
	say_marked(peer, BTH_WRITE_ONLY, 0);

	const struct packet *cnp = &peer_expect(peer, BTH_CNP, 0)->packet;
	memset(bytes, 0xee, sizeof(bytes));
	packet_encode(cnp, bytes);
	assert_int_equal(packet_size(cnp), sizeof(expected) + ICRC_BYTES);
	assert_memory_equal(bytes, expected, sizeof(expected));
}

/* Returns how many packets the READ request asked for. */
static uint32_t answer_part(struct peer *peer, uint32_t psn, bool is_marked)
{
	uint32_t count = peer_expect(peer, BTH_READ_REQUEST, psn)->packet.reth.length_bytes / MTU;

	for (uint32_t i = 0; i < count; i++) {
		struct packet packet = peer_packet(peer, BTH_READ_RESPONSE_MIDDLE, psn + i, MTU);

		packet.fecn = is_marked;
		peer_queue(peer, packet);
	}
	peer_run(peer);
	return count;
}

static void parts_of_one_read_grow_and_marked_responses_shrink_them(void **state)
{
	static const struct {
		uint32_t packet_count;
		bool is_marked;
	} parts[] = { { 32, false }, { 64, false }, { 128, true }, { 64, true }, { 32, false } };
	struct peer *peer = with_large_buffer(state);
	uint32_t psn = 0;

	peer_post(peer, IBV_WR_RDMA_READ, 0, NODE_MEMORY_BYTES);
	peer_run(peer);
	for (size_t i = 0; i < ARRAY_SIZE(parts); psn += parts[i++].packet_count)
		assert_int_equal(answer_part(peer, psn, parts[i].is_marked), parts[i].packet_count);
}

static void retry_of_a_read_keeps_to_its_part_though_the_window_is_cut(void **state)
{
	struct peer *peer = *state;

	peer_post(peer, IBV_WR_RDMA_READ, 0, NODE_MEMORY_BYTES);
	peer_run(peer);
	peer_skip(peer);
	peer_say(peer, BTH_READ_RESPONSE_FIRST, 0, MTU);
	peer_say(peer, BTH_READ_RESPONSE_MIDDLE, 2, MTU);
	assert_int_equal(answer_part(peer, 1, false), 31);
	assert_int_equal(answer_part(peer, 32, false), 16);
}

/*
 * The worst case for a receiver: 32 senders share one socket, and in each round all have sent
 * their windows before it reads a packet.
 */
static void crowd_at_one_socket_loses_nothing_and_keeps_it_busy(void **state)
{
	const uint64_t buffer_bytes = 8 << 20, marked_above = WINDOW_FOR_BUFFER(buffer_bytes);
	const uint64_t weight = window_weight(MTU);
	struct congestion senders[32], *end = senders + ARRAY_SIZE(senders);

	for (struct congestion *sender = senders; sender < end; sender++)
		congestion_init(sender, marked_above);
	for (uint64_t round = 0, now_ns = 0; round < 200; round++, now_ns += NS_PER_MS) {
		uint64_t queued = 0;

		for (struct congestion *sender = senders; sender < end; sender++) {
			while (sender->in_flight + weight <= congestion_window(sender, now_ns))
				congestion_note_sent(sender, weight, now_ns);
			queued += sender->in_flight;
		}
		assert_in_range(queued, marked_above / 2, buffer_bytes);
		for (uint64_t i = 0; i < ARRAY_SIZE(senders); i++) {
			struct congestion *sender = &senders[(round * 7 + i) % ARRAY_SIZE(senders)];

			if (queued > marked_above)
				congestion_note_sign(sender, CONGESTION_NOTIFIED);
			queued -= sender->in_flight;
			congestion_note_acknowledged(sender, sender->in_flight, now_ns);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PEER_TEST(window_doubles_until_it_fills_its_part_of_the_buffer),
		PEER_TEST(window_that_is_not_used_does_not_grow),
		PEER_TEST(window_starts_small_again_after_a_pause),
		PEER_TEST(cnps_halve_the_window_once_in_a_round_trip),
		PEER_TEST(window_that_was_cut_grows_by_steps_that_suit_the_buffer),
		PEER_TEST(cnps_leave_room_for_one_packet),
		PEER_TEST(cnp_from_a_stranger_changes_nothing),
		PEER_TEST(losses_halve_the_window_down_to_half_of_the_first),
		PEER_TEST(rnr_nak_is_no_sign_of_congestion),
		PEER_TEST(round_trips_near_a_timeout_take_the_window_back_to_the_first),
		PEER_TEST(each_peer_has_a_window_of_its_own),
		PEER_TEST(marked_request_is_answered_by_a_cnp_ahead_of_its_ack),
		PEER_TEST(marked_ack_is_not_answered_and_cuts_nothing),
		PEER_TEST(cnps_to_a_peer_are_50_us_apart),
		PEER_TEST(cnp_has_the_layout_of_rocev2),
		PEER_TEST(parts_of_one_read_grow_and_marked_responses_shrink_them),
		PEER_TEST(retry_of_a_read_keeps_to_its_part_though_the_window_is_cut),
		cmocka_unit_test(crowd_at_one_socket_loses_nothing_and_keeps_it_busy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
