#include "input.h"

#include <sys/param.h>

#define MAX_INSERTED_BYTES 512

/* libFuzzer has no C header. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t room_bytes, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size_bytes, size_t room_bytes);

static const uint8_t *next;
static size_t left_bytes;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	return setenv("CMOCKA_TEST_ABORT", "1", true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
	next = data;
	left_bytes = size_bytes;
	fuzz();
	return 0;
}

/* A run of random bytes is many plausible steps, so the search needs no corpus to start from. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t room_bytes, unsigned seed)
{
	uint64_t random = seed;

	if (size_bytes >= room_bytes || random_chance(&random, 70))
		return LLVMFuzzerMutate(data, size_bytes, room_bytes);

	size_t added = 1 + random_below(&random, MIN(room_bytes - size_bytes, MAX_INSERTED_BYTES));
	size_t at = random_chance(&random, 50) ? size_bytes : random_below(&random, size_bytes);

	memmove(data + at + added, data + at, size_bytes - at);
	random_fill(&random, data + at, added);
	return size_bytes + added;
}

bool input_has_more(void)
{
	return left_bytes;
}

void draw_bytes(void *bytes, size_t size_bytes)
{
	size_t taken_bytes = MIN(size_bytes, left_bytes);

	memset(bytes, 0, size_bytes);
	if (!taken_bytes)
		return;
	memcpy(bytes, next, taken_bytes);
	next += taken_bytes;
	left_bytes -= taken_bytes;
}

uint32_t draw(uint32_t limit)
{
	uint32_t value = 0;

	if (limit < 2)
		return 0;
	draw_bytes(&value, limit <= BIT(8) ? 1 : limit <= BIT(16) ? 2 : 4);
	return value % limit;
}

bool rarely(void)
{
	return draw(32) == 29;
}

uint64_t distort(uint64_t value)
{
	static const uint8_t widths[] = { 0, 5, 8, 12, 16, 23, 24, 31, 32, 63 };

	switch (draw(6)) {
	case 0:
		return value + 1 + draw(8);
	case 1:
		return value - 1 - draw(8);
	case 2:
		return value ^ UINT64_C(1) << draw(64);
	case 3:
		value = UINT64_C(1) << DRAW_FROM(widths);
		return value - draw(3);
	case 4:
		return draw(32);
	default:
		draw_bytes(&value, sizeof(value));
		return value;
	}
}

void damage(void *bytes, size_t size_bytes)
{
	for (uint32_t left = 1 + draw(2); left && size_bytes >= sizeof(uint32_t); left--) {
		uint32_t word;
		uint8_t *at = (uint8_t *)bytes + sizeof(word) * draw(size_bytes / sizeof(word));

		memcpy(&word, at, sizeof(word));
		word = (uint32_t)distort(word);
		memcpy(at, &word, sizeof(word));
	}
}
