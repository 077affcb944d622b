#include "harness/buffer.h"

struct buffer buffer_make(struct node *node, uint32_t size_bytes, uint32_t max_sge,
			  uint64_t *random)
{
	struct buffer buffer = { .sge_count = 1 + random_below(random, max_sge) };

	for (uint32_t i = 0; i < buffer.sge_count; i++) {
		uint32_t piece_bytes = i + 1 == buffer.sge_count ?
					       size_bytes :
					       random_below(random, size_bytes + 1);
		uint32_t gap_bytes = random_below(random, 16);

		buffer.sges[i] =
			node_sge(node, node_allocate(node, gap_bytes + piece_bytes) + gap_bytes,
				 piece_bytes);
		size_bytes -= piece_bytes;
	}
	return buffer;
}

static void copy(const struct buffer *buffer, enum direction direction, uint8_t *data,
		 uint32_t size_bytes)
{
	for (const struct ibv_sge *sge = buffer->sges; size_bytes; sge++) {
		uint8_t *piece = (uint8_t *)(uintptr_t)sge->addr;
		uint32_t piece_bytes = MIN(size_bytes, sge->length);

		if (direction == TO_PROCESS)
			memcpy(piece, data, piece_bytes);
		else
			memcpy(data, piece, piece_bytes);
		data += piece_bytes;
		size_bytes -= piece_bytes;
	}
}

void buffer_write(const struct buffer *buffer, const uint8_t *data, uint32_t size_bytes)
{
	copy(buffer, TO_PROCESS, (uint8_t *)data, size_bytes);
}

void buffer_read(const struct buffer *buffer, uint8_t *data, uint32_t size_bytes)
{
	copy(buffer, FROM_PROCESS, data, size_bytes);
}

void buffer_clear(const struct buffer *buffer, uint32_t size_bytes)
{
	static const uint8_t zeroes[BUFFER_MAX_BYTES];

	buffer_write(buffer, zeroes, size_bytes);
}

const uint8_t *random_data(uint64_t *random)
{
	static uint8_t noise[8 * BUFFER_MAX_BYTES];
	static uint64_t state;

	if (!state)
		random_fill(&state, noise, sizeof(noise));
	return noise + random_below(random, sizeof(noise) - BUFFER_MAX_BYTES);
}

uint32_t random_size(uint64_t *random, uint32_t mtu_bytes)
{
	switch (random_below(random, 8)) {
	case 0:
		return random_below(random, 4);
	case 1:
		return random_below(random, BUFFER_MAX_BYTES + 1);
	case 2:
	case 3:
		return (1 + random_below(random, 4)) * mtu_bytes - 1 + random_below(random, 3);
	default:
		return random_below(random, 1000);
	}
}

bool is_zero(const uint8_t *bytes, size_t size_bytes)
{
	return !size_bytes || (!bytes[0] && !memcmp(bytes, bytes + 1, size_bytes - 1));
}
