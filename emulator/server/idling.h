/*
 * What the emulator does with its CPU when it has run out of work. It often shares that CPU with a
 * program, or with its peer, and then this choice decides the latency.
 *
 * 1. It holds the CPU for some microseconds, if more work has lately come that soon: an answer from
 *    a thread on another CPU. Where the answer needs this CPU, holding fails, and is tried rarely.
 * 2. It lingers: it yields the CPU between looks for work. A program that posts meanwhile needs no
 *    system call to wake it.
 * 3. It sleeps.
 *
 * Beside threads that don't yield back, it abstains from lingering: see softhca/abstention.h. If
 * that lasts, it holds longer and more often instead.
 */
#pragma once

#include "softhca/abstention.h"

/* Work is told apart by these flags, because what the programs do next depends on it. */
enum activity {
	ACTIVITY_SENT = BIT(0),	    /* QPs had turns */
	ACTIVITY_RECEIVED = BIT(1), /* packets came by UDP */
	ACTIVITY_COMMAND = BIT(2),  /* or any other callback */
	ACTIVITY_KINDS = BIT(3)
};

/* How holding and lingering have fared after one kind of work. */
struct idle_history {
	uint32_t failed_holds; /* in a row */
	uint32_t holds_to_skip;
	struct abstention abstention;
};

struct idling {
	bool has_network;
	struct idle_history histories[ACTIVITY_KINDS];
	enum activity activity; /* since it last ran out of work */
	enum activity latest;	/* before that */
	uint64_t last_work_ns;

	uint32_t held; /* the kinds after which it has held since it last gave up the CPU */
	bool is_holding;
	uint64_t hold_until_ns;
};

void idling_note_work(struct idling *idling, enum activity activity);

/* What was learned on one CPU doesn't hold on another. */
void idling_forget(struct idling *idling);

/* Whether work is found by looking for it, rather than by being woken. */
static inline bool idling_is_looking(const struct idling *idling, uint64_t now_ns)
{
	return idling->is_holding ||
	       !abstention_holds(&idling->histories[idling->latest].abstention, now_ns);
}

/* Holds or lingers for a moment. Returns false if it is time to sleep instead. */
bool idling_stay_awake(struct idling *idling);
