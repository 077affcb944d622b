/* Random messages on UC and UD QPs, over a link that loses, repeats and reorders packets. */
#include "harness/buffer.h"
#include "harness/network.h"
#include "wire/datagram.h"
#include "wire/psn.h"

#define SEEDS 100
/* Leaves receives over for the messages that arrive twice. */
#define MAX_MESSAGES 40

struct message {
	const uint8_t *data;
	uint32_t size_bytes;
	bool is_write;
	struct buffer target; /* of a WRITE */
	bool damaged;
	uint32_t deliveries;
};

/* Each message has its index as immediate data. */
struct run {
	struct network *network;
	uint64_t *random;
	struct qp *from;
	struct qp *to;
	struct ah *ah;
	struct message messages[MAX_MESSAGES];
	uint32_t posted;
	uint32_t on_the_wire;
	struct buffer receives[QUEUE_CAPACITY];
	uint32_t received;
};

static struct run *begin_run(enum ibv_qp_type type, uint64_t seed)
{
	struct run *run = must_allocate(sizeof(*run));

	run->network = network_create(seed);
	run->random = &run->network->random;

	struct node **nodes = run->network->nodes;
	struct srq *srq = seed % 2 ? make_srq(nodes[1], false) : NULL;
	run->from = make_qp(nodes[0], type, NULL);
	run->to = make_qp(nodes[1], type, srq);

	struct ibv_qp_attr out = attributes_towards(run->to), back = attributes_towards(run->from);
	out.path_mtu = back.path_mtu = IBV_MTU_256 + random_below(run->random, 5);
	out.sq_psn = back.rq_psn = PSN_MASK - random_below(run->random, 100);
	connect_qp(run->from, out);
	connect_qp(run->to, back);
	assert_int_equal(ah_create(&nodes[0]->caller, nodes[0]->pd, &out.ah_attr, &run->ah), 0);
	for (uint32_t i = 0; i < QUEUE_CAPACITY; i++) {
		struct buffer *buffer = &run->receives[i];

		*buffer = buffer_make(nodes[1], BUFFER_MAX_BYTES, QUEUE_MAX_SGE, run->random);
		post_receive(srq ? &srq->queue : &run->to->rq, i, buffer->sges, buffer->sge_count);
	}
	return run;
}

static void post_message(struct run *run)
{
	struct message *message = &run->messages[run->posted];
	struct softhca_send_wqe wqe = { .wr_id = run->posted,
					.opcode = IBV_WR_SEND_WITH_IMM,
					.flags = IBV_SEND_SIGNALED,
					.immediate = run->posted };

	run->posted++;
	message->data = random_data(run->random);
	message->size_bytes = random_size(run->random, run->from->mtu_bytes);
	if (run->from->type == IBV_QPT_UD) {
		message->size_bytes %= run->from->mtu_bytes + 1;
		wqe.datagram.ah_handle = run->ah->object.handle;
		wqe.datagram.qpn = run->to->qpn;
		wqe.datagram.qkey = QUEUE_QKEY;
	} else if (random_chance(run->random, 40)) {
		message->is_write = true;
		message->target =
			buffer_make(node_of(run->to), message->size_bytes, 1, run->random);
		wqe.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
		wqe.remote.address = message->target.sges[0].addr;
		wqe.remote.rkey = node_of(run->to)->mr->region.rkey;
	}

	struct buffer source =
		buffer_make(node_of(run->from), message->size_bytes, QUEUE_MAX_SGE, run->random);
	buffer_write(&source, message->data, message->size_bytes);
	wqe.sge_count = source.sge_count;
	post_send(run->from, &wqe, source.sges);
}

