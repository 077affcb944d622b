/* What a program sees when its emulator is killed. A new one serves the next test. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "fixture/fixture.h"

#define WAITERS 3
#define STREAMS 4
#define ROUNDS 5

static int revive(void *unused)
{
	emulator_serve(NULL);
	return 0;
}

/* So the test's older objects are destroyed while another emulator has this one's place. */
static void end_emulator(int signal)
{
	emulator_end(signal);
	try_own(own_memory(1), revive);
}

static void expect_fatal(const struct side *side)
{
	struct ibv_async_event event;

	assert_ok(ibv_get_async_event(side->context, &event));
	assert_int_equal(event.event_type, IBV_EVENT_DEVICE_FATAL);
	ibv_ack_async_event(&event);
}

static void expect_drained(const struct side *side)
{
	struct ibv_wc completion;

	assert_int_equal(ibv_poll_cq(side->cq, 1, &completion), 0);
}

static int get_async_event(struct side *side)
{
	struct ibv_async_event event;

	return ibv_get_async_event(side->context, &event) ? -1 : (int)event.event_type;
}

static int get_cq_event(struct side *side)
{
	struct ibv_cq *cq;
	void *cq_context;

	return ibv_get_cq_event(side->channel, &cq, &cq_context) ? -1 : cq != side->cq;
}

static int alloc_pd(struct side *side)
{
	return ibv_alloc_pd(side->context) ? 0 : errno;
}

TEST(every_context_gets_device_fatal_and_then_eio)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct call *waiter = call_begin_to_wait(get_async_event, a);

	assert_ok(ibv_attach_mcast(use_qp(a, IBV_QPT_UD), &group, 0));
	end_emulator(SIGKILL);

	uint64_t killed_ns = now_ns();
	assert_int_equal(call_finish(waiter), IBV_EVENT_DEVICE_FATAL);
	print_message("the event came after %.0f ms\n", (double)(now_ns() - killed_ns) / NS_PER_MS);
	expect_fatal(b);
	assert_refused(ibv_alloc_pd(a->context), EIO);
	assert_int_equal(try_modify(a, IBV_QPS_ERR, 0), EIO);
	assert_int_equal(ibv_resize_cq(a->cq, 1), EIO);
	assert_ok(ibv_detach_mcast(a->qp, &group, 0));
}

static void flush_after(int signal, struct side *a, struct side *b)
{
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 8);
	post(a, IBV_WR_SEND, 8);
	catch_up(a);
	post(a, IBV_WR_SEND, 8);
	prepare(a, IBV_WR_RDMA_WRITE, 8)->send_flags = 0;
	submit(a);
	catch_up(a);
	end_emulator(signal);
	expect_fatal(a);

	assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, 1);
	assert_int_equal(expect(a, IBV_WC_WR_FLUSH_ERR).qp_num, a->qp->qp_num);
	expect_flushed(a, 3, 3);
	expect_drained(a);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).wr_id, 1);
	expect_drained(b);
}

TEST(outstanding_work_is_flushed_after_the_completions_that_were_written)
{
	flush_after(SIGKILL, a, b);
}

TEST(an_emulator_that_is_told_to_end_leaves_the_same)
{
	flush_after(SIGTERM, a, b);
}

TEST(a_receive_that_was_half_filled_is_flushed_too)
{
	const size_t size_bytes = 8 << 20;

	use_memory(a, own_pages(size_bytes, PROT_READ | PROT_WRITE), size_bytes, ALL_RIGHTS);
	use_memory(b, own_pages(size_bytes, PROT_READ | PROT_WRITE), size_bytes, ALL_RIGHTS);
	a->buffer[0] = 1;
	assert_ok(mprotect(a->buffer + size_bytes / 2, size_bytes / 2, PROT_NONE));
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, size_bytes);
	post_receive(b, size_bytes);
	prepare(a, IBV_WR_SEND, size_bytes);
	submit_and_expect(a, IBV_WC_LOC_PROT_ERR);
	assert_int_equal(b->buffer[0], 1);
	end_emulator(SIGTERM);
	expect_flushed(b, 1, 2);
	expect_drained(b);
}

