/*
 * Send WQEs: what each opcode means, and the emulator's own checked copy of one.
 *
 * Copies are not kept. A WQE is read and checked again whenever it is needed, so a program that
 * scribbles on its ring can only make its own request fail.
 */
#pragma once

#include "hca/ah.h"

#define ATOMIC_BYTES 8

struct work_info {
	const char *name;
	enum operation operation; /* OPERATION_NONE if it sends no packet */
	enum ibv_wc_opcode completion;
	enum step steps[4]; /* by enum position */
};

/* For any opcode that softhca_can_send(). */
const struct work_info *work_info(uint8_t opcode);

/* Whether it is answered by a response of its own, for which an ACK can't stand in. */
static inline bool work_needs_response(const struct work_info *info)
{
	return info->operation >= OPERATION_READ;
}

struct work {
	struct softhca_send_wqe wqe;
	union {
		struct ibv_sge sges[SOFTHCA_MAX_SGE];
		uint8_t inline_data[SOFTHCA_MAX_INLINE_BYTES];
	};
	const struct work_info *info;
	const struct path *path;
	uint64_t length_bytes;
};

/* `work->wqe` is filled in even on failure. */
enum cause work_load(const struct qp *qp, uint32_t index, struct work *work);

/* Checks the whole list up front, so that a request with a bad key sends nothing. */
enum cause work_check_keys(const struct qp *qp, const struct work *work);

/* The status with which a request completes that fails locally. */
enum ibv_wc_status work_status(enum cause cause);
