/* The values of options. Case and surrounding spaces don't matter, except in names. */
#pragma once

#include "softhca/util.h"

#define VALUE_BYTES 256

struct value {
	char text[VALUE_BYTES];
};

/*
 * Takes the next item of a list, without its surrounding spaces. `*rest` becomes NULL after the
 * last. Returns false if the item is too long to mean anything.
 */
bool value_take(const char **rest, char separator, struct value *item);

/* Decimal, or hexadecimal with 0x. */
bool value_to_number(const char *text, uint64_t *number);
/* The same, with K, M, G or T for powers of 1024, and B or iB after them at will. */
bool value_to_size(const char *text, uint64_t *size);
bool value_is_word(const char *text, const char *word);
/* Letters, digits, '_', '-' and '.', starting with a letter or a digit. */
bool value_is_name(const char *text, size_t max_length);
