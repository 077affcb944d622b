/* Which fields of struct ibv_qp_attr each bit of ibv_modify_qp's mask selects. */
#pragma once

#include <infiniband/verbs.h>
#include <string.h>

#include "softhca/util.h"

struct softhca_qp_field {
	const char *mask_name;
	uint32_t mask;
	uint32_t offset_bytes;
	uint32_t size_bytes;
};

#define SOFTHCA_QP_FIELD(mask, member)                             \
	{                                                          \
#mask, mask, offsetof(struct ibv_qp_attr, member), \
			sizeof((struct ibv_qp_attr){ 0 }.member)   \
	}

static const struct softhca_qp_field softhca_qp_fields[] = {
	SOFTHCA_QP_FIELD(IBV_QP_STATE, qp_state),
	SOFTHCA_QP_FIELD(IBV_QP_CUR_STATE, cur_qp_state),
	SOFTHCA_QP_FIELD(IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_async_notify),
	SOFTHCA_QP_FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
	SOFTHCA_QP_FIELD(IBV_QP_PKEY_INDEX, pkey_index),
	SOFTHCA_QP_FIELD(IBV_QP_PORT, port_num),
	SOFTHCA_QP_FIELD(IBV_QP_QKEY, qkey),
	SOFTHCA_QP_FIELD(IBV_QP_AV, ah_attr),
	SOFTHCA_QP_FIELD(IBV_QP_PATH_MTU, path_mtu),
	SOFTHCA_QP_FIELD(IBV_QP_TIMEOUT, timeout),
	SOFTHCA_QP_FIELD(IBV_QP_RETRY_CNT, retry_cnt),
	SOFTHCA_QP_FIELD(IBV_QP_RNR_RETRY, rnr_retry),
	SOFTHCA_QP_FIELD(IBV_QP_RQ_PSN, rq_psn),
	SOFTHCA_QP_FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
	SOFTHCA_QP_FIELD(IBV_QP_ALT_PATH, alt_ah_attr),
	SOFTHCA_QP_FIELD(IBV_QP_ALT_PATH, alt_pkey_index),
	SOFTHCA_QP_FIELD(IBV_QP_ALT_PATH, alt_port_num),
	SOFTHCA_QP_FIELD(IBV_QP_ALT_PATH, alt_timeout),
	SOFTHCA_QP_FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
	SOFTHCA_QP_FIELD(IBV_QP_SQ_PSN, sq_psn),
	SOFTHCA_QP_FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
	SOFTHCA_QP_FIELD(IBV_QP_PATH_MIG_STATE, path_mig_state),
	SOFTHCA_QP_FIELD(IBV_QP_CAP, cap),
	SOFTHCA_QP_FIELD(IBV_QP_DEST_QPN, dest_qp_num),
	SOFTHCA_QP_FIELD(IBV_QP_RATE_LIMIT, rate_limit),
};

/* Programs leave the fields outside the mask uninitialised, so those are never read. */
static inline void softhca_copy_qp_attributes(struct ibv_qp_attr *to,
					      const struct ibv_qp_attr *from, uint32_t mask)
{
	for (size_t i = 0; i < ARRAY_SIZE(softhca_qp_fields); i++) {
		const struct softhca_qp_field *field = &softhca_qp_fields[i];

		if (mask & field->mask)
			memcpy((char *)to + field->offset_bytes,
			       (const char *)from + field->offset_bytes, field->size_bytes);
	}
}
