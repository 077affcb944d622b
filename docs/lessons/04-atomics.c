/* Lesson 4: a counts and takes a lock in b's memory. */
#include "lesson.h"

static struct {
	_Alignas(8) uint64_t counter;
	uint64_t lock; /* 0, or its owner's number */
} shared;

/* Every atomic puts the word's old value into the local buffer. */
static bool perform_atomic(struct end *a, struct ibv_send_wr wr, uint64_t *old)
{
	if (!end_perform(a, wr, sizeof(*old)))
		return false;
	memcpy(old, a->buffer, sizeof(*old));
	return true;
}

static bool add(struct end *a, uint32_t rkey, uint64_t amount)
{
	uint64_t old, address = (uintptr_t)&shared.counter + (variant_is("misaligned") ? 4 : 0);
	struct ibv_send_wr wr = {
		.wr_id = 1,
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		.wr.atomic = { .remote_addr = address, .rkey = rkey, .compare_add = amount },
	};

	if (!perform_atomic(a, wr, &old))
		return false;
	printf("add %" PRIu64 ": the counter was %" PRIu64 "\n", amount, old);
	return true;
}

static bool try_lock(struct end *a, uint32_t rkey, uint64_t owner)
{
	uint64_t old, address = (uintptr_t)&shared.lock;
	struct ibv_send_wr wr = {
		.wr_id = 2,
		.opcode = IBV_WR_ATOMIC_CMP_AND_SWP,
		.wr.atomic = { .remote_addr = address,
			       .rkey = rkey,
			       .compare_add = 0,
			       .swap = owner },
	};

	if (!perform_atomic(a, wr, &old))
		return false;
	printf("lock for %" PRIu64 ": it was %" PRIu64 ", so %s\n", owner, old,
	       old ? "nothing changed" : "it is taken now");
	return true;
}

static bool share_words(struct end *a, struct end *b)
{
	struct ibv_device_attr device;

	if (!check("ibv_query_device", ibv_query_device(b->context, &device)))
		return false;
	if (device.atomic_cap == IBV_ATOMIC_NONE)
		return failed("atomics", EOPNOTSUPP);

	struct ibv_mr *mr = ibv_reg_mr(b->pd, &shared, sizeof(shared),
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC);
	if (!mr)
		return failed("ibv_reg_mr", errno);

	bool ok = add(a, mr->rkey, 10) && add(a, mr->rkey, 5) && try_lock(a, mr->rkey, 7) &&
		  try_lock(a, mr->rkey, 8);
	printf("b has: counter %" PRIu64 ", lock %" PRIu64 "\n", shared.counter, shared.lock);
	return check("ibv_dereg_mr", ibv_dereg_mr(mr)) && ok;
}

int main(int argc, char **argv)
{
	struct end a = { .name = "a" };
	struct end b = { .name = "b", .remote_access = IBV_ACCESS_REMOTE_ATOMIC };

	lesson_start(argc, argv, (const char *[]){ "misaligned", NULL });
	bool ok = pair_open(&a, &b, IBV_QPT_RC) && pair_connect(&a, &b) && share_words(&a, &b);
	return pair_close(&a, &b, ok);
}
