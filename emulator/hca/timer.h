/* The core's timers, in one pairing heap. They live in their owners, so setting one cannot fail. */
#pragma once

#include "softhca/util.h"

#define TIME_NEVER UINT64_MAX

struct timer {
	void (*expire)(struct timer *timer);
	uint64_t deadline_ns;
	bool pending;
	struct timer *child;
	struct timer *sibling;
	struct timer *previous; /* the sibling before, or else the parent */
};

struct timer_heap {
	struct timer *root;
};

void timer_set(struct timer_heap *heap, struct timer *timer, uint64_t deadline_ns);
void timer_cancel(struct timer_heap *heap, struct timer *timer);
void timer_expire_due(struct timer_heap *heap, uint64_t now_ns);

static inline uint64_t timer_next_deadline(const struct timer_heap *heap)
{
	return heap->root ? heap->root->deadline_ns : TIME_NEVER;
}
