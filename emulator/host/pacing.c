#include "host/pacing.h"

#include <sched.h>
#include <string.h>

#include "host/system.h"

#define HOLD_FOR_PROGRAM_NS (8 * NS_PER_US)
#define HOLD_FOR_NETWORK_NS (40 * NS_PER_US)
/* After these, each further failure doubles the number of chances that are let pass. */
#define FORGIVEN_FAILURES 2
#define MAX_DOUBLINGS 10

#define LINGER_NS (200 * NS_PER_US)
#define SLOW_YIELD_NS (500 * NS_PER_US)
/* Doubled each time that lingering is tried again and fails at once. */
#define SHORTEST_ABSTENTION_NS (2 * NS_PER_MS)
#define LONGEST_ABSTENTION_NS (256 * NS_PER_MS)

void pacing_note_work(struct pacing *pacing, enum activity activity)
{
	if (pacing->holding)
		pacing->holding->failures = 0;
	pacing->holding = NULL;
	pacing->activity |= activity;
}

/* The peer's turn comes after a request has left, and after the ACK that precedes its answer. */
static uint64_t hold_time_ns(const struct pacing *pacing, enum activity activity)
{
	bool is_peers_turn =
		activity == ACTIVITY_RECEIVED || (pacing->has_network && activity == ACTIVITY_SENT);

	return is_peers_turn ? HOLD_FOR_NETWORK_NS : HOLD_FOR_PROGRAM_NS;
}

/* Once for each kind, so that work from other CPUs can't keep this one from its programs. */
static void consider_holding(struct pacing *pacing, enum activity activity, uint64_t now_ns)
{
	struct hold *hold = &pacing->holds[activity];

	if (pacing->held & BIT(activity))
		return;
	if (hold->skips_left) {
		hold->skips_left--;
		return;
	}
	pacing->held |= BIT(activity);
	pacing->holding = hold;
	pacing->hold_until_ns = now_ns + hold_time_ns(pacing, activity);
}

static void give_up_holding(struct pacing *pacing)
{
	struct hold *hold = pacing->holding;

	hold->failures = MIN(hold->failures + 1, FORGIVEN_FAILURES + MAX_DOUBLINGS);
	if (hold->failures > FORGIVEN_FAILURES)
		hold->skips_left = BIT(hold->failures - FORGIVEN_FAILURES);
	pacing->holding = NULL;
}

static void yield(struct pacing *pacing, uint64_t now_ns)
{
	sched_yield();

	uint64_t back_ns = monotonic_ns();
	if (back_ns - now_ns < SLOW_YIELD_NS)
		return;
	if (now_ns - pacing->abstain_until_ns < pacing->abstention_ns)
		pacing->abstention_ns = MIN(2 * pacing->abstention_ns, LONGEST_ABSTENTION_NS);
	else
		pacing->abstention_ns = SHORTEST_ABSTENTION_NS;
	pacing->abstain_until_ns = back_ns + pacing->abstention_ns;
	/* It has a new neighbour, so what it has learnt about holding is out of date. */
	memset(pacing->holds, 0, sizeof(pacing->holds));
}

bool pacing_stay_awake(struct pacing *pacing)
{
	uint64_t now_ns = monotonic_ns();

	if (pacing->activity) {
		consider_holding(pacing, pacing->activity, now_ns);
		pacing->activity = 0;
		pacing->last_work_ns = now_ns;
	}
	if (pacing->holding && now_ns < pacing->hold_until_ns)
		return true;
	if (pacing->holding)
		give_up_holding(pacing);

	pacing->held = 0;
	if (now_ns >= pacing->last_work_ns + LINGER_NS || now_ns < pacing->abstain_until_ns)
		return false;
	yield(pacing, now_ns);
	return true;
}
