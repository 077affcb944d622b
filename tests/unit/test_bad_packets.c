/* Datagrams that are damaged, forged or a stranger's: each is counted once, and writes nothing. */
#include "harness/buffer.h"
#include "harness/peer.h"
#include "hca/mr.h"
#include "hca/mw.h"
#include "observe/counters.h"
#include "transport/transport.h"
#include "wire/icrc.h"

#define MTU PEER_MTU_BYTES
#define REGION_BYTES 4096

static struct counters counters;

static int set_up(void **state)
{
	peer_set_up(state);

	struct world *world = ((struct peer *)*state)->node->world;
	counters = (struct counters){ 0 };
	counters_start(&counters, world);
	return 0;
}

/* Its bytes hold until the next call. */
static struct datagram encode(struct packet packet)
{
	static uint8_t bytes[2 * PACKET_MAX_BYTES];
	struct datagram datagram = { .route = packet.route,
				     .size_bytes = packet_size(&packet),
				     .bytes = memset(bytes, 0, sizeof(bytes)) };

	packet_encode(&packet, bytes);
	icrc_seal(&datagram);
	return datagram;
}

static void receive(struct peer *peer, struct datagram datagram)
{
	fabric_receive(&peer->node->fabric, peer->node->port, &datagram);
	arrival_settle(peer->node->world);
	peer_run(peer);
}

/* Returns the one counter of bad packets that has risen. */
static enum counter drop(struct peer *peer, struct datagram datagram)
{
	uint64_t *values =
		memset(peer->node->port->counters, 0, sizeof(peer->node->port->counters));
	enum counter risen = COUNTER_COUNT;
	uint64_t total = 0;

	receive(peer, datagram);
	for (enum counter counter = COUNTER_FIRST_BAD; counter < COUNTER_COUNT; counter++) {
		total += values[counter];
		risen = values[counter] ? counter : risen;
	}
	assert_int_equal(total, 1);
	assert_int_equal(peer->node->transfers[TO_PROCESS], 0);
	assert_int_equal(qp_state(peer->qp), IBV_QPS_RTS);
	expect_no_completion(peer->node->recv_cq);
	peer_expect_silence(peer);
	return risen;
}

static void truncated_datagram_is_dropped_at_every_length(void **state)
{
	struct peer *peer = *state;
	struct packet packet = peer_packet(peer, BTH_WRITE_ONLY, 0, 64);
	const size_t shortest_bytes = packet_size(&packet) - 64;

	for (size_t size_bytes = 0; size_bytes < packet_size(&packet); size_bytes++) {
		struct datagram datagram = encode(packet);
		bool has_shape = size_bytes >= shortest_bytes && size_bytes % 4 == 0;

		datagram.size_bytes = size_bytes;
		/* The address varies, and 1 in 65,536 endings passes for an ICRC. */
		if (has_shape && icrc_matches_some_id(&datagram))
			datagram.bytes[size_bytes - 1] ^= 1;
		assert_int_equal(drop(peer, datagram),
				 has_shape ? COUNTER_ICRC_ERRORS : COUNTER_MALFORMED);
	}
	receive(peer, encode(packet));
	assert_int_equal(peer->memory[63], PEER_BYTE);
}

static void malformed_datagram_is_dropped_though_its_icrc_is_right(void **state)
{
	struct peer *peer = *state;

	for (int flaw = 0; flaw < 4; flaw++) {
		struct datagram datagram = encode(
			peer_packet(peer, flaw == 3 ? BTH_READ_REQUEST : BTH_WRITE_ONLY, 0, 8));

		if (flaw == 0)
			datagram.bytes[0] = opcode_make(SERVICE_UD, BTH_WRITE_ONLY);
		else if (flaw == 1)
			datagram.bytes[1] |= 1; /* the version */
		else
			datagram.size_bytes += flaw == 2 ? MAX_MTU_BYTES : 4;
		icrc_seal(&datagram);
		assert_int_equal(drop(peer, datagram), COUNTER_MALFORMED);
	}
}

static void stranger_can_neither_request_nor_respond(void **state)
{
	struct peer *peer = *state;

	peer_post_receive(peer, 0, MTU);
	peer_post(peer, IBV_WR_RDMA_READ, 0, 8);
	peer_run(peer);
	peer_skip(peer);
	for (enum bth_operation step = 0; step < BTH_OPERATION_COUNT; step++) {
		struct packet packet = peer_packet(peer, step, 0, 8);

		packet.route.source.s6_addr[15]++;
		if (opcode_is_valid(packet.opcode))
			assert_int_equal(drop(peer, encode(packet)), COUNTER_WRONG_SOURCE);
	}
	expect_no_completion(peer->node->send_cq);
}

