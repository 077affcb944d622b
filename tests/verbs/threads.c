/* The data path: many threads may share it, and it stays out of the kernel. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "fixture/fixture.h"
#include "fixture/seccomp.h"

#define THREADS 4
#define REQUESTS 4000

struct race {
	struct side *side;
	atomic_uint claimed, completed, failures;
	atomic_uchar seen[REQUESTS];
};

/* Threads can't use CMocka's assertions, so they count what goes wrong. */
static void poll_once(struct race *race)
{
	struct ibv_wc completion;

	if (ibv_poll_cq(race->side->cq, 1, &completion) != 1)
		return;
	race->failures += completion.status || race->seen[completion.wr_id % REQUESTS]++;
	race->completed++;
}

static void *post_and_poll(void *argument)
{
	struct race *race = argument;
	struct ibv_send_wr request = race->side->request, *refused;

	while ((request.wr_id = race->claimed++) < REQUESTS) {
		while (ibv_post_send(race->side->qp, &request, &refused) == ENOMEM)
			poll_once(race);
		if (request.wr_id % 100)
			continue;

		struct ibv_mr *mr = ibv_reg_mr(race->side->pd, race, 1, 0);
		race->failures += !mr || ibv_dereg_mr(mr);
	}
	return NULL;
}

TEST(threads_share_a_qp_a_cq_and_a_context)
{
	struct race *race = own_memory(sizeof(*race));
	pthread_t threads[THREADS];

	connect_sides(a, b, IBV_QPT_RC);
	prepare(a, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
	race->side = a;
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_create(&threads[i], NULL, post_and_poll, race));
	for (int i = 0; i < THREADS; i++)
		assert_ok(pthread_join(threads[i], NULL));
	WAIT_UNTIL((poll_once(race), race->completed == REQUESTS));
	assert_int_equal(race->failures, 0);
	assert_int_equal(*(uint64_t *)b->buffer, REQUESTS);
}

/* Any other call kills the child. It leaves by a bare exit, which no sanitizer adds to. */
static void allow_only(int extra_call)
{
	const int calls[] = { SYS_sched_yield, SYS_clock_gettime, SYS_exit_group, extra_call };

	assert_true(seccomp_filter(calls, ARRAY_SIZE(calls), SECCOMP_RET_ALLOW,
				   SECCOMP_RET_KILL_PROCESS));
}

static void exchange_messages(struct side *side, int socket)
{
	allow_only(SYS_sendto);
	for (int i = 0; i < 100; i++) {
		post_receive(side, 8);
		assert_ok(ibv_req_notify_cq(side->cq, 1));
		post(side, IBV_WR_SEND, 8);
		expect(side, IBV_WC_SUCCESS);
		expect(side, IBV_WC_SUCCESS);
	}
	syscall(SYS_exit_group, 0);
}

TEST(posting_and_polling_only_yield_or_wake_the_emulator)
{
	connect_sides(a, a, IBV_QPT_RC);
	deliver(a, a, 0);
	child_expect_success(child_start(exchange_messages, a));
}

static void post_to_a_woken_emulator(struct side *side, int socket)
{
	allow_only(SYS_sched_yield);
	for (int i = 0; i < 10; i++)
		post(side, IBV_WR_RDMA_WRITE, 8);
	syscall(SYS_exit_group, 0);
}

static int resume(void *pid)
{
	return kill(*(pid_t *)pid, SIGCONT);
}

/* Stopping the emulator keeps it from going back to sleep. */
TEST(emulator_that_was_woken_is_not_woken_again)
{
	static pid_t emulator;

	connect_sides(a, b, IBV_QPT_RC);
	emulator = emulator_pid();
	try_own(&emulator, resume);
	assert_ok(kill(emulator, SIGSTOP));
	WAIT_UNTIL(process_is_stopped(emulator));
	post(a, IBV_WR_RDMA_WRITE, 8);
	child_expect_success(child_start(post_to_a_woken_emulator, a));
	release(&emulator);
	for (int i = 0; i < 11; i++)
		expect(a, IBV_WC_SUCCESS);
}
