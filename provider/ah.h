/* Address handles. */
#pragma once

#include "context.h"

struct ibv_ah *ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attributes);
int ah_destroy(struct ibv_ah *ah);
