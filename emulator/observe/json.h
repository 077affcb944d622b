/* Text from a user or a program, as a JSON string. */
#pragma once

#include <jansson.h>

#include "observe/text.h"

/* JSON can't hold bytes that aren't UTF-8, so a name with such is written as a terminal shows it.
 */
static inline json_t *json_of_text(const char *text)
{
	json_t *string = json_string(text);

	return string ? string : json_string(printable(text).text);
}
