#include "transport/qp.h"

#include <errno.h>
#include <stdlib.h>

#include "hca/queue_sizes.h"
#include "transport/junk.h"
#include "transport/multicast.h"
#include "transport/qp_state.h"
#include "transport/transport.h"

#define NO_DOORBELL_BIT UINT32_MAX

struct type_info {
	enum ibv_qp_type type;
	enum service service;
	bool sends;
	bool has_receives; /* its own queue, or an SRQ that is named at creation */
};

static const struct type_info types[] = {
	{ IBV_QPT_RC, SERVICE_RC, true, true },
	{ IBV_QPT_UC, SERVICE_UC, true, true },
	{ IBV_QPT_UD, SERVICE_UD, true, true },
	{ IBV_QPT_XRC_SEND, SERVICE_XRC, true, false },
	{ IBV_QPT_XRC_RECV, SERVICE_XRC, false, false },
};

static const struct type_info *find_type(uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i].type == type)
			return &types[i];
	return NULL;
}

/* Finds an object for the QP to use. `*error` keeps the first failure. */
static void *take(const struct caller *caller, enum object_kind kind, uint32_t handle, int *error)
{
	struct object *object = *error ? NULL : object_find(caller, kind, handle);

	if (object)
		object_use(object);
	else if (!*error)
		*error = EINVAL;
	return object;
}

static void put(void *object)
{
	if (object)
		object_unuse(object);
}

static int check_queue(const struct caller *caller, uint32_t capacity, uint32_t max_sge)
{
	int error = caller_check_size(caller, LIMIT_QP_WR, capacity);

	return error ? error : caller_check_size(caller, LIMIT_SGE, max_sge);
}

static int add_send_side(const struct caller *caller, const struct softhca_create_qp *request,
			 struct qp *qp)
{
	struct ibv_qp_cap cap = request->cap;
	int error = check_queue(caller, cap.max_send_wr, cap.max_send_sge);
	if (!error)
		error = caller_check_size(caller, LIMIT_INLINE_BYTES, cap.max_inline_data);
	if (!error)
		error = queue_size_sq(caller, qp->type, request->send_ops, &cap);

	qp->context = caller->context;
	qp->pd = take(caller, OBJECT_PD, request->pd, &error);
	qp->send_cq = take(caller, OBJECT_CQ, request->send_cq, &error);
	if (error)
		return error;

	/* Hardware always has room for one SGE, and programs that ask for none rely on it. */
	uint32_t max_sge = MAX(cap.max_send_sge, 1);
	size_t list_bytes = MAX(max_sge * sizeof(struct ibv_sge), cap.max_inline_data);
	error = ring_create(qp->context, cap.max_send_wr,
			    sizeof(struct softhca_send_wqe) + list_bytes, &qp->sq);
	if (error)
		return error;

	qp->sq.layout.max_sge = max_sge;
	qp->signal_all = request->signal_all;
	qp->attributes.cap.max_send_wr = cap.max_send_wr;
	qp->attributes.cap.max_send_sge = max_sge;
	/* As on hardware, whatever fits the slot may be inline. rdma-core's examples need that. */
	qp->attributes.cap.max_inline_data =
		MIN(list_bytes, qp->device->limits[LIMIT_INLINE_BYTES]);
	qp->requester.requests = calloc(qp->sq.layout.slot_count, sizeof(struct request));
	if (!qp->requester.requests)
		return ENOMEM;
	return id_table_add(&qp->context->doorbell_qps, qp, &qp->doorbell_bit);
}

static int add_receive_side(const struct caller *caller, const struct softhca_create_qp *request,
			    struct qp *qp)
{
	struct ibv_qp_cap cap = request->cap;
	int error = request->srq ? 0 : check_queue(caller, cap.max_recv_wr, cap.max_recv_sge);

	qp->recv_cq = take(caller, OBJECT_CQ, request->recv_cq, &error);
	if (request->srq)
		qp->srq = take(caller, OBJECT_SRQ, request->srq, &error);
	if (error)
		return error;
	if (qp->srq && qp->srq->xrcd)
		return REFUSE(caller, EINVAL, CAUSE_BAD_ARGUMENT, .name = "srq");
	if (qp->srq)
		return 0;

	queue_size_rq(caller, &cap);
	qp->attributes.cap.max_recv_wr = cap.max_recv_wr;
	qp->attributes.cap.max_recv_sge = MAX(cap.max_recv_sge, 1);
	return receive_queue_create(qp->context, cap.max_recv_wr, qp->attributes.cap.max_recv_sge,
				    &qp->rq);
}

/* Also undoes a creation that failed halfway. */
static void destroy(struct qp *qp)
{
	OBSERVE(qp->world, OBSERVED_DESTROY, .qp = qp);
	transport_reset(qp);
	id_table_remove(&qp->world->qps, qp->qpn);
	if (qp->context) {
		id_table_remove(&qp->context->doorbell_qps, qp->doorbell_bit);
		ring_destroy(qp->context, &qp->rq.ring);
		ring_destroy(qp->context, &qp->sq);
	}
	put(qp->srq);
	put(qp->recv_cq);
	put(qp->send_cq);
	put(qp->pd);
	qp->device->in_use[LIMIT_QP]--;
	free(qp->requester.requests);
	free(qp);
}

