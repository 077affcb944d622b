/*
 * Memory windows: an rkey for part of an MR, granted and revoked by work requests.
 *
 * Type 1 belongs to its PD, and is revoked by binding it anew. Type 2 belongs also to the QP that
 * bound it (the variant called 2B), and must be invalidated before it is bound again.
 */
#pragma once

#include "hca/mr.h"

struct mw {
	struct object object;
	struct region region;
	enum ibv_mw_type type;
	struct mr *mr; /* while it is bound */
};

int mw_create(const struct caller *caller, struct pd *pd, uint32_t type, struct mw **created);
void mw_finish(struct object *object);

enum cause mw_bind(const struct qp *qp, const struct softhca_bind *bind);
/* For a local invalidation, or one that arrived at `qp`. */
enum cause mw_invalidate(const struct qp *qp, const struct pd *pd, uint32_t rkey);
