/* What is left of a program that is killed, or becomes another. The limits are low here. */
#include "fixture/fixture.h"

static maker *const makers[] = { try_make_pd, try_make_mr, try_make_cq, try_make_qp };

static void take_everything(int socket)
{
	struct side *side = side_open(FIRST_DEVICE);

	connect_over(socket, side, IBV_QPT_RC);
	for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
		exhaust(side, makers[i]);
}

static void wait_for_death(struct side *unused, int socket)
{
	take_everything(socket);
	meet(socket);
	linger(socket);
}

static void leave_an_heir(struct side *unused, int socket)
{
	take_everything(socket);
	if (fork())
		meet(socket);
	linger(socket);
}

static void become_cat(struct side *unused, int socket)
{
	take_everything(socket);
	meet(socket);
	meet(socket);
	dup2(socket, STDIN_FILENO);
	dup2(socket, STDOUT_FILENO);
	execlp("cat", "cat", NULL);
}

/* cat echoes the second meeting. */
static void let_exec(struct child *child)
{
	meet(child->socket);
	meet(child->socket);
}

static void check_ending(struct side *side, void (*body)(struct side *unused, int socket),
			 void (*end)(struct child *child))
{
	size_t room[ARRAY_SIZE(makers)];

	for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
		room[i] = room_for(side, makers[i]);

	int fd_count = process_count_fds(emulator_pid());
	struct child *child = child_start(body, NULL);
	side->attributes.timeout = 15;
	side->attributes.retry_cnt = 1;
	connect_over(child->socket, side, IBV_QPT_RC);
	meet(child->socket);
	assert_int_equal(room_for(side, try_make_pd), 0);

	end(child);
	prepare(side, IBV_WR_RDMA_WRITE, 8);
	submit_and_expect(side, IBV_WC_RETRY_EXC_ERR);
	release(side->qp);
	/* This ends an heir, who may use the context and so keeps its objects alive. */
	if (body == leave_an_heir)
		release(child);
	for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
		WAIT_UNTIL(room_for(side, makers[i]) == room[i]);
	WAIT_UNTIL(process_count_fds(emulator_pid()) <= fd_count);
}

TEST(killed_client_frees_all_and_its_peer_gives_up)
{
	check_ending(a, wait_for_death, child_kill);
}

TEST(killed_client_falls_silent_at_once_and_frees_all_when_its_child_ends)
{
	check_ending(a, leave_an_heir, child_kill);
}

TEST(exec_frees_all_and_the_peer_gives_up)
{
	check_ending(a, become_cat, let_exec);
}
