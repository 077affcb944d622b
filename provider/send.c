#include "send.h"

#include <endian.h>

#include "announce.h"
#include "memcheck.h"
#include "post_site.h"
#include "races.h"
#include "waiting.h"

#define KEPT_FLAGS (IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED)

/* Newest first, because a program that signals at all has an unpolled request among those. */
static bool holds_signaled(const struct qp *qp, uint32_t head)
{
	for (uint32_t age = 1; age <= qp->sq.ring.layout.capacity; age++)
		if (((const struct softhca_send_wqe *)softhca_ring_slot(&qp->sq.ring, head - age))
			    ->flags &
		    IBV_SEND_SIGNALED)
			return true;
	return false;
}

static void report_refusal(struct qp *qp, uint32_t index, int error)
{
	const struct ibv_qp *verbs = &qp->abi.verbs;
	struct softhca_notice notice = { SOFTHCA_NOTICE_SEND_TOO_EARLY, verbs->handle, index,
					 .state = verbs->state };

	if (error == ENOMEM) {
		bool will_drain = qp->signal_all || !qp->sq.ring.layout.capacity ||
				  work_queue_mode(&qp->sq) == SOFTHCA_QUEUE_FLUSHING ||
				  holds_signaled(qp, index);

		notice.kind =
			will_drain ? SOFTHCA_NOTICE_SQ_FULL : SOFTHCA_NOTICE_SQ_FULL_UNSIGNALED;
	}
	work_queue_notify(&qp->sq, verbs->context, notice);
}

struct refused_verb send_malformed(const struct qp *qp)
{
	return (struct refused_verb){ qp->abi.verbs.context, "ibv_post_send", SOFTHCA_REFUSED_POST,
				      qp->abi.verbs.handle };
}

static int refuse_or_forgive_post(struct qp *qp, uint32_t index, int error)
{
	if (!qp->sq.ring.header)
		return refuse_verb(send_malformed(qp), error,
				   "An XRC receive QP has no send queue.");
	report_refusal(qp, index, error);
	return work_queue_forgive(&qp->sq, index, error);
}

uint32_t send_opcodes(struct ibv_context *context, enum ibv_qp_type type)
{
	uint32_t opcodes = softhca_send_opcodes(type);

	if (context_has(context, SOFTHCA_LACKS_ATOMICS))
		opcodes &= ~(BIT(IBV_WR_ATOMIC_CMP_AND_SWP) | BIT(IBV_WR_ATOMIC_FETCH_AND_ADD));
	if (context_has(context, SOFTHCA_LACKS_FLUSH))
		opcodes &= ~(BIT(SOFTHCA_WR_FLUSH) | BIT(SOFTHCA_WR_ATOMIC_WRITE));
	return opcodes;
}

static bool is_among(uint32_t opcode, uint32_t opcodes)
{
	return opcode < 32 && (opcodes & BIT(opcode));
}

/* The QP lacks the opcode. Returns 0 if the WQE is to be posted all the same, and fail later. */
static int refuse_or_forgive_opcode(struct qp *qp, uint32_t opcode)
{
	struct ibv_qp *verbs = &qp->abi.verbs;

	if (!is_among(opcode, send_opcodes(verbs->context, IBV_QPT_RC)))
		return refuse_verb(
			send_malformed(qp), EINVAL,
			"The device has no opcode %u. Set opcode to an IBV_WR_* value that it has.",
			opcode);
	if (context_has(verbs->context, SOFTHCA_FAILS_BAD_OPCODE_IN_COMPLETION))
		return 0;
	work_queue_notify(&qp->sq, verbs->context,
			  (struct softhca_notice){ SOFTHCA_NOTICE_BAD_OPCODE, verbs->handle,
						   .opcode = opcode });
	return EINVAL;
}

int send_begin_wqe(struct qp *qp, uint32_t index, uint64_t wr_id, uint32_t opcode, uint32_t flags,
		   struct softhca_send_wqe **begun)
{
	int error = work_queue_admit(&qp->sq, index);

	if (error)
		error = refuse_or_forgive_post(qp, index, error);
	if (!error && !is_among(opcode, qp->opcodes))
		error = refuse_or_forgive_opcode(qp, opcode);
	if (error)
		return error;

	*begun = softhca_ring_slot(&qp->sq.ring, index);
	**begun = (struct softhca_send_wqe){
		.wr_id = wr_id, .opcode = opcode, .site = qp->sq.site, .flags = flags & KEPT_FLAGS
	};
	return 0;
}

