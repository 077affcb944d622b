/*
 * Threads that sleep on a completion channel while completions wait. A CQ with a channel is looked
 * at four times a second, but only for as long as it holds completions. Thousands of such CQs take
 * turns, so that looking costs no more time than with a few.
 *
 * It is an error only if nothing in the program can still poll the CQ. Otherwise it is a warning;
 * or a note if an event did announce the completions, since a worker may have been told.
 */
#include "observe/check/check.h"

#define LOOK_INTERVAL_NS (STALL_NS / 4)
#define TURN_NS (100 * NS_PER_US)

/*
 * A CQ that is polled only now and then may well share a channel with one that is waited for. The
 * channel's first CQ keeps the answer for a while, so that a round of looks walks the list once.
 */
static bool channel_has_armed_cq(struct checker *checker, const struct event_sink *channel)
{
	const struct cq *cq = LIST_FIRST(&channel->cqs);
	struct watch *watch = watch_get(checker, cq);

	if (!watch)
		return true;
	if (checker->world->now_ns >= watch->channel.known_until_ns) {
		while (cq && !softhca_arm_kind(atomic_load(&cq->ring.header->arm)))
			cq = LIST_NEXT(cq, channel_link);
		watch->channel.has_armed_cq = cq;
		watch->channel.known_until_ns = checker->world->now_ns + LOOK_INTERVAL_NS;
	}
	return watch->channel.has_armed_cq;
}

/* Returns FINDING_COUNT if a wait for the channel would be no mistake. */
static enum finding_code judge(struct checker *checker, const struct cq *cq, uint32_t tail)
{
	switch (softhca_arm_kind(atomic_load(&cq->ring.header->arm))) {
	case SOFTHCA_ARMED_ANY:
		return FINDING_LOST_WAKEUP;
	case SOFTHCA_ARMED_SOLICITED:
		return cq->has_solicited && cq->last_solicited - tail < cq->head - tail ?
			       FINDING_LOST_WAKEUP :
			       FINDING_COUNT;
	default:
		return channel_has_armed_cq(checker, cq->channel) ? FINDING_COUNT :
								    FINDING_CQ_NOT_ARMED;
	}
}

static const char *why_no_event_comes(enum finding_code code, bool were_announced)
{
	if (code == FINDING_CQ_NOT_ARMED)
		return "is not armed, so no event will come. Call ibv_req_notify_cq before the "
		       "first wait, and again after each event.";
	if (were_announced)
		return "its event has been read already, and arming raises one only for later "
		       "completions. After each event, arm the CQ and poll until it is empty.";
	return "was armed only afterwards, and arming raises an event only for later ones. Call "
	       "ibv_req_notify_cq first, then poll until the CQ is empty, and only then wait.";
}

static void report_stuck_thread(struct checker *checker, const struct cq *cq,
				enum finding_code code, enum channel_wait wait, uint32_t tail)
{
	struct draft draft = draft_for_object(code, 0, &cq->object);
	uint32_t waiting = cq->head - tail;
	bool were_announced = cq->head_at_event - tail - 1 < waiting;

	if (wait != WAIT_ENDLESS)
		draft = were_announced ? as_note(draft) : as_warning(draft);
	REPORT(checker, draft,
	       "A thread %s has been blocked on the channel of %s for a second.\nThe CQ holds %u "
	       "unpolled completion%s, but %s%s",
	       phrase_for_process(cq->object.creator).text, phrase_for_object(&cq->object).text,
	       waiting, waiting == 1 ? "" : "s", why_no_event_comes(code, were_announced),
	       wait == WAIT_ENDLESS ? "" :
				      " A timeout or another thread may still lead to a poll.");
}

static uint64_t take_turn(struct checker *checker)
{
	checker->last_cq_turn_ns =
		MAX(checker->last_cq_turn_ns + TURN_NS, checker->world->now_ns + LOOK_INTERVAL_NS);
	return checker->last_cq_turn_ns;
}

static void look(struct timer *timer)
{
	struct watch *watch = container_of(timer, struct watch, timer);
	struct checker *checker = watch->checker;
	const struct cq *cq = watch->subject;
	uint32_t tail = atomic_load(&cq->ring.header->tail);
	uint64_t now_ns = checker->world->now_ns;

	if (tail == cq->head || cq->object.creator->gone)
		return;

	enum finding_code code = tail == watch->position ? judge(checker, cq, tail) : FINDING_COUNT;
	enum channel_wait wait =
		code == FINDING_COUNT ? WAIT_NONE :
					checker->wait_for(checker, cq->object.creator, cq->channel);

	watch->position = tail;
	if (wait != watch->wait) {
		watch->wait = wait;
		watch->since_ns = now_ns;
	} else if (wait != WAIT_NONE && now_ns - watch->since_ns >= STALL_NS) {
		report_stuck_thread(checker, cq, code, wait, tail);
		if (wait == WAIT_ENDLESS)
			return;
		watch->since_ns = now_ns;
	}
	/* wait_for() starts a survey, whose answer only a look that follows soon can collect. */
	watch->is_out_of_turn =
		wait != WAIT_NONE || (code != FINDING_COUNT && !watch->is_out_of_turn);
	timer_set(&checker->world->timers, timer,
		  watch->is_out_of_turn ? now_ns + LOOK_INTERVAL_NS : take_turn(checker));
}

void check_wakeups(struct checker *checker, const struct observation *observation)
{
	struct watch *watch = watch_get(checker, observation->cq);

	if (!watch || watch->timer.pending)
		return;
	watch->position = atomic_load(&observation->cq->ring.header->tail);
	watch->wait = WAIT_NONE;
	watch->timer.expire = look;
	watch->is_out_of_turn = false;
	timer_set(&checker->world->timers, &watch->timer, take_turn(checker));
}
