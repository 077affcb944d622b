/* What jansson lacks. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "observe/text.h"

/*
 * How many of jansson's allocations have failed since the first call. It doesn't report them all,
 * and may leave out a key instead. So a document is whole only if this stayed the same meanwhile.
 */
uint64_t json_failure_count(void);

/* JSON can't hold bytes that aren't UTF-8, so those are written as a terminal shows them. */
static inline json_t *json_of_text(const char *text)
{
	json_t *string = json_string(text);

	return string ? string : json_string(printable(text).text);
}
