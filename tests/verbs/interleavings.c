/* Things that one thread does, which must not harm what another is doing. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "fixture/fixture.h"
#include "softhca/util.h"

static atomic_bool is_done;

static void *reset_often(void *side)
{
	for (int i = 0; i < 200; i++) {
		move_to(side, IBV_QPS_RESET);
		move_to(side, IBV_QPS_ERR);
	}
	is_done = true;
	return NULL;
}

TEST(posting_during_an_extended_poll_does_not_deadlock_with_a_reset)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 1024 };
	struct ibv_cq_ex *cq = OWN(ibv_create_cq_ex(a->context, &init));
	pthread_t thread;

	a->init.recv_cq = ibv_cq_ex_to_cq(cq);
	use_qp(a, IBV_QPT_RC);
	is_done = false;
	assert_int_equal(pthread_create(&thread, NULL, reset_often, a), 0);
	while (!is_done) {
		bool is_polling = !ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 });

		sched_yield();
		try_post_receive(a, 8);
		if (is_polling)
			ibv_end_poll(cq);
	}
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(state_of(a), IBV_QPS_ERR);
}

static pthread_t main_thread;

static void *work_on_alone(void *sides)
{
	struct side **pair = sides;

	pthread_join(main_thread, NULL);
	use_memory(pair[0], pair[0]->buffer, 100, IBV_ACCESS_LOCAL_WRITE);
	transfer(pair[0], IBV_WR_RDMA_WRITE, 100);
	_exit(memcmp(pair[0]->buffer, pair[1]->buffer, 100) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void end_main_thread(struct side *unused, int socket)
{
	static struct side *pair[2];
	pthread_t thread;

	pair[0] = side_open(FIRST_DEVICE);
	pair[1] = side_open(FIRST_DEVICE);
	connect_sides(pair[0], pair[1], IBV_QPT_RC);
	memset(pair[0]->buffer, 7, 100);
	main_thread = pthread_self();
	assert_ok(pthread_create(&thread, NULL, work_on_alone, pair));
	pthread_exit(NULL);
}

TEST(memory_stays_reachable_after_the_main_thread_has_ended)
{
	child_expect_success(child_start(end_main_thread, NULL));
}

TEST(a_command_does_not_wait_for_gigabytes_that_were_posted_before_it)
{
	struct ibv_mr *null = OWN(ibv_alloc_null_mr(a->pd));
	struct ibv_mr *sink = OWN(ibv_alloc_null_mr(b->pd));
	struct ibv_sge nowhere = { 0, 1U << 31, sink->lkey };

	connect_sides(a, b, IBV_QPT_RC);
	for (int i = 0; i < 8; i++) {
		assert_int_equal(try_receive_into(b, &nowhere, 1), 0);
		*prepare(a, IBV_WR_SEND, 1)->sg_list = (struct ibv_sge){ 0, 1U << 31, null->lkey };
		submit(a);
	}
	move_to(a, IBV_QPS_ERR);

	struct ibv_wc completions[8];
	assert_int_equal(ibv_poll_cq(a->cq, 8, completions), 8);
	assert_int_equal(completions[7].status, IBV_WC_WR_FLUSH_ERR);
}

static void *count_gaps(void *channel)
{
	struct pollfd events = { ((struct ibv_comp_channel *)channel)->fd, POLLIN, 0 };
	uintptr_t gaps = 0;

	while (!is_done) {
		gaps += !poll(&events, 1, 0);
		sched_yield();
	}
	return (void *)gaps;
}

static void raise_event_on_new_cq(struct side *side)
{
	use_cq(side, 1);
	use_qp(side, IBV_QPT_RC);
	move_to(side, IBV_QPS_ERR);
	assert_int_equal(ibv_req_notify_cq(side->cq, 0), 0);
	post_receive(side, 8);
	catch_up(side);
}

TEST(destroying_a_cq_whose_events_were_read_never_hides_anothers_event)
{
	struct ibv_cq *spent[100];
	pthread_t thread;
	void *unused, *gaps;

	for (size_t i = 0; i < ARRAY_SIZE(spent); i++) {
		raise_event_on_new_cq(a);
		assert_int_equal(ibv_get_cq_event(a->channel, &spent[i], &unused), 0);
		ibv_ack_cq_events(spent[i], 1);
		release(a->qp);
	}
	raise_event_on_new_cq(a);

	is_done = false;
	assert_int_equal(pthread_create(&thread, NULL, count_gaps, a->channel), 0);
	for (size_t i = 0; i < ARRAY_SIZE(spent); i++)
		release(spent[i]);
	is_done = true;
	assert_int_equal(pthread_join(thread, &gaps), 0);
	assert_null(gaps);
}