static void check_delivery(struct run *run, const struct softhca_cqe *cqe)
{
	static uint8_t found[BUFFER_MAX_BYTES];
	uint32_t grh_bytes = run->to->type == IBV_QPT_UD ? GRH_BYTES : 0;

	assert_int_equal(cqe->status, IBV_WC_SUCCESS);
	assert_int_equal(cqe->wr_id, run->received++);
	assert_int_equal(cqe->source_qpn, run->from->qpn);
	assert_in_range(cqe->immediate, 0, run->posted - 1);

	struct message *message = &run->messages[cqe->immediate];
	assert_int_equal(cqe->opcode, message->is_write ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	assert_int_equal(cqe->length_bytes, grh_bytes + message->size_bytes);
	buffer_read(message->is_write ? &message->target : &run->receives[cqe->wr_id], found,
		    cqe->length_bytes);
	assert_memory_equal(found + grh_bytes, message->data, message->size_bytes);
	message->deliveries++;
}

/* The sender never learns of a loss. */
static void exchange(struct run *run, uint32_t count)
{
	struct softhca_cqe cqe;

	for (uint32_t i = 0; i < count; i++)
		post_message(run);
	network_run_for(run->network, NS_PER_S);
	for (uint32_t i = run->posted - count; i < run->posted; i++)
		expect_completion(run->from->send_cq, i, IBV_WC_SUCCESS);
	while (poll_cq(run->to->recv_cq, &cqe))
		check_delivery(run, &cqe);
}

static bool lose_some(struct network *network, struct packet *packet)
{
	struct run *run = network->filter_data;
	bool lost = random_chance(run->random, 10);

	run->messages[run->on_the_wire].damaged |= lost;
	run->on_the_wire += !!(opcode_info(packet->opcode)->position & POSITION_LAST);
	return !lost;
}

static void loses_just_the_damaged_messages(enum ibv_qp_type type)
{
	uint32_t damaged = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct run *run = begin_run(type, seed);

		run->network->filter = lose_some;
		run->network->filter_data = run;
		exchange(run, MAX_MESSAGES);
		for (uint32_t i = 0; i < MAX_MESSAGES; i++) {
			assert_int_equal(run->messages[i].deliveries, !run->messages[i].damaged);
			damaged += run->messages[i].damaged;
		}
		network_destroy(run->network);
		free(run);
	}
	assert_in_range(damaged, SEEDS, SEEDS * MAX_MESSAGES / 2);
}

static void delivers_only_whole_messages_and_resumes(enum ibv_qp_type type)
{
	uint64_t overtaken = 0, received = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct run *run = begin_run(type, seed);
		struct network *network = run->network;

		network->drop_percent = network->repeat_percent = network->delay_percent = 8;
		network->max_delay_ns = seed % 3;
		exchange(run, MAX_MESSAGES - 1);
		received += run->received;
		overtaken += network->counts.overtaken;

		network->drop_percent = network->repeat_percent = network->delay_percent = 0;
		exchange(run, 1);
		assert_int_equal(run->messages[MAX_MESSAGES - 1].deliveries, 1);
		network_destroy(network);
		free(run);
	}
	assert_in_range(overtaken, SEEDS, UINT64_MAX);
	assert_in_range(received, SEEDS * MAX_MESSAGES / 2, UINT64_MAX);
}

static void uc_loses_just_the_damaged_messages(void **state)
{
	loses_just_the_damaged_messages(IBV_QPT_UC);
}

static void ud_loses_just_the_damaged_messages(void **state)
{
	loses_just_the_damaged_messages(IBV_QPT_UD);
}

static void uc_delivers_only_whole_messages_and_resumes(void **state)
{
	delivers_only_whole_messages_and_resumes(IBV_QPT_UC);
}

static void ud_delivers_only_whole_messages_and_resumes(void **state)
{
	delivers_only_whole_messages_and_resumes(IBV_QPT_UD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(uc_loses_just_the_damaged_messages),
		cmocka_unit_test(ud_loses_just_the_damaged_messages),
		cmocka_unit_test(uc_delivers_only_whole_messages_and_resumes),
		cmocka_unit_test(ud_delivers_only_whole_messages_and_resumes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
