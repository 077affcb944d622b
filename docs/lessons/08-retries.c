/* Lesson 8: a message of four packets. Nothing here deals with loss: that is the adapter's job. */
#include "lesson.h"

static bool transfer(struct end *a, struct end *b)
{
	struct ibv_wc wc;

	/* With a prime period, no two packets carry the same bytes. */
	for (int i = 0; i < BUFFER_BYTES; i++)
		a->buffer[i] = (char)(i % 127);

	if (!variant_is("no-receive") && !end_receive(b, 1, BUFFER_BYTES))
		return false;
	if (!end_send(a, 2, BUFFER_BYTES) || !end_wait(b, &wc))
		return false;

	bool is_intact = !memcmp(a->buffer, b->buffer, BUFFER_BYTES);
	printf("b received %u bytes, %s\n", wc.byte_len, is_intact ? "intact" : "damaged");
	return is_intact;
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" }, b = { .name = "b" };

	lesson_start(argc, argv, (const char *[]){ "no-receive", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && pair_connect(&a, &b) && transfer(&a, &b);
	return pair_close(&a, &b, ok);
}
