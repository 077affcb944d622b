/* Device memory: pages of the provider's own, which the program reaches only by copying. */
#pragma once

#include "context.h"

struct ibv_dm *dm_alloc(struct ibv_context *context, struct ibv_alloc_dm_attr *attributes);
struct ibv_mr *dm_register(struct ibv_pd *pd, struct ibv_dm *verbs, uint64_t offset_bytes,
			   size_t length_bytes, unsigned int access);
int dm_free(struct ibv_dm *verbs);
