#include "cq.h"

#include <stdlib.h>

#include "pd.h"
#include "races.h"
#include "refuse.h"
#include "watcher.h"

struct ibv_cq *cq_create(struct ibv_context *context, int capacity,
			 struct ibv_comp_channel *channel, int vector)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_CREATE_CQ, 0);
	struct softhca_reply reply;

	if (vector < 0 || vector >= context->num_comp_vectors)
		return REFUSE_OBJECT(context, "ibv_create_cq", EINVAL,
				     "comp_vector is %d, but num_comp_vectors is %d. Give one from "
				     "0 to below that.",
				     vector, context->num_comp_vectors);
	if (channel && channel->context != context)
		return REFUSE_OBJECT(
			context, "ibv_create_cq", EINVAL,
			"Its channel belongs to another context. Make both in the same one.");

	struct cq *cq = calloc(1, sizeof(*cq));
	command.cookie = (uintptr_t)cq;
	command.cq.capacity = (uint32_t)capacity;
	command.cq.has_channel = channel != NULL;
	int channel_fd = channel ? channel->fd : -1;
	int error =
		cq ? context_call_with_fds(context, &command, channel_fd, &reply, NULL) : ENOMEM;
	if (error)
		return fail_with(error, cq);

	cq->context = to_context(context);
	error = arenas_map_ring(cq->context, &reply.cq, &cq->ring);
	if (!error)
		error = fatal_add_cq(cq, channel);
	if (error) {
		context_destroy(context, reply.handle, NULL);
		return fail_with(error, cq);
	}
	pthread_mutex_init(&cq->lock, NULL);
	cq->verbs.handle = reply.handle;
	cq->verbs.cqe = (int)reply.cq.capacity;
	return &cq->verbs;
}

int cq_resize(struct ibv_cq *verbs, int capacity)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_RESIZE_CQ, verbs->handle);
	struct softhca_reply reply;
	struct cq *cq = to_cq(verbs);

	/* mlx5 keeps one entry back, and then rounds up. */
	uint32_t spare = cq->context->flags & SOFTHCA_HAS_MLX5_QUEUE_SIZES ? 1 : 0;

	command.cq.capacity = (uint32_t)capacity;
	pthread_mutex_lock(&cq->lock);
	int error = arenas_resize_ring(cq->context, &cq->ring, command.cq.capacity + spare,
				       &command, &reply, &reply.cq);
	/* An emulator that died in the act may have wiped the CQEs. Their WQEs will be flushed. */
	if (error == EIO)
		cq_purge_queue(cq, &(struct softhca_ring){ 0 });
	verbs->cqe = (int)cq->ring.layout.capacity;
	pthread_mutex_unlock(&cq->lock);
	return result_of(error);
}

int cq_destroy(struct ibv_cq *verbs)
{
	struct softhca_events_read read;
	struct cq *cq = to_cq(verbs);
	int error = context_destroy(verbs->context, verbs->handle, &read);
	if (error)
		return error;

	fatal_remove_cq(cq);
	context_await_acknowledgements(
		verbs->context, &verbs->mutex, &verbs->cond, &verbs->comp_events_completed,
		(struct softhca_notice){ SOFTHCA_NOTICE_CQ_EVENTS_OWED, verbs->handle,
					 .produced = read.completion });
	context_await_acknowledgements(
		verbs->context, &verbs->mutex, &verbs->cond, &verbs->async_events_completed,
		(struct softhca_notice){ SOFTHCA_NOTICE_CQ_ASYNC_EVENTS_OWED, verbs->handle,
					 .produced = read.async });
	pd_unuse(cq->parent_domain);
	pthread_mutex_destroy(&cq->lock);
	fatal_free(verbs->context, cq, &cq->remains);
	return 0;
}

static void free_slots(struct cq *cq, const struct softhca_cqe *cqe)
{
	struct softhca_ring_header *queue = arenas_locate(cq->context, cqe->queue);

	if (races_are_watched)
		races_complete(queue, cqe);
	/* An addition, because the CQEs of an SRQ come through many CQs, in any order. */
	if (queue)
		atomic_fetch_add_explicit(&queue->tail, cqe->slots, memory_order_release);
}

static bool has_flag(const struct cq *cq, enum softhca_context_flag flag)
{
	return cq->verbs.channel && (cq->context->flags & flag);
}

static bool is_empty(const struct cq *cq)
{
	return atomic_load_explicit(&cq->ring.header->tail, memory_order_relaxed) ==
	       atomic_load_explicit(&cq->ring.header->head, memory_order_acquire);
}

static bool take_written(struct cq *cq, struct softhca_cqe *cqe)
{
	struct softhca_ring_header *header = cq->ring.header;
	uint32_t tail = atomic_load_explicit(&header->tail, memory_order_relaxed);

	if (is_empty(cq))
		return false;
	*cqe = *(struct softhca_cqe *)softhca_ring_slot(&cq->ring, tail);
	atomic_store_explicit(&header->tail, tail + 1, memory_order_release);
	free_slots(cq, cqe);
	waiting_note_progress();
	return true;
}

/* The death has to be known before the ring is found empty, or a last CQE could be overtaken. */
bool cq_take(struct cq *cq, struct softhca_cqe *cqe)
{
	if (context_is_dead(cq->context))
		return take_written(cq, cqe) || fatal_flush_next(cq, cqe);
	if (has_flag(cq, SOFTHCA_SHUFFLES) && cq_shuffle_hides_next(cq))
		return false;
	return take_written(cq, cqe);
}

