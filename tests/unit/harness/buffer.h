/* Scatter/gather lists in a node's memory, and random data to move through them. */
#pragma once

#include "harness/queues.h"

#define BUFFER_MAX_BYTES 20000

struct buffer {
	uint32_t sge_count;
	struct ibv_sge sges[QUEUE_MAX_SGE];
};

/* Up to `max_sge` pieces, of any alignment and with gaps between. Some may be empty. */
struct buffer buffer_make(struct node *node, uint32_t size_bytes, uint32_t max_sge,
			  uint64_t *random);
/* Both work on the start of the buffer. */
void buffer_write(const struct buffer *buffer, const uint8_t *data, uint32_t size_bytes);
void buffer_read(const struct buffer *buffer, uint8_t *data, uint32_t size_bytes);
void buffer_clear(const struct buffer *buffer, uint32_t size_bytes);

/* BUFFER_MAX_BYTES of noise, which never change. */
const uint8_t *random_data(uint64_t *random);
/* Mostly small, and often at or next to a multiple of the MTU. */
uint32_t random_size(uint64_t *random, uint32_t mtu_bytes);

bool is_zero(const uint8_t *bytes, size_t size_bytes);
