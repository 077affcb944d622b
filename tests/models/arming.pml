/*
 * Arming a CQ: one thread arms, polls and waits, and another only arms, while the emulator adds
 * completions in batches. Each arming and each completion may be of either kind. Each inline has
 * the name of the C function whose accesses to shared memory it repeats.
 *
 * The claims, once nothing can move: the waiter is not asleep beside a completion of the kind that
 * it armed for, and an event has followed each completion that came while the CQ was armed for it.
 * At all times, there have been no more events than armings.
 *
 * LENIENT is `--lenient-arm`, whose waiter need not poll after arming. Each of these breaks it:
 *	NO_RECHECK		nobody looks at the head after arming
 *	NO_PROVIDER_FENCE	cq_arm() has no fence
 *	NO_EMULATOR_FENCE	cq_check_arming() has none
 *	WIDENING_FORGETS	arming for any completion replaces the head of a solicited arming
 */
#ifndef COMPLETIONS
#define COMPLETIONS 2
#endif
#define THREADS 3

#define HEAD 0
#define TAIL 1
#define ARM 2
#define WORDS 3

#include "memory.pml"

#define UNARMED 0
#define ARMED_SOLICITED 1
#define ARMED_ANY 2
#define ARM_WORD(arming, head) (16 * (arming) + (head))
#define ARM_KIND(word) ((word) / 16)
#define ARM_HEAD(word) ((word) % 16)

byte unread_events;
chan commands = [0] of { bit };
chan replies = [0] of { bit };

/* What the claims need to know. The protocol reads none of it. */
byte unserved_armings;
byte asked_for[2]; /* by each thread, since the last event */
byte armed_for;	   /* the widest of those whose call has returned */
bool event_is_owed;
byte waiter_arming;
byte polled_count;

/* provider/cq.c */

inline cq_arm()
{
	atomic {
		if :: arming = ARMED_SOLICITED :: arming = ARMED_ANY fi;
		asked_for[_pid] = arming;
		unserved_armings++
	};
#ifdef LENIENT
	load(since, TAIL, SEQ_CST);
#else
	load(since, HEAD, SEQ_CST);
#endif
	load(before, ARM, SEQ_CST);
	do
	:: ARM_KIND(before) < arming ->
#ifdef WIDENING_FORGETS
	   wanted = ARM_WORD(arming, since);
#else
	   wanted = ARM_WORD(arming, (ARM_KIND(before) -> ARM_HEAD(before) : since));
#endif
	   compare_exchange(seen, ARM, before, wanted);
	   if
	   :: seen == before -> break
	   :: else -> before = seen
	   fi
	:: else -> break
	od;
#ifdef NO_PROVIDER_FENCE
	skip;
#else
	fence();
#endif
#if defined(LENIENT) && !defined(NO_RECHECK)
	load(seen, HEAD, SEQ_CST);
	if
	:: seen != since -> fence(); commands!0; replies?0
	:: else
	fi;
#endif
	d_step {
		armed_for = (asked_for[_pid] > armed_for -> asked_for[_pid] : armed_for);
		since = 0; before = 0; wanted = 0; seen = 0
	}
}

/* Until the CQ is empty. */
inline cq_poll()
{
	do
	:: load(seen, HEAD, WEAK);
	   if
	   :: seen == polled_count -> seen = 0; break
	   :: else -> atomic { seen = 0; polled_count++; store(TAIL, polled_count, WEAK) }
	   fi
	od
}

active proctype waiter()
{
	byte arming, since, before, wanted, seen;

	do
	::
#if defined(LENIENT) || defined(NO_RECHECK)
	   cq_poll();
	   cq_arm();
#else
	   cq_arm();
	   cq_poll();
#endif
	   waiter_arming = arming;
end:	   d_step { unread_events -> unread_events--; waiter_arming = UNARMED; arming = 0 }
	od
}

active proctype other_thread()
{
	byte arming, since, before, wanted, seen;

	cq_arm();
	arming = 0
}

/* emulator/hca/cq.c. These are private to the emulator. */

byte head, last_solicited;
bool has_solicited;

#define SATISFIES(arming, since) \
	((arming) == ARMED_ANY && head != (since) || \
	 (arming) == ARMED_SOLICITED && has_solicited && last_solicited >= (since))

inline cq_push(solicited)
{
	d_step {
		head < COMPLETIONS;
		if
		:: solicited -> has_solicited = true; last_solicited = head
		:: else
		fi;
		head++;
		event_is_owed = event_is_owed || armed_for == ARMED_ANY ||
				armed_for == ARMED_SOLICITED && solicited
	}
}

inline post_event()
{
	atomic {
		fence(); /* a system call */
		unread_events++;
		assert(unserved_armings > 0);
		unserved_armings--;
		asked_for[0] = UNARMED;
		asked_for[1] = UNARMED;
		armed_for = UNARMED;
		event_is_owed = false
	}
}

inline cq_check_arming()
{
#ifndef NO_EMULATOR_FENCE
	fence();
#endif
	load(arm, ARM, WEAK);
	if
	:: SATISFIES(ARM_KIND(arm), ARM_HEAD(arm)) ->
	   store(ARM, ARM_WORD(UNARMED, head), SEQ_CST);
	   post_event()
	:: else
	fi;
	arm = 0
}

inline cq_publish_all()
{
	store(HEAD, head, WEAK);
	cq_check_arming()
}

active proctype emulator()
{
	byte arm;
	bool is_finished;

	/* It may stop early, so that no later completion hides a lost wake-up. */
end:	do
	:: !is_finished && head < COMPLETIONS ->
	   do
	   :: if :: cq_push(false) :: cq_push(true) fi;
	      if :: head < COMPLETIONS :: break fi
	   od;
	   cq_publish_all();
	   if :: is_finished = true :: skip fi
	:: commands?0 -> cq_check_arming(); replies!0
	od
}

init
{
	run write_back();
	timeout;

	bool wake_up_is_lost = event_is_owed || SATISFIES(waiter_arming, polled_count);
	assert(!wake_up_is_lost)
}
