/*
 * Telling valgrind's memcheck about bytes that the emulator writes, which it can't see happen.
 *
 * Bytes count as defined from the moment that the device may write them: when a receive, a READ or
 * an atomic is posted, and when memory is registered for peers to write. Without valgrind's header
 * at build time, all this does nothing.
 */
#pragma once

#include <infiniband/verbs.h>

#include "softhca/command.h"

/* Outside valgrind, the data path pays only for a look at this. */
extern bool memcheck_is_watching;

void memcheck_define(const void *bytes, size_t length_bytes);
void memcheck_define_region(const struct softhca_reg_mr *region);

static inline void memcheck_define_list(const struct ibv_sge *sges, size_t sge_count)
{
	for (size_t i = 0; memcheck_is_watching && i < sge_count; i++)
		memcheck_define((const void *)(uintptr_t)sges[i].addr, sges[i].length);
}
