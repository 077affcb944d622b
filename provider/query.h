/* What a device, its port and its clock say about themselves. */
#pragma once

#include "context.h"

/* Fills in no more than `size_bytes`. */
int query_device(struct ibv_context *verbs, const struct ibv_query_device_ex_input *input,
		 struct ibv_device_attr_ex *attributes, size_t size_bytes);
int query_port(struct ibv_context *verbs, uint8_t port, struct ibv_port_attr *attributes);
/* The device's clock is CLOCK_MONOTONIC, in nanoseconds. */
int query_clock(struct ibv_context *verbs, struct ibv_values_ex *values);
