#include "server/idling.h"

#include <string.h>

#include "server/system.h"

#define HOLD_FOR_PROGRAM_NS (8 * NS_PER_US)
#define HOLD_FOR_NETWORK_NS (40 * NS_PER_US)
/* After these, each further failure doubles the number of chances that are let pass. */
#define FORGIVEN_FAILURES 2
#define MAX_DOUBLINGS 10

#define LINGER_NS (200 * NS_PER_US)

/* Abstentions grow this long only beside threads that stay busy. */
#define LASTING_CROWD_NS (16 * NS_PER_MS)
/* Long enough for a program on another CPU to wake from its nap, and post. */
#define HOLD_IN_CROWD_NS (40 * NS_PER_US)

void idling_note_work(struct idling *idling, enum activity activity)
{
	if (idling->is_holding)
		idling->histories[idling->latest].failed_holds = 0;
	idling->is_holding = false;
	idling->activity |= activity;
}

void idling_forget(struct idling *idling)
{
	memset(idling->histories, 0, sizeof(idling->histories));
}

/* The peer's turn comes after a request has left, and after the ACK that precedes its answer. */
static uint64_t hold_time_ns(const struct idling *idling)
{
	bool is_peers_turn = idling->latest == ACTIVITY_RECEIVED ||
			     (idling->has_network && idling->latest == ACTIVITY_SENT);

	return is_peers_turn ? HOLD_FOR_NETWORK_NS : HOLD_FOR_PROGRAM_NS;
}

/*
 * Once for each kind, so that work from other CPUs can't keep this one from its programs. In a
 * crowd it may hold again and again, since the CPU would most likely go to a stranger.
 */
static void consider_holding(struct idling *idling, uint64_t now_ns)
{
	struct idle_history *history = &idling->histories[idling->latest];
	bool is_in_crowd = abstention_holds(&history->abstention, now_ns) &&
			   history->abstention.length_ns >= LASTING_CROWD_NS;

	if (idling->held & BIT(idling->latest) && !is_in_crowd)
		return;
	if (history->holds_to_skip) {
		history->holds_to_skip--;
		return;
	}
	idling->held |= BIT(idling->latest);
	idling->is_holding = true;
	idling->hold_until_ns = now_ns + (is_in_crowd ? HOLD_IN_CROWD_NS : hold_time_ns(idling));
}

static void note_failed_hold(struct idle_history *history)
{
	if (history->failed_holds < FORGIVEN_FAILURES + MAX_DOUBLINGS)
		history->failed_holds++;
	if (history->failed_holds > FORGIVEN_FAILURES)
		history->holds_to_skip = BIT(history->failed_holds - FORGIVEN_FAILURES);
}

bool idling_stay_awake(struct idling *idling)
{
	uint64_t now_ns = monotonic_ns();

	if (idling->activity) {
		idling->latest = idling->activity;
		idling->activity = 0;
		idling->last_work_ns = now_ns;
		consider_holding(idling, now_ns);
	}
	if (idling->is_holding && now_ns < idling->hold_until_ns)
		return true;

	struct idle_history *history = &idling->histories[idling->latest];
	if (idling->is_holding)
		note_failed_hold(history);
	idling->is_holding = false;
	idling->held = 0;
	if (now_ns >= idling->last_work_ns + LINGER_NS ||
	    abstention_holds(&history->abstention, now_ns))
		return false;
	/* Holding might have avoided a slow yield, so it then gets a fresh start. */
	if (!abstention_try_yield(&history->abstention, now_ns))
		history->failed_holds = history->holds_to_skip = 0;
	return true;
}
