/*
 * libibverbs' table of a provider's operations. It is sorted by name, so each new operation has
 * moved the later ones. A slot that is left NULL gives EOPNOTSUPP.
 */
#pragma once

#include "abi/abi.h"

/* Slots that softhca leaves empty: `count` of them, in rdma-core `release` and later. */
#define ABI_EMPTY(name, count, release) void *name[SOFTHCA_RDMA_CORE >= (release) ? (count) : 0]

struct abi_ops {
	int (*advise_mr)(struct ibv_pd *, enum ibv_advise_mr_advice, uint32_t, struct ibv_sge *,
			 uint32_t);
	ABI_EMPTY(alloc_buf, 1, 64);
	struct ibv_dm *(*alloc_dm)(struct ibv_context *, struct ibv_alloc_dm_attr *);
	ABI_EMPTY(alloc_dmah, 1, 59);
	struct ibv_mw *(*alloc_mw)(struct ibv_pd *, enum ibv_mw_type);
	struct ibv_mr *(*alloc_null_mr)(struct ibv_pd *);
	struct ibv_pd *(*alloc_parent_domain)(struct ibv_context *,
					      struct ibv_parent_domain_init_attr *);
	struct ibv_pd *(*alloc_pd)(struct ibv_context *);
	struct ibv_td *(*alloc_td)(struct ibv_context *, struct ibv_td_init_attr *);
	ABI_EMPTY(async_event_and_flow_counters, 2, 0);
	int (*attach_mcast)(struct ibv_qp *, const union ibv_gid *, uint16_t);
	int (*bind_mw)(struct ibv_qp *, struct ibv_mw *, struct ibv_mw_bind *);
	int (*close_xrcd)(struct ibv_xrcd *);
	ABI_EMPTY(cq_event, 1, 0);
	struct ibv_ah *(*create_ah)(struct ibv_pd *, struct ibv_ah_attr *);
	ABI_EMPTY(create_comp_cntr, 1, 65);
	ABI_EMPTY(create_counters, 1, 0);
	struct ibv_cq *(*create_cq)(struct ibv_context *, int, struct ibv_comp_channel *, int);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
	ABI_EMPTY(create_flows, 2, 0);
	struct ibv_qp *(*create_qp)(struct ibv_pd *, struct ibv_qp_init_attr *);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *, struct ibv_qp_init_attr_ex *);
	ABI_EMPTY(create_rwq_ind_table, 1, 0);
	struct ibv_srq *(*create_srq)(struct ibv_pd *, struct ibv_srq_init_attr *);
	struct ibv_srq *(*create_srq_ex)(struct ibv_context *, struct ibv_srq_init_attr_ex *);
	ABI_EMPTY(create_wq, 1, 0);
	ABI_EMPTY(dealloc_dmah, 1, 59);
	int (*dealloc_mw)(struct ibv_mw *);
	int (*dealloc_pd)(struct ibv_pd *);
	int (*dealloc_td)(struct ibv_td *);
	int (*dereg_mr)(struct abi_mr *);
	int (*destroy_ah)(struct ibv_ah *);
	ABI_EMPTY(destroy_comp_cntr, 1, 65);
	ABI_EMPTY(destroy_counters, 1, 0);
	int (*destroy_cq)(struct ibv_cq *);
	ABI_EMPTY(destroy_flows, 2, 0);
	int (*destroy_qp)(struct ibv_qp *);
	ABI_EMPTY(destroy_rwq_ind_table, 1, 0);
	int (*destroy_srq)(struct ibv_srq *);
	ABI_EMPTY(destroy_wq, 1, 0);
	int (*detach_mcast)(struct ibv_qp *, const union ibv_gid *, uint16_t);
	ABI_EMPTY(dm_export_dmabuf_fd, 1, 62);
	ABI_EMPTY(free_buf, 1, 64);
	void (*free_context)(struct ibv_context *);
	int (*free_dm)(struct ibv_dm *);
	int (*get_srq_num)(struct ibv_srq *, uint32_t *);
	ABI_EMPTY(imports, 3, 0);
	ABI_EMPTY(inc_comp_cntrs, 2, 65);
	ABI_EMPTY(modify_cq_and_flow_action, 2, 0);
	int (*modify_qp)(struct ibv_qp *, struct ibv_qp_attr *, int);
	ABI_EMPTY(modify_qp_rate_limit, 1, 0);
	int (*modify_srq)(struct ibv_srq *, struct ibv_srq_attr *, int);
	ABI_EMPTY(modify_wq, 1, 0);
	struct ibv_qp *(*open_qp)(struct ibv_context *, struct ibv_qp_open_attr *);
	struct ibv_xrcd *(*open_xrcd)(struct ibv_context *, struct ibv_xrcd_init_attr *);
	int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
	int (*post_recv)(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **);
	int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
	ABI_EMPTY(post_srq_ops, 1, 0);
	int (*post_srq_recv)(struct ibv_srq *, struct ibv_recv_wr *, struct ibv_recv_wr **);
	ABI_EMPTY(attach_and_query_comp_cntr, 2, 65);
	int (*query_device_ex)(struct ibv_context *, const struct ibv_query_device_ex_input *,
			       struct ibv_device_attr_ex *, size_t);
	ABI_EMPTY(query_ece, 1, 0);
	int (*query_port)(struct ibv_context *, uint8_t, struct ibv_port_attr *);
	ABI_EMPTY(query_port_speed, 1, 62);
	int (*query_qp)(struct ibv_qp *, struct ibv_qp_attr *, int, struct ibv_qp_init_attr *);
	ABI_EMPTY(query_qp_data_in_order, 1, 0);
	int (*query_rt_values)(struct ibv_context *, struct ibv_values_ex *);
	int (*query_srq)(struct ibv_srq *, struct ibv_srq_attr *);
	ABI_EMPTY(read_comp_cntrs, 2, 65);
	ABI_EMPTY(read_counters, 1, 0);
	struct ibv_mr *(*reg_dm_mr)(struct ibv_pd *, struct ibv_dm *, uint64_t, size_t,
				    unsigned int);
	ABI_EMPTY(reg_dmabuf_mr, 1, 0);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *, void *, size_t, uint64_t, int);
	ABI_EMPTY(reg_mr_ex, 1, 59);
	int (*req_notify_cq)(struct ibv_cq *, int);
	int (*rereg_mr)(struct abi_mr *, int, struct ibv_pd *, void *, size_t, int);
	int (*resize_cq)(struct ibv_cq *, int);
	ABI_EMPTY(set_comp_cntrs, 2, 65);
	ABI_EMPTY(set_ece_and_unimports, 4, 0);
};

static_assert(sizeof(struct abi_ops) / sizeof(void *) == (SOFTHCA_RDMA_CORE >= 65 ? 93 :
							  SOFTHCA_RDMA_CORE >= 64 ? 83 :
							  SOFTHCA_RDMA_CORE >= 62 ? 81 :
							  SOFTHCA_RDMA_CORE >= 59 ? 79 :
										    76),
	      "the number of slots in this release");
