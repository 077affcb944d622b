/* XRC domains. */
#pragma once

#include "context.h"

struct xrcd {
	struct ibv_xrcd verbs;
	uint32_t handle;
	int file; /* or -1; kept open so that its inode number can't come to mean another file */
};

/* 0 unless it is an XRCD of this context. */
uint32_t xrcd_handle(const struct ibv_context *context, struct ibv_xrcd *verbs);

struct ibv_xrcd *xrcd_open(struct ibv_context *context, struct ibv_xrcd_init_attr *attributes);
int xrcd_close(struct ibv_xrcd *verbs);