bool send_brings_data_back(const struct softhca_send_wqe *wqe)
{
	return wqe->opcode == IBV_WR_RDMA_READ || wqe->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
	       wqe->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static int refuse_long_list(const struct qp *qp, size_t sge_count)
{
	return refuse_verb(send_malformed(qp),
			   context_has(qp->abi.verbs.context, SOFTHCA_HAS_MLX5_ERRNOS) ? ENOMEM :
											 EINVAL,
			   "It has %zd SGEs, but max_send_sge is %u. Ask for more when the QP is "
			   "made, or split the request.",
			   (ssize_t)sge_count, qp->cap.max_send_sge);
}

/* A program may try each message inline first, so the emulator hears of this only once. */
static int refuse_long_inline(struct qp *qp, size_t length_bytes)
{
	struct refused_verb verb = send_malformed(qp);

	if (qp->sq.has_refused_inline)
		return ENOMEM;
	qp->sq.has_refused_inline = true;
	verb.kind = SOFTHCA_REFUSED_INLINE;
	return refuse_verb(verb, ENOMEM,
			   "It has at least %zu bytes of inline data, but max_inline_data is %u. "
			   "Ask for more when the QP is made, or leave out IBV_SEND_INLINE.",
			   length_bytes, qp->cap.max_inline_data);
}

int send_set_list(const struct qp *qp, struct softhca_send_wqe *wqe, const struct ibv_sge *sges,
		  size_t sge_count)
{
	if (sge_count > qp->cap.max_send_sge)
		return refuse_long_list(qp, sge_count);
	wqe->sge_count = sge_count;
	if (sge_count)
		memcpy(wqe + 1, sges, sge_count * sizeof(*sges));
	if (send_brings_data_back(wqe))
		memcheck_define_list(sges, sge_count);
	return 0;
}

int send_add_inline(struct qp *qp, struct softhca_send_wqe *wqe, const void *data,
		    size_t length_bytes)
{
	if (send_brings_data_back(wqe))
		return refuse_verb(send_malformed(qp), EINVAL,
				   "An RDMA READ or an atomic can't be inline, since its buffer is "
				   "filled later. Leave out IBV_SEND_INLINE.");

	/* Any slot has room for an atomic write's word, since it has room for an SGE. */
	size_t limit_bytes =
		wqe->opcode == SOFTHCA_WR_ATOMIC_WRITE ? sizeof(uint64_t) : qp->cap.max_inline_data;
	if (length_bytes > limit_bytes - wqe->inline_bytes)
		return refuse_long_inline(qp, wqe->inline_bytes + length_bytes);

	if (length_bytes)
		memcpy((uint8_t *)(wqe + 1) + wqe->inline_bytes, data, length_bytes);
	wqe->inline_bytes += length_bytes;
	wqe->flags |= IBV_SEND_INLINE;
	return 0;
}

int send_set_destination(const struct qp *qp, struct softhca_send_wqe *wqe, const struct ibv_ah *ah,
			 uint32_t qpn, uint32_t qkey)
{
	if (!ah || qp->abi.verbs.qp_type != IBV_QPT_UD)
		return refuse_verb(send_malformed(qp), EINVAL,
				   "A send on a UD QP needs an address handle, and a send on any "
				   "other takes none.");
	wqe->datagram.ah_handle = ah->context == qp->abi.verbs.context ? ah->handle : 0;
	wqe->datagram.qpn = qpn;
	wqe->datagram.qkey = qkey;
	return 0;
}

int send_set_bind(const struct qp *qp, struct softhca_send_wqe *wqe, const struct ibv_mw *mw,
		  uint32_t rkey, const struct ibv_mw_bind_info *bind, enum ibv_mw_type window_type)
{
	if (!mw || (bind->length && !bind->mr))
		return refuse_verb(send_malformed(qp), EINVAL,
				   "A bind needs a window, and an MR unless its length is 0.");
	wqe->bind = (struct softhca_bind){
		.address = bind->addr,
		.length_bytes = bind->length,
		.window_rkey = mw->rkey,
		.new_rkey = rkey,
		.mr_lkey = bind->length ? bind->mr->lkey : 0,
		.access = bind->mw_access_flags,
		.window_type = window_type,
	};
	return 0;
}

void send_submit(struct qp *qp, uint32_t head)
{
	uint32_t first = work_queue_head(&qp->sq);

	if (head == first) {
		pthread_mutex_unlock(&qp->sq.lock);
		return;
	}

	if (to_context(qp->abi.verbs.context)->flags & SOFTHCA_ANNOUNCES_POSTS)
		announce_sends(qp->abi.verbs.context, qp->abi.verbs.handle, &qp->sq, head);

	if (races_are_watched)
		races_claim_sends(qp->abi.verbs.context, &qp->sq, head);

	struct context *context = to_context(qp->abi.verbs.context);
	bool was_idle =
		first == atomic_load_explicit(&qp->sq.ring.header->fetched, memory_order_relaxed);
	uint32_t writes = was_idle ? waiting_count_writes(context) : 0;
	work_queue_publish(&qp->sq, head);
	pthread_mutex_unlock(&qp->sq.lock);

	softhca_doorbell_set(context->doorbell, qp->doorbell_bit);
	if (!atomic_load(&qp->sq.ring.header->is_backlogged))
		context_wake_emulator(context);
	work_queue_wake_if_dead(&qp->sq, context);
	if (was_idle)
		waiting_after_post(context, writes);
}

static int set_operands(const struct qp *qp, struct softhca_send_wqe *wqe,
			const struct ibv_send_wr *request)
{
	bool is_swap = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;

	wqe->immediate =
		request->opcode == IBV_WR_SEND_WITH_INV || request->opcode == IBV_WR_LOCAL_INV ?
			request->invalidate_rkey :
			be32toh(request->imm_data);
	if (qp->abi.verbs.qp_type == IBV_QPT_XRC_SEND)
		wqe->srq_number = request->qp_type.xrc.remote_srqn;
	if (qp->abi.verbs.qp_type == IBV_QPT_UD)
		return send_set_destination(qp, wqe, request->wr.ud.ah, request->wr.ud.remote_qpn,
					    request->wr.ud.remote_qkey);

	if (is_swap || request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wqe->remote.address = request->wr.atomic.remote_addr;
		wqe->remote.rkey = request->wr.atomic.rkey;
		wqe->remote.swap_or_add =
			is_swap ? request->wr.atomic.swap : request->wr.atomic.compare_add;
		wqe->remote.compare = is_swap ? request->wr.atomic.compare_add : 0;
	} else {
		wqe->remote.address = request->wr.rdma.remote_addr;
		wqe->remote.rkey = request->wr.rdma.rkey;
	}
	return 0;
}

static int set_data(struct qp *qp, struct softhca_send_wqe *wqe, const struct ibv_send_wr *request)
{
	if (!(request->send_flags & IBV_SEND_INLINE))
		return send_set_list(qp, wqe, request->sg_list, (size_t)request->num_sge);

	int error = (uint32_t)request->num_sge > qp->cap.max_send_sge ?
			    refuse_long_list(qp, (size_t)request->num_sge) :
			    0;
	for (int i = 0; i < request->num_sge && !error; i++)
		error = send_add_inline(qp, wqe, (const void *)(uintptr_t)request->sg_list[i].addr,
					request->sg_list[i].length);
	return error;
}

static int write_wqe(struct qp *qp, uint32_t index, const struct ibv_send_wr *request,
		     enum ibv_mw_type window_type)
{
	struct softhca_send_wqe *wqe;

	/* struct ibv_send_wr has no room for its operands. */
	if ((uint32_t)request->opcode == SOFTHCA_WR_FLUSH)
		return refuse_verb(send_malformed(qp), EINVAL,
				   "A FLUSH can be posted only with ibv_wr_flush.");

	int error = send_begin_wqe(qp, index, request->wr_id, request->opcode, request->send_flags,
				   &wqe);
	if (error || !is_among(request->opcode, qp->opcodes))
		return error;

	if (request->opcode == IBV_WR_BIND_MW)
		return send_set_bind(qp, wqe, request->bind_mw.mw, request->bind_mw.rkey,
				     &request->bind_mw.bind_info, window_type);
	error = set_operands(qp, wqe, request);
	return error || request->opcode == IBV_WR_LOCAL_INV ? error : set_data(qp, wqe, request);
}

int send_post_list(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused,
		   enum ibv_mw_type window_type, uint16_t site)
{
	struct qp *qp = to_qp(verbs);
	int error = 0;

	pthread_mutex_lock(&qp->sq.lock);
	qp->sq.site = site;
	uint32_t head = work_queue_head(&qp->sq);
	for (; request && !(error = write_wqe(qp, head, request, window_type));
	     request = request->next)
		head++;
	send_submit(qp, head);

	if (error && refused)
		*refused = request;
	return result_of(error);
}

int send_post(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
	return send_post_list(verbs, request, refused, IBV_MW_TYPE_2, POST_SITE(verbs->context));
}
