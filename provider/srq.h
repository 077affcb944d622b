/* Shared receive queues. */
#pragma once

#include "work_queue.h"

struct srq {
	struct ibv_srq verbs;
	struct work_queue queue;
	uint32_t number;
	struct ibv_cq *cq; /* XRC only */
	struct remains remains;
};

static inline struct srq *to_srq(struct ibv_srq *verbs)
{
	return container_of(verbs, struct srq, verbs);
}

struct ibv_srq *srq_create(struct ibv_pd *pd, struct ibv_srq_init_attr *attributes);
struct ibv_srq *srq_create_extended(struct ibv_context *context,
				    struct ibv_srq_init_attr_ex *attributes);
int srq_modify(struct ibv_srq *verbs, struct ibv_srq_attr *attributes, int mask);
int srq_query(struct ibv_srq *verbs, struct ibv_srq_attr *attributes);
int srq_get_number(struct ibv_srq *verbs, uint32_t *number);
int srq_destroy(struct ibv_srq *verbs);