static void datagram_for_another_qp_partition_or_qkey_is_dropped(void **state)
{
	static const enum counter expected[] = { COUNTER_NO_QP, COUNTER_RCV_CONSTRAINT_ERRORS,
						 COUNTER_QKEY_VIOLATIONS, COUNTER_REFUSED };
	struct peer *peer = *state;
	struct packet packets[ARRAY_SIZE(expected)];

	peer->node->port->mtu_bytes = MTU;
	peer_connect(peer, IBV_QPT_UD);
	peer_post_receive(peer, 0, 2 * MTU);
	for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
		packets[i] = peer_packet(peer, BTH_SEND_ONLY, 0, 8);
	packets[0].destination_qpn++;
	packets[1].pkey = 0x8001;
	packets[2].deth.qkey++;
	packets[3].payload_bytes = MTU + 4;
	for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
		assert_int_equal(drop(peer, encode(packets[i])), expected[i]);
}

#define FORGERY_COUNT 8

/* A WRITE that its key doesn't cover, in one of the ways in which that can be. */
static struct packet forge_write(struct peer *peer, int forgery)
{
	uint8_t *start = peer->memory + REGION_BYTES;
	struct mr *mr = node_register(peer->node, start, REGION_BYTES);
	struct packet packet = peer_packet(peer, BTH_WRITE_ONLY, 0, 8);
	const struct reth targets[FORGERY_COUNT] = {
		{ (uintptr_t)start - 1, mr->region.rkey, 8 },
		{ (uintptr_t)start + REGION_BYTES - 7, mr->region.rkey, 8 },
		{ UINT64_MAX - 3, mr->region.rkey, 8 },
		{ (uintptr_t)start, mr->region.lkey, 8 },
		{ (uintptr_t)start, mr->region.rkey + 1, 8 },
		{ (uintptr_t)start, mr->region.rkey + BIT(20), 8 },
		{ (uintptr_t)start + REGION_BYTES - 4, mr->region.rkey, 4 }, /* yet it brings 8 */
		{ (uintptr_t)start, mr->region.rkey, 0 },
	};

	packet.reth = targets[forgery];
	return packet;
}

static void forged_uc_write_is_dropped(void **state)
{
	struct peer *peer = *state;

	peer_connect(peer, IBV_QPT_UC);
	for (int forgery = 0; forgery < FORGERY_COUNT; forgery++)
		assert_int_equal(drop(peer, encode(forge_write(peer, forgery))), COUNTER_REFUSED);
}

static void forged_rc_write_fails_its_qp(void **state)
{
	struct peer *peer = *state;

	for (int forgery = 0; forgery < FORGERY_COUNT; forgery++) {
		peer_connect(peer, IBV_QPT_RC);
		receive(peer, encode(forge_write(peer, forgery)));
		assert_int_equal(qp_state(peer->qp), IBV_QPS_ERR);
		assert_int_equal(peer->node->port->counters[COUNTER_RESPONDER_ERRORS], forgery + 1);
	}
	assert_int_equal(peer->node->transfers[TO_PROCESS], 0);
}

static void response_that_nothing_asked_for_is_counted(void **state)
{
	struct peer *peer = *state;

	receive(peer, encode(peer_packet(peer, BTH_READ_RESPONSE_ONLY, 0, 8)));
	assert_int_equal(peer->node->port->counters[COUNTER_STALE_RESPONSES], 1);
	assert_int_equal(peer->node->transfers[TO_PROCESS], 0);
}

/* A forked child's QP and window are in the context that the MR's process has left. */
static void window_closes_when_the_process_of_its_mr_leaves(void **state)
{
	struct peer *peer = *state;
	struct node *node = peer->node;
	struct process child = node->process;
	struct mw *mw;

	node->mr->region.rights |= IBV_ACCESS_MW_BIND;
	node->caller.process = &child;
	peer_connect(peer, IBV_QPT_UC);
	assert_int_equal(mw_create(&node->caller, node->pd, IBV_MW_TYPE_1, &mw), 0);
	assert_int_equal(
		mw_bind(peer->qp->pd, peer->qp->qpn,
			&(struct softhca_bind){ (uintptr_t)peer->memory, 8, mw->region.rkey, 1,
						node->mr->region.lkey, ACCESS_ALL, mw->type }),
		CAUSE_NONE);
	context_retire_process(&node->context, &node->process);

	struct packet packet = peer_packet(peer, BTH_WRITE_ONLY, 0, 8);
	packet.reth.rkey = mw->region.rkey;
	assert_int_equal(drop(peer, encode(packet)), COUNTER_REFUSED);
	object_dispose(&mw->object);
	object_dispose(qp_object(peer->qp));
}

#define COUNTED(test) cmocka_unit_test_setup_teardown(test, set_up, peer_tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		COUNTED(truncated_datagram_is_dropped_at_every_length),
		COUNTED(malformed_datagram_is_dropped_though_its_icrc_is_right),
		COUNTED(stranger_can_neither_request_nor_respond),
		COUNTED(datagram_for_another_qp_partition_or_qkey_is_dropped),
		COUNTED(forged_uc_write_is_dropped),
		COUNTED(forged_rc_write_fails_its_qp),
		COUNTED(response_that_nothing_asked_for_is_counted),
		COUNTED(window_closes_when_the_process_of_its_mr_leaves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
