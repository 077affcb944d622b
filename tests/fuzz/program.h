/* What a program does with an open device. It finds its objects in the emulator's own tables. */
#pragma once

#include "harness/queues.h"
#include "hca/mr.h"

/* Any object of a table, or NULL if it is empty. */
void *draw_entry(const struct id_table *table);

/* These return NULL, or 0, if the context has none. */
void *draw_object(const struct context *context, enum object_kind kind);
uint32_t draw_handle(const struct context *context, enum object_kind kind);
struct qp *draw_qp(const struct context *context);

/* Often at, or next to, a multiple of the MTU. */
uint32_t draw_length(uint32_t mtu_bytes);

/* A range for a peer to name: mostly within one of the context's keys, else within any. */
struct reth draw_target(const struct context *context, uint32_t length_bytes);

/* What takes a QP to RTS, with an alternate path to the same peer. */
struct ibv_qp_attr draw_attributes(const struct in6_addr *destination, uint32_t qpn, uint32_t psn);

/* Sets the state, and returns a mask that mostly suits the move. */
uint32_t draw_move(const struct qp *qp, struct ibv_qp_attr *attributes);

/* These write the rings as the provider does, but don't check the requests. */
void program_post_send(struct context *context);
void program_post_receives(struct context *context);
void program_arm(struct context *context);

/* Empties the CQs and frees the work queues' slots, without believing any ring. */
void program_poll(struct context *context);

/* Changes anything that a program can write: slots, indexes, the doorbell or the notices. */
void program_scribble(struct context *context);
