/* Memory windows. */
#pragma once

#include "context.h"

struct ibv_mw *mw_alloc(struct ibv_pd *pd, enum ibv_mw_type type);
/* For type 1. Type 2 is bound by posting IBV_WR_BIND_MW. */
int mw_bind(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int mw_dealloc(struct ibv_mw *mw);
