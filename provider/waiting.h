/*
 * How a program that waits by polling lets the emulator run, which may need this very CPU.
 *
 * It yields. Beside threads that don't yield back (softhca/abstention.h) it naps instead: it sleeps
 * until the emulator has news for this process (softhca/doorbell.h). The program may be polling
 * other things too, so a nap lasts no longer than a yield has lately done, and at most 16 ms.
 * While a QP has a backlog (schedule/yielding.h), a nap costs its stream nothing and each wake-up
 * takes time from the emulators. So naps then last the whole 16 ms, and go on for a while after the
 * abstention.
 *
 * A thread that does little between its naps moves to the emulator's CPU.
 */
#pragma once

#include "context.h"
#include "softhca/abstention.h"

/* What the process knew when a CQ was last found empty. Zero at first. */
struct empty_poll {
	_Atomic uint32_t news;
	_Atomic uint32_t progress;
	_Atomic bool has_napped; /* since either of those changed */
};

/* For a poll that has found its CQ empty, and holds no lock. It then has to look again. */
struct timed_yield waiting_for_completion(struct context *context, struct empty_poll *previous);
/*
 * After that, with the CQ's lock. A slow yield is no reason to nap if a fast stream has completed
 * meanwhile: the time went to the emulators, and each wake-up would interrupt them.
 */
void waiting_judge_yield(struct timed_yield yield, const struct softhca_ring *cq);
/* For a poll that has found a completion. */
void waiting_note_progress(void);

static inline uint32_t waiting_count_writes(const struct context *context)
{
	return context->doorbell->writes.count;
}

/*
 * After a post to an idle queue: the program may spin on memory next, and call no verb. So it
 * yields here. If its posts have each been answered by a WRITE, it yields or naps until the next
 * one. `writes` is their count from before the post.
 */
void waiting_after_post(struct context *context, uint32_t writes);