TEST(work_that_is_posted_later_is_flushed_and_wakes_the_channel)
{
	connect_sides(a, b, IBV_QPT_UD);
	end_emulator(SIGKILL);
	expect_fatal(a);
	/* By now a wait would fail. */
	wait_readable(a->channel->fd);
	for (uint64_t id = 1; id <= UINT64_C(2) * QUEUE_DEPTH; id++) {
		assert_ok(ibv_req_notify_cq(a->cq, 1));
		post(a, IBV_WR_SEND, 8);
		expect_wake_up(a);
		expect_flushed(a, id, id);
		assert_ok(ibv_req_notify_cq(a->cq, 0));
		post_receive(a, 8);
		expect_wake_up(a);
		expect_flushed(a, id, id);
	}
	expect_drained(a);
}

TEST(each_queue_is_flushed_to_its_own_cq_however_small_that_is)
{
	struct side *receiver = side_twin(a);

	a->init.recv_cq = use_cq(receiver, 1);
	connect_sides(a, b, IBV_QPT_RC);
	for (int i = 0; i < QUEUE_DEPTH; i++)
		post_receive(a, 8);
	post(a, IBV_WR_SEND, 8);
	end_emulator(SIGKILL);
	expect_flushed(a, 1, 1);
	expect_drained(a);
	expect_flushed(receiver, 1, QUEUE_DEPTH);
	expect_drained(receiver);
}

TEST(a_thread_that_waits_for_a_completion_event_gets_one_for_the_flush)
{
	int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	connect_sides(a, b, IBV_QPT_RC);
	post_receive(a, 8);
	post_receive(b, 8);
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	assert_ok(ibv_req_notify_cq(b->cq, 0));
	assert_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, b->channel->fd, &event));

	struct call *waiter = call_begin_to_wait(get_cq_event, a);
	end_emulator(SIGKILL);
	assert_ok(call_finish(waiter));
	expect_flushed(a, 1, 1);
	assert_int_equal(epoll_wait(epoll, &event, 1, PATIENCE_MS), 1);
	expect_wake_up(b);
	close(epoll);
}

TEST(waits_that_nothing_could_end_fail)
{
	struct call *for_completion[WAITERS], *for_async[WAITERS];
	int events = 0;

	assert_ok(ibv_req_notify_cq(a->cq, 0));
	for (int i = 0; i < WAITERS; i++) {
		for_completion[i] = call_begin_to_wait(get_cq_event, a);
		for_async[i] = call_begin_to_wait(get_async_event, a);
	}
	end_emulator(SIGKILL);
	for (int i = 0; i < WAITERS; i++) {
		assert_int_equal(call_finish(for_completion[i]), -1);
		events += call_finish(for_async[i]) != -1;
	}
	assert_int_equal(events, 1);
}

TEST(an_srq_is_not_flushed_so_polling_for_its_receives_fails_in_the_end)
{
	struct ibv_wc completion;
	int count;

	use_srq(a, 4);
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(a, 8);
	end_emulator(SIGKILL);
	expect_fatal(a);
	expect_drained(a);
	WAIT_UNTIL((count = ibv_poll_cq(a->cq, 1, &completion)));
	assert_int_equal(count, -EIO);
	post(a, IBV_WR_SEND, 8);
	expect_flushed(a, 1, 1);
	expect_drained(a);
}

