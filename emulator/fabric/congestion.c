#include "fabric/congestion.h"

#include "softhca/clock.h"

/* After this long, nothing is known of the peer's queue any more. */
#define PAUSE_NS (100 * NS_PER_MS)
/* Half of the usual ACK timeout, which a peer that is short of CPU would soon run into. */
#define SLOW_ROUND_TRIP_NS (33 * NS_PER_MS)
/* A small window grows by this part of itself in a round trip. */
#define STEP_DIVISOR 8
/* A large one grows by equal steps, so that senders converge: about this many fill it. */
#define STEPS_TO_LARGEST 32

/* However small the window is, it lets one packet be in flight. */
#define LEAST_AFTER_CNP 4096
/*
 * A loss may be a fault's doing and no queue's. It shows by the packets that follow it, so a window
 * of very few would leave most losses to the slow ACK timeout.
 */
#define LEAST_AFTER_LOSS (INITIAL_WINDOW / 2)
/* The peer may just be far away. */
#define LEAST_AFTER_SLOW_ROUND_TRIP INITIAL_WINDOW

void congestion_init(struct congestion *congestion, uint64_t largest)
{
	*congestion =
		(struct congestion){ .size = MIN(INITIAL_WINDOW, largest), .largest = largest };
}

uint64_t congestion_window(struct congestion *congestion, uint64_t now_ns)
{
	if (!congestion->in_flight && now_ns >= congestion->last_sent_ns + PAUSE_NS) {
		congestion->size = MIN(congestion->size, INITIAL_WINDOW);
		congestion->has_been_cut = false;
	}
	return congestion->size;
}

void congestion_note_sent(struct congestion *congestion, uint64_t weight, uint64_t now_ns)
{
	congestion->in_flight += weight;
	congestion->is_in_use = 2 * congestion->in_flight > congestion->size;
	congestion->last_sent_ns = now_ns;
	if (!congestion->up_to_timed) {
		congestion->up_to_timed = congestion->in_flight;
		congestion->timed_since_ns = now_ns;
	}
}

/* With nothing in flight, this side has no part in the congestion. */
static void cut(struct congestion *congestion, uint64_t least)
{
	if (congestion->sent_before_cut || !congestion->in_flight)
		return;
	congestion->size = MAX(congestion->size / 2, MIN(congestion->size, least));
	congestion->has_been_cut = true;
	congestion->sent_before_cut = congestion->in_flight;
}

static void grow(struct congestion *congestion, uint64_t acknowledged)
{
	uint64_t full_step =
		MAX(congestion->largest / STEPS_TO_LARGEST, INITIAL_WINDOW / STEP_DIVISOR);
	uint64_t step = MIN(congestion->size / STEP_DIVISOR, full_step);
	uint64_t growth = congestion->has_been_cut ?
				  howmany(step * acknowledged, congestion->size) :
				  acknowledged;

	congestion->size = MIN(congestion->size + growth, congestion->largest);
}

void congestion_note_acknowledged(struct congestion *congestion, uint64_t weight, uint64_t now_ns)
{
	if (congestion->up_to_timed && now_ns > congestion->timed_since_ns + SLOW_ROUND_TRIP_NS)
		cut(congestion, LEAST_AFTER_SLOW_ROUND_TRIP);
	if (!congestion->sent_before_cut && congestion->is_in_use)
		grow(congestion, weight);
	congestion_forget(congestion, weight);
}

void congestion_forget(struct congestion *congestion, uint64_t weight)
{
	assert(weight <= congestion->in_flight);
	congestion->in_flight -= weight;
	congestion->sent_before_cut -= MIN(weight, congestion->sent_before_cut);
	congestion->up_to_timed -= MIN(weight, congestion->up_to_timed);
}

void congestion_note_sign(struct congestion *congestion, enum congestion_sign sign)
{
	cut(congestion, sign == CONGESTION_LOSS ? LEAST_AFTER_LOSS : LEAST_AFTER_CNP);
}
