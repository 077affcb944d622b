/* Lesson 5: twelve requests go through a send queue of five, with three completions. */
#include "lesson.h"

#define REQUESTS 12
#define SIGNAL_EVERY 4 /* at most QUEUE_DEPTH */

/* How many requests have been posted, and how many slots have come back. */
static uint64_t head, tail;

static bool is_signaled(uint64_t number)
{
	if (variant_is("unsignaled") || variant_is("uncounted"))
		return false;
	return number % SIGNAL_EVERY == 0 || number == REQUESTS;
}

/* Requests complete in order, so one completion speaks for all that came before it. */
static bool free_slots(struct end *a)
{
	struct ibv_wc wc;

	printf("head %" PRIu64 ", tail %" PRIu64 ": polling\n", head, tail);
	if (!end_wait(a, &wc))
		return false;
	tail = wc.wr_id;
	return true;
}

static bool post_all(struct end *a)
{
	while (head < REQUESTS) {
		/* A WRITE of no bytes needs neither a key nor a receive. */
		struct ibv_send_wr wr = {
			.wr_id = head + 1,
			.opcode = IBV_WR_RDMA_WRITE,
			.send_flags = is_signaled(head + 1) ? IBV_SEND_SIGNALED : 0,
		};
		bool is_full = head - tail == QUEUE_DEPTH && !variant_is("uncounted");

		if ((is_full && !free_slots(a)) || !end_post(a, wr, 0))
			return false;
		head++;
	}
	while (tail < head)
		if (!free_slots(a))
			return false;
	printf("head %" PRIu64 ", tail %" PRIu64 ": done\n", head, tail);
	return true;
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" };
	struct end b = { .name = "b", .remote_access = IBV_ACCESS_REMOTE_WRITE };

	lesson_start(argc, argv, (const char *[]){ "unsignaled", "uncounted", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && pair_connect(&a, &b) && post_all(&a);
	return pair_close(&a, &b, ok);
}
