/* Address vectors: from what a program says about a destination to the route of its packets. */
#pragma once

#include "hca/object.h"
#include "wire/packet.h"

/* A route whose destination is all zeroes leads nowhere: its packets are dropped. */
struct path {
	struct route route;
	bool over_udp;
};

/* `qp` is the QP that the path is for, or NULL. */
int path_resolve(const struct caller *caller, const struct qp *qp,
		 const struct ibv_ah_attr *attributes, struct path *path);

struct ah {
	struct object object;
	struct pd *pd;
	struct path path;
};

int ah_create(const struct caller *caller, struct pd *pd, const struct ibv_ah_attr *attributes,
	      struct ah **created);
void ah_finish(struct object *object);
