#include "observe/json.h"

#include <stdlib.h>

static uint64_t failure_count;

static void *allocate(size_t size_bytes)
{
	void *memory = malloc(size_bytes);

	failure_count += !memory;
	return memory;
}

uint64_t json_failure_count(void)
{
	json_set_alloc_funcs(allocate, free);
	return failure_count;
}
