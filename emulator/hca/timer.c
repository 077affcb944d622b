#include "hca/timer.h"

/* Joins two trees: the later root becomes the first child of the earlier one. */
static struct timer *meld(struct timer *a, struct timer *b)
{
	if (!a || !b)
		return a ? a : b;

	struct timer *parent = b->deadline_ns < a->deadline_ns ? b : a;
	struct timer *child = parent == a ? b : a;

	child->previous = parent;
	child->sibling = parent->child;
	if (parent->child)
		parent->child->previous = child;
	parent->child = child;
	return parent;
}

/* Joins siblings in pairs from the left, then the pairs from the right. */
static struct timer *meld_siblings(struct timer *first)
{
	struct timer *pairs = NULL;
	struct timer *root = NULL;

	while (first) {
		struct timer *second = first->sibling;
		struct timer *rest = second ? second->sibling : NULL;
		struct timer *pair = meld(first, second);

		pair->sibling = pairs;
		pairs = pair;
		first = rest;
	}
	while (pairs) {
		struct timer *rest = pairs->sibling;

		pairs->sibling = NULL;
		root = meld(root, pairs);
		pairs = rest;
	}
	return root;
}

void timer_cancel(struct timer_heap *heap, struct timer *timer)
{
	if (!timer->pending)
		return;
	timer->pending = false;

	if (timer == heap->root) {
		heap->root = NULL;
	} else {
		if (timer->previous->child == timer)
			timer->previous->child = timer->sibling;
		else
			timer->previous->sibling = timer->sibling;
		if (timer->sibling)
			timer->sibling->previous = timer->previous;
	}
	heap->root = meld(heap->root, meld_siblings(timer->child));
}

void timer_set(struct timer_heap *heap, struct timer *timer, uint64_t deadline_ns)
{
	timer_cancel(heap, timer);
	timer->deadline_ns = deadline_ns;
	timer->pending = true;
	timer->child = timer->sibling = timer->previous = NULL;
	heap->root = meld(heap->root, timer);
}

void timer_expire_due(struct timer_heap *heap, uint64_t now_ns)
{
	while (heap->root && heap->root->deadline_ns <= now_ns) {
		struct timer *timer = heap->root;

		timer_cancel(heap, timer);
		timer->expire(timer);
	}
}
