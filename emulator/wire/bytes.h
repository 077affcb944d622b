/* Big-endian fields, read and written through a cursor. The caller has checked the bounds. */
#pragma once

#include <endian.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline void bytes_put(uint8_t **cursor, uint64_t value, size_t size_bytes)
{
	uint64_t field = htobe64(value);

	memcpy(*cursor, (uint8_t *)(&field + 1) - size_bytes, size_bytes);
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
	uint64_t field = 0;

	memcpy((uint8_t *)(&field + 1) - size_bytes, *cursor, size_bytes);
	*cursor += size_bytes;
	return be64toh(field);
}
