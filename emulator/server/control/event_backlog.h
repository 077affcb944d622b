/*
 * Events that wait for room in a pipe, in order. Withdrawing an object's events takes no walk: they
 * are only counted as withdrawn, and are passed over when they come to the front.
 */
#pragma once

#include "softhca/util.h"

/* It starts as zeroes, but for `record_bytes`. Each record begins with its object's cookie. */
struct event_backlog {
	size_t record_bytes;
	uint8_t *records;
	size_t front_bytes;
	size_t end_bytes;
	size_t room_bytes;
	void *tallies; /* a tree of <search.h>, by cookie */
};

static inline bool event_backlog_is_empty(const struct event_backlog *backlog)
{
	return backlog->front_bytes == backlog->end_bytes;
}

/* Returns false if the event is lost, because too many wait or there is no memory. */
bool event_backlog_add(struct event_backlog *backlog, const void *record);
/*
 * Puts events ahead of all that wait. Returns 0, or if there is no room for the first of them, how
 * many bytes those are.
 */
size_t event_backlog_put_back(struct event_backlog *backlog, const uint8_t *records,
			      size_t size_bytes);
/* Returns how many there were. */
uint32_t event_backlog_withdraw(struct event_backlog *backlog, uint64_t cookie);
/* Writes as many as the pipe takes. */
void event_backlog_drain(struct event_backlog *backlog, int fd);
void event_backlog_clear(struct event_backlog *backlog);
