/* Big-endian fields, read and written through a cursor. The caller has checked the bounds. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline void bytes_put(uint8_t **cursor, uint64_t value, size_t size_bytes)
{
	for (size_t i = 0; i < size_bytes; i++)
		(*cursor)[i] = (uint8_t)(value >> 8 * (size_bytes - 1 - i));
	*cursor += size_bytes;
}

static inline void bytes_put_raw(uint8_t **cursor, const void *data, size_t size_bytes)
{
	if (size_bytes)
		memcpy(*cursor, data, size_bytes);
	*cursor += size_bytes;
}

static inline uint64_t bytes_get(const uint8_t **cursor, size_t size_bytes)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size_bytes; i++)
		value = value << 8 | (*cursor)[i];
	*cursor += size_bytes;
	return value;
}
