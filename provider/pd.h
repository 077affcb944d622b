/*
 * Protection domains, parent domains and thread domains.
 *
 * The emulator knows only the first. A parent domain is another name for its PD, with the same
 * handle. Its allocators are never called, because queues have to be in shared memory. A thread
 * domain promises that locks aren't needed; they are taken all the same.
 */
#pragma once

#include "context.h"

struct td {
	struct ibv_td verbs;
	_Atomic uint32_t users;
};

struct pd {
	struct ibv_pd verbs;
	_Atomic uint32_t users; /* those that the emulator can't tell from users of another name */
	struct pd *protection;	/* NULL unless this is a parent domain */
	struct td *td;
	struct remains remains;
};

static inline struct pd *to_pd(struct ibv_pd *verbs)
{
	return container_of(verbs, struct pd, verbs);
}

/* Each object that is made in a PD counts itself with these. NULL is ignored. */
void pd_use(struct ibv_pd *verbs);
void pd_unuse(struct ibv_pd *verbs);

struct ibv_pd *pd_alloc(struct ibv_context *context);
struct ibv_pd *pd_alloc_parent(struct ibv_context *context,
			       struct ibv_parent_domain_init_attr *attributes);
int pd_dealloc(struct ibv_pd *verbs);

struct ibv_td *td_alloc(struct ibv_context *context, struct ibv_td_init_attr *attributes);
int td_dealloc(struct ibv_td *verbs);
