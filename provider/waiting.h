/*
 * How a program that waits by polling lets the emulator run, which may need this very CPU.
 *
 * It yields. Beside threads that don't yield back (softhca/abstention.h) it naps instead: it sleeps
 * until the emulator has news for this process (softhca/doorbell.h). The program may be polling
 * other things too, so a nap lasts no longer than a yield has lately done, and at most 16 ms.
 */
#pragma once

#include "context.h"

/* What the process knew when a CQ was last found empty. Zero at first. */
struct empty_poll {
	_Atomic uint32_t news;
	_Atomic uint32_t progress;
	_Atomic bool has_napped; /* since either of those changed */
};

/* For a poll that has found its CQ empty, and holds no lock. It then has to look again. */
void waiting_for_completion(struct context *context, struct empty_poll *previous);
/* For a poll that has found a completion. */
void waiting_note_progress(void);

static inline uint32_t waiting_count_writes(const struct context *context)
{
	return context->doorbell->writes.count;
}

/*
 * After a post to an idle queue: the program may spin on memory next, and call no verb. So if its
 * posts have each been answered by a WRITE, this is where it naps, until the next one. `writes` is
 * their count from before the post.
 */
void waiting_after_post(struct context *context, uint32_t writes);
