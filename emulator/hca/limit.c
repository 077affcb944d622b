#include "hca/limit.h"

#include "softhca/wqe.h"

const struct limit_info limit_table[LIMIT_COUNT] = {
	[LIMIT_QP] = { "max_qp", 131072 },
	[LIMIT_QP_WR] = { "max_qp_wr", 32768 },
	[LIMIT_SGE] = { "max_sge", SOFTHCA_MAX_SGE },
	[LIMIT_INLINE_BYTES] = { "max_inline_data", SOFTHCA_MAX_INLINE_BYTES },
	[LIMIT_READ_DEPTH] = { "max_qp_rd_atom", MAX_READ_DEPTH },
	[LIMIT_MESSAGE_BYTES] = { "max_msg_sz", UINT64_C(1) << 31 },
	[LIMIT_CQ] = { "max_cq", 131072 },
	[LIMIT_CQE] = { "max_cqe", 4194303 },
	[LIMIT_PD] = { "max_pd", 131072 },
	[LIMIT_MR] = { "max_mr", 524288 },
	[LIMIT_MR_BYTES] = { "max_mr_size", UINT64_MAX },
	[LIMIT_MW] = { "max_mw", 524288 },
	[LIMIT_AH] = { "max_ah", 524288 },
	[LIMIT_SRQ] = { "max_srq", 65536 },
	[LIMIT_SRQ_WR] = { "max_srq_wr", 32768 },
	[LIMIT_SRQ_SGE] = { "max_srq_sge", SOFTHCA_MAX_SGE },
	[LIMIT_XRCD] = { "max_xrcd", 65536 },
	[LIMIT_GROUPS] = { "max_mcast_grp", 256 },
	[LIMIT_GROUP_MEMBERS] = { "max_mcast_qp_attach", 256 },
	[LIMIT_DM_BYTES] = { "max_dm_size", 262144 },
	[LIMIT_MEMLOCK_BYTES] = { "memlock", UINT64_MAX },
};