/*
 * The adapter is a process too, and may be waiting for this very CPU. The wait comes before the
 * poll's answer is taken, because it can last milliseconds. Programs trust "empty" to be fresh:
 * one that reads a disconnection next gives up on the requests that have not completed.
 */
void cq_begin_poll(struct cq *cq)
{
	pthread_mutex_lock(&cq->lock);
	if (!is_empty(cq) || context_is_dead(cq->context))
		return;
	pthread_mutex_unlock(&cq->lock);
	watcher_resume(cq->context);
	if (has_flag(cq, SOFTHCA_SHUFFLES))
		cq_shuffle_delay_poll(cq);

	struct timed_yield yield = waiting_for_completion(cq->context, &cq->empty_poll);
	pthread_mutex_lock(&cq->lock);
	waiting_judge_yield(yield, &cq->ring);
}

int cq_end_empty_poll(struct cq *cq)
{
	bool is_in_vain = context_is_dead(cq->context) && fatal_polls_in_vain(cq);

	pthread_mutex_unlock(&cq->lock);
	return result_of(is_in_vain ? EIO : 0);
}

int cq_poll(struct ibv_cq *verbs, int wanted, struct ibv_wc *completions)
{
	struct cq *cq = to_cq(verbs);
	struct softhca_cqe cqe;
	int count = 0;

	cq_begin_poll(cq);
	while (count < wanted && cq_take(cq, &cqe))
		completions[count++] = (struct ibv_wc){
			.wr_id = cqe.wr_id,
			.status = cqe.status,
			.opcode = cqe.opcode,
			.vendor_err = cqe.vendor_error,
			.byte_len = cqe.length_bytes,
			.imm_data = cqe_immediate(&cqe),
			.qp_num = cqe.qpn,
			.src_qp = cqe.source_qpn,
			.wc_flags = cqe.flags,
			.slid = cqe.source_lid,
			.sl = cqe.service_level,
			.dlid_path_bits = cqe.path_bits,
			.pkey_index = cqe.pkey_index,
		};
	if (!count)
		return -cq_end_empty_poll(cq);
	pthread_mutex_unlock(&cq->lock);
	return count;
}

static int ask_for_event(struct cq *cq)
{
	struct softhca_command command =
		softhca_command_for(SOFTHCA_CHECK_ARMING, cq->verbs.handle);
	struct softhca_reply reply;

	return context_call(cq->verbs.context, &command, &reply);
}

/*
 * Arming for any completion is not undone by arming for solicited ones. The other way round, the
 * first arming's head stays: the emulator may be about to raise the event that it is owed.
 * tests/models/arming.pml follows this function step for step.
 */
int cq_arm(struct ibv_cq *verbs, int solicited_only)
{
	enum softhca_arming arming = solicited_only ? SOFTHCA_ARMED_SOLICITED : SOFTHCA_ARMED_ANY;
	struct cq *cq = to_cq(verbs);
	struct softhca_ring_header *header = cq->ring.header;
	bool is_lenient = has_flag(cq, SOFTHCA_ARMS_LENIENTLY);

	if (has_flag(cq, SOFTHCA_SHUFFLES))
		cq_shuffle_delay_arming(cq);

	/* To a lenient CQ, all that is unpolled counts as having come later. */
	uint32_t since = atomic_load(is_lenient ? &header->tail : &header->head);
	uint64_t before = atomic_load(&header->arm);

	while (softhca_arm_kind(before) < arming) {
		uint32_t head = softhca_arm_kind(before) ? softhca_arm_head(before) : since;

		if (atomic_compare_exchange_weak(&header->arm, &before,
						 softhca_arm_word(arming, head)))
			break;
	}
	/* Pairs with the emulator's fence: either it sees the arming, or the next poll its CQE. */
	atomic_thread_fence(memory_order_seq_cst);
	watcher_resume(cq->context);

	int error = is_lenient && atomic_load(&header->head) != since ? ask_for_event(cq) : 0;
	if (!context_is_dead(cq->context))
		return result_of(error);
	fatal_wake(cq);
	return 0;
}

static bool is_from(const struct softhca_cqe *cqe, const struct softhca_ring *queue)
{
	return queue && !memcmp(&cqe->queue, &queue->layout.header, sizeof(cqe->queue));
}

/* The emulator writes only beyond the head, so the CQEs that stay are moved up towards it. */
static void purge(struct cq *cq, const uint32_t *qpn, const struct softhca_ring *queue)
{
	struct softhca_ring_header *header = cq->ring.header;
	uint32_t tail = atomic_load_explicit(&header->tail, memory_order_relaxed);
	uint32_t index = atomic_load_explicit(&header->head, memory_order_acquire);
	uint32_t new_tail = index;

	while (index != tail) {
		const struct softhca_cqe *cqe = softhca_ring_slot(&cq->ring, --index);

		if (qpn ? cqe->qpn != *qpn : !is_from(cqe, queue))
			memmove(softhca_ring_slot(&cq->ring, --new_tail), cqe, sizeof(*cqe));
		else if (qpn && is_from(cqe, queue))
			free_slots(cq, cqe);
	}
	atomic_store_explicit(&header->tail, new_tail, memory_order_release);
}

void cq_purge_qp(struct cq *cq, uint32_t qpn, const struct softhca_ring *srq)
{
	purge(cq, &qpn, srq);
}

void cq_purge_queue(struct cq *cq, const struct softhca_ring *queue)
{
	purge(cq, NULL, queue);
}