TEST(an_extended_cq_gives_the_flush_and_then_eio)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 4, .wc_flags = IBV_WC_EX_WITH_QP_NUM };
	struct ibv_cq_ex *cq = OWN(ibv_create_cq_ex(a->context, &init));
	struct ibv_poll_cq_attr plain = { 0 };
	int error;

	a->init.send_cq = a->init.recv_cq = ibv_cq_ex_to_cq(cq);
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(a, 8);
	end_emulator(SIGKILL);
	WAIT_UNTIL(!ibv_start_poll(cq, &plain));
	assert_int_equal(cq->status, IBV_WC_WR_FLUSH_ERR);
	assert_int_equal(ibv_wc_read_qp_num(cq), a->qp->qp_num);
	post_receive(a, 8);
	assert_ok(ibv_next_poll(cq));
	assert_int_equal(cq->wr_id, 2);
	assert_int_equal(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	WAIT_UNTIL((error = ibv_start_poll(cq, &plain)) != ENOENT);
	assert_int_equal(error, EIO);
}

TEST(verbs_in_mid_command_return_eio)
{
	process_stop(emulator_pid());

	struct call *sent = call_begin_to_wait(alloc_pd, a),
		    *queued = call_begin_to_wait(alloc_pd, b);
	end_emulator(SIGKILL);
	assert_int_equal(call_finish(sent), EIO);
	assert_int_equal(call_finish(queued), EIO);
}

/* Each QP with an SRQ raises an event as it goes to ERR. */
static void raise_async_events(struct side *side, int count)
{
	use_srq(side, 1);
	use_qp(side, IBV_QPT_RC);
	for (int i = 0; i < count; i++) {
		move_to(side, IBV_QPS_RESET);
		advance_to(side, IBV_QPS_INIT);
		move_to(side, IBV_QPS_ERR);
	}
}

TEST(a_full_async_fd_holds_nothing_up_and_device_fatal_comes_last)
{
	int room_bytes = fcntl(a->context->async_fd, F_SETPIPE_SZ, 1);
	struct side *busy = side_twin(a);
	int type;

	raise_async_events(busy, room_bytes / (int)sizeof(uint64_t));
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(a, 8);
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	end_emulator(SIGKILL);
	expect_wake_up(a);
	expect_flushed(a, 1, 1);
	while ((type = get_async_event(a)) == IBV_EVENT_QP_LAST_WQE_REACHED)
		;
	assert_int_equal(type, IBV_EVENT_DEVICE_FATAL);
}

TEST(destroying_withdraws_unread_events_and_waits_for_no_acknowledgement)
{
	struct side *doomed = side_twin(a);
	struct ibv_async_event held;

	use_cq(doomed, 1);
	raise_async_events(doomed, 2);
	assert_ok(ibv_get_async_event(a->context, &held));
	assert_ok(ibv_req_notify_cq(doomed->cq, 0));
	post(doomed, IBV_WR_SEND, 8);
	wait_readable(a->channel->fd);
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(a, 8);
	assert_ok(ibv_req_notify_cq(a->cq, 0));
	emulator_end(SIGKILL);

	release(doomed->qp);
	release(doomed->cq);
	ibv_ack_async_event(&held);
	expect_fatal(a);
	expect_wake_up(a);
	assert_ok(release_since(0));
	emulator_serve(NULL);
}

TEST(the_device_opens_again_once_a_new_emulator_is_there)
{
	emulator_end(SIGKILL);
	emulator_serve(NULL);

	struct side *from = side_open(FIRST_DEVICE), *to = side_open(FIRST_DEVICE);
	connect_sides(from, to, IBV_QPT_RC);
	assert_refused(ibv_alloc_pd(a->context), EIO);
	expect_fatal(a);
	deliver(from, to, 8);
	expect_no_event(from);
}

TEST(with_no_emulator_the_device_does_not_open)
{
	end_emulator(SIGKILL);
	assert_null(ibv_open_device(a->context->device));
}

static void await_flush(struct side *inherited, int socket)
{
	connect_over(socket, inherited, IBV_QPT_RC);
	post_receive(inherited, 8);
	assert_ok(ibv_req_notify_cq(inherited->cq, 0));
	meet(socket);
	expect_wake_up(inherited);
	expect_flushed(inherited, 1, 1);
	assert_ok(ibv_destroy_qp(inherited->qp));
	assert_ok(ibv_close_device(inherited->context));
}