static void qp_handle_finish(struct object *object);
static void qp_handle_retire(struct object *object, const struct process *process);

static const struct object_class qp_handle_class = { .kind = OBJECT_QP,
						     .limit = LIMIT_COUNT,
						     .finish = qp_handle_finish,
						     .retire = qp_handle_retire };

static int add_handle(const struct caller *caller, struct qp *qp, struct xrcd *xrcd,
		      struct qp_handle **added)
{
	int error;
	struct qp_handle *handle = object_create(caller, &qp_handle_class, sizeof(*handle), &error);
	if (!handle)
		return error;

	handle->qp = qp;
	handle->xrcd = xrcd;
	if (xrcd)
		object_use(&xrcd->object);
	LIST_INSERT_HEAD(&qp->handles, handle, link);
	*added = handle;
	return 0;
}

int qp_create(const struct caller *caller, const struct softhca_create_qp *request,
	      struct qp_handle **created)
{
	bool exists_elsewhere =
		request->type == IBV_QPT_RAW_PACKET || request->type == IBV_QPT_DRIVER;
	const struct type_info *type = find_type(request->type);
	if (!type)
		return REFUSE(caller, exists_elsewhere ? EOPNOTSUPP : EINVAL, CAUSE_BAD_ARGUMENT,
			      .name = "qp_type", .value = request->type);

	struct xrcd *xrcd = type->sends ? NULL : object_find(caller, OBJECT_XRCD, request->xrcd);
	if (!type->sends && !xrcd)
		return EINVAL;

	struct qp *qp = calloc(1, sizeof(*qp));
	int error = qp ? caller_reserve(caller, LIMIT_QP, 1) : ENOMEM;
	if (error) {
		free(qp);
		return error;
	}
	qp->world = caller_world(caller);
	qp->device = caller->context->device;
	qp->port = qp->device->ports;
	qp->type = type->type;
	qp->service = type->service;
	qp->ordinal = ++caller->process->qps_created;
	qp->xrc_domain = xrcd ? xrcd->domain : NULL;
	qp->doorbell_bit = NO_DOORBELL_BIT;
	qp->mtu_bytes = qp->port->mtu_bytes;

	if (type->sends)
		error = add_send_side(caller, request, qp);
	if (!error && type->has_receives)
		error = add_receive_side(caller, request, qp);
	if (!error)
		error = id_table_add(&qp->world->qps, qp, &qp->qpn);
	if (!error)
		error = add_handle(caller, qp, xrcd, created);
	if (error)
		destroy(qp);
	return error;
}

int qp_open(const struct caller *caller, struct xrcd *xrcd, uint32_t qpn, struct qp_handle **opened)
{
	struct qp *qp = id_table_find(&caller_world(caller)->qps, qpn);

	if (!qp || qp->xrc_domain != xrcd->domain)
		return REFUSE(caller, EINVAL, CAUSE_BAD_ARGUMENT, .name = "qp_num", .value = qpn);
	return add_handle(caller, qp, xrcd, opened);
}

static void qp_handle_finish(struct object *object)
{
	struct qp_handle *handle = (struct qp_handle *)object;

	/* Only the closing of its context can end a QP that is still attached. */
	multicast_detach_all(handle->qp);
	put(handle->xrcd);
	LIST_REMOVE(handle, link);
	if (LIST_EMPTY(&handle->qp->handles))
		destroy(handle->qp);
}

/* An XRC receive QP lives on for its other handles. */
static void qp_handle_retire(struct object *object, const struct process *process)
{
	struct qp *qp = ((struct qp_handle *)object)->qp;

	if (object->creator == process && qp->context)
		qp_enter_error(qp);
}

void qp_raise(struct qp *qp, enum ibv_event_type type)
{
	struct qp_handle *handle;

	if (qp->holdback) {
		holdback_release_completion(qp);
		cq_publish_all(qp->world);
	}
	LIST_FOREACH(handle, &qp->handles, link)
		object_raise(&handle->object, type);
}

void qp_complete(struct qp *qp, struct cq *cq, struct softhca_cqe *cqe, bool solicited)
{
	cqe->qpn = qp->qpn;
	if (qp->world->shuffles) {
		junk_fill_completion(qp, cqe);
		if (holdback_take_completion(qp, cq, cqe))
			return;
	}
	qp_push_completion(qp, cq, cqe, solicited);
}

void qp_push_completion(struct qp *qp, struct cq *cq, struct softhca_cqe *cqe, bool solicited)
{
	if (cq_push(cq, cqe, solicited)) {
		transport_scheduler(qp)->completed(qp, cq, cqe);
		OBSERVE(qp->world, OBSERVED_COMPLETION, .qp = qp, .completion = { cq, cqe });
	} else if (qp_state(qp) != IBV_QPS_ERR) {
		qp->lost_completion = true;
		transport_schedule(qp);
	}
}
