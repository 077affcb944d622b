#include "memcheck.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(bytes, length_bytes) 0
#endif

#define OPEN_TO_PEERS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND)

bool memcheck_is_watching;

static __attribute__((constructor)) void look_for_valgrind(void)
{
	memcheck_is_watching = RUNNING_ON_VALGRIND;
}

/* What was freed stays so. */
void memcheck_define(const void *bytes, size_t length_bytes)
{
	(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(bytes, length_bytes);
}

void memcheck_define_region(const struct softhca_reg_mr *region)
{
	/* An SGE's address then doesn't tell where its bytes are. */
	bool is_translated =
		region->iova != region->address || (region->access & IBV_ACCESS_ZERO_BASED);
	bool is_everything = region->length_bytes == SIZE_MAX;

	if ((region->access & IBV_ACCESS_LOCAL_WRITE) && !is_everything &&
	    (is_translated || (region->access & OPEN_TO_PEERS)))
		memcheck_define((const void *)(uintptr_t)region->address, region->length_bytes);
}
