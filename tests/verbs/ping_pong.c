/* A ping-pong's ACKs wait for the answers. However it ends, its last message still completes. */
#include "fixture/fixture.h"

#define ROUNDS 200

/* A lost ACK is not made good by a retry: with a timeout of 0, there is none. */
static void play(struct side *a, struct side *b)
{
	a->attributes.timeout = b->attributes.timeout = 0;
	connect_sides(a, b, IBV_QPT_RC);
	post_receive(b, 8);
	post(a, IBV_WR_SEND, 8);
	assert_int_equal(expect(b, IBV_WC_SUCCESS).opcode, IBV_WC_RECV);
	for (int i = 0; i < 2 * ROUNDS; i++) {
		struct side *from = i % 2 ? a : b, *to = i % 2 ? b : a;

		post_receive(to, 8);
		post(from, IBV_WR_SEND, 8);
		assert_int_equal(expect(to, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
		assert_int_equal(expect(to, IBV_WC_SUCCESS).opcode, IBV_WC_RECV);
	}
}

TEST(last_message_completes_though_no_answer_comes)
{
	play(a, b);
	assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, a->sends);
}

TEST(last_message_completes_though_its_receiver_is_destroyed_at_once)
{
	play(a, b);
	release(b->qp);
	assert_int_equal(expect(a, IBV_WC_SUCCESS).wr_id, a->sends);
}