TEST(a_forked_child_is_woken_for_its_own_qp_and_a_shared_context_has_one_event)
{
	struct child *child = child_start(await_flush, b);

	connect_over(child->socket, a, IBV_QPT_RC);
	meet(child->socket);
	end_emulator(SIGKILL);
	child_expect_success(child);
	expect_fatal(b);
	assert_int_equal(get_async_event(b), -1);
}

/* Before a sanitizer counts what the main thread owned as leaked. */
static void succeed(void)
{
	_exit(EXIT_SUCCESS);
}

static void end_main_thread(struct side *inherited, int socket)
{
	side_open(FIRST_DEVICE);
	atexit(succeed);
	pthread_exit(NULL);
}

static int count_threads(void)
{
	struct stat tasks;

	assert_ok(stat("/proc/self/task", &tasks));
	return (int)tasks.st_nlink - 2;
}

TEST(the_watching_thread_outlasts_neither_the_contexts_nor_the_programs_threads)
{
	struct child *child = child_start(end_main_thread, NULL);

	wait_readable(child->socket);
	child_expect_success(child);
	WAIT_UNTIL(count_threads() == 2);
	assert_ok(release_since(0));
	WAIT_UNTIL(count_threads() == 1);
}

TEST(the_watching_thread_takes_no_signal)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	assert_ok(pthread_sigmask(SIG_BLOCK, &wanted, NULL));
	assert_ok(kill(getpid(), SIGUSR1));
	end_emulator(SIGKILL);
	expect_fatal(a);
	assert_int_equal(sigwaitinfo(&wanted, NULL), SIGUSR1);
}

static _Atomic int completions;

/* Keeps both queues of a QP full until the first error. Returns how many rules were broken. */
static int stream(struct side *side)
{
	uint64_t done[2] = { 0 }; /* sends and receives */
	bool has_failed = false;
	int faults = 0;

	while (!has_failed || done[0] < side->sends || done[1] < side->receives) {
		struct ibv_cq *cqs[] = { side->init.send_cq, side->init.recv_cq };
		struct ibv_wc completion;

		if (!has_failed && side->receives - done[1] < QUEUE_DEPTH)
			faults += try_post_receive(side, 8) != 0;
		if (!has_failed && side->sends - done[0] < QUEUE_DEPTH)
			faults += try_post(side, IBV_WR_SEND, 8) != 0;
		for (int i = 0; i < 2; i++) {
			if (ibv_poll_cq(cqs[i], 1, &completion) != 1)
				continue;
			has_failed |= completion.status != IBV_WC_SUCCESS;
			faults += completion.wr_id != ++done[i];
			faults += completion.status && completion.status != IBV_WC_WR_FLUSH_ERR;
			completions++;
		}
	}
	return faults;
}

TEST(in_mid_stream_each_request_of_each_thread_completes_once_and_in_order)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct side *model = side_open(FIRST_DEVICE), *sides[STREAMS];
		struct call *calls[STREAMS];

		for (int i = 0; i < STREAMS; i++) {
			sides[i] = side_twin(model);

			struct ibv_cq *for_sends = use_cq(sides[i], QUEUE_DEPTH);
			use_cq(sides[i], QUEUE_DEPTH);
			sides[i]->init.send_cq = for_sends;
			connect_sides(sides[i], sides[i], IBV_QPT_RC);
		}
		completions = 0;
		for (int i = 0; i < STREAMS; i++)
			calls[i] = call_begin(stream, sides[i]);
		WAIT_UNTIL(completions > 100 << round);
		emulator_end(SIGKILL);
		for (int i = 0; i < STREAMS; i++)
			assert_ok(call_finish(calls[i]));
		emulator_serve(NULL);
	}
}
