/* Lesson 3: a writes and reads b's memory, while b does nothing. */
#include "lesson.h"

#define REMOTE_RIGHTS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

static char board[32] = "hello, world";

static bool write_then_read(struct end *a, uint64_t address, uint32_t rkey)
{
	struct ibv_send_wr write_wr = {
		.wr_id = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { address + (variant_is("past-the-end") ? 30 : 7), rkey },
	};
	struct ibv_send_wr read_wr = {
		.wr_id = 2,
		.opcode = IBV_WR_RDMA_READ,
		.wr.rdma = { address, rkey },
	};

	if (!end_perform(a, write_wr, snprintf(a->buffer, BUFFER_BYTES, "verbs")))
		return false;
	printf("a wrote: %s\n", a->buffer);

	if (!end_perform(a, read_wr, sizeof(board)))
		return false;
	printf("a read:  %s\n", a->buffer);
	return true;
}

static bool share_board(struct end *a, struct end *b)
{
	int rights = variant_is("read-only") ? IBV_ACCESS_REMOTE_READ : REMOTE_RIGHTS;
	struct ibv_mr *mr =
		ibv_reg_mr(b->pd, board, sizeof(board), IBV_ACCESS_LOCAL_WRITE | rights);
	if (!mr)
		return failed("ibv_reg_mr", errno);

	printf("b has:   %s\n", board);
	/* Between two machines, b would send these two numbers in a message. */
	bool ok = write_then_read(a, (uintptr_t)board, variant_is("lkey") ? mr->lkey : mr->rkey);
	printf("b has:   %s\n", board);
	return check("ibv_dereg_mr", ibv_dereg_mr(mr)) && ok;
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" }, b = { .name = "b", .remote_access = REMOTE_RIGHTS };

	lesson_start(argc, argv, (const char *[]){ "past-the-end", "read-only", "lkey", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && pair_connect(&a, &b) && share_board(&a, &b);
	return pair_close(&a, &b, ok);
}
