#include "server/control/event_backlog.h"

#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_BACKLOG_BYTES (16 << 20)

/* A cookie can come to mean a new object. The withdrawn events are always the earlier ones. */
struct tally {
	uint64_t cookie;
	uint32_t withdrawn;
	uint32_t waiting;
};

static int compare_cookies(const void *a, const void *b)
{
	uint64_t left, right;

	memcpy(&left, a, sizeof(left));
	memcpy(&right, b, sizeof(right));
	return (left > right) - (left < right);
}

static struct tally *find_tally(const struct event_backlog *backlog, const void *cookie)
{
	struct tally **found = tfind(cookie, &backlog->tallies, compare_cookies);

	return found ? *found : NULL;
}

static struct tally *add_tally(struct event_backlog *backlog, const void *cookie)
{
	struct tally *tally = calloc(1, sizeof(*tally));
	if (!tally)
		return NULL;

	memcpy(&tally->cookie, cookie, sizeof(tally->cookie));
	if (tsearch(tally, &backlog->tallies, compare_cookies))
		return tally;
	free(tally);
	return NULL;
}

static bool count_as_waiting(struct event_backlog *backlog, const void *cookie)
{
	struct tally *tally = find_tally(backlog, cookie) ?: add_tally(backlog, cookie);

	if (tally)
		tally->waiting++;
	return tally;
}

static size_t used_bytes(const struct event_backlog *backlog)
{
	return backlog->end_bytes - backlog->front_bytes;
}

static void move_front(struct event_backlog *backlog, size_t front_bytes)
{
	size_t size_bytes = used_bytes(backlog);

	memmove(backlog->records + front_bytes, backlog->records + backlog->front_bytes,
		size_bytes);
	backlog->front_bytes = front_bytes;
	backlog->end_bytes = front_bytes + size_bytes;
}

static bool make_room(struct event_backlog *backlog, size_t added_bytes)
{
	if (used_bytes(backlog) >= MAX_BACKLOG_BYTES)
		return false;
	if (backlog->front_bytes > used_bytes(backlog))
		move_front(backlog, 0);
	if (backlog->end_bytes + added_bytes <= backlog->room_bytes)
		return true;

	size_t room_bytes = MAX(2 * (backlog->end_bytes + added_bytes), PIPE_BUF);
	uint8_t *records = realloc(backlog->records, room_bytes);
	if (!records)
		return false;
	backlog->records = records;
	backlog->room_bytes = room_bytes;
	return true;
}

bool event_backlog_add(struct event_backlog *backlog, const void *record)
{
	if (!make_room(backlog, backlog->record_bytes) || !count_as_waiting(backlog, record))
		return false;
	memcpy(backlog->records + backlog->end_bytes, record, backlog->record_bytes);
	backlog->end_bytes += backlog->record_bytes;
	return true;
}

size_t event_backlog_put_back(struct event_backlog *backlog, const uint8_t *records,
			      size_t size_bytes)
{
	size_t record_bytes = backlog->record_bytes;

	if (!make_room(backlog, size_bytes))
		return size_bytes;
	move_front(backlog, size_bytes);
	while (size_bytes && count_as_waiting(backlog, records + size_bytes - record_bytes)) {
		size_bytes -= record_bytes;
		memcpy(backlog->records + size_bytes, records + size_bytes, record_bytes);
	}
	backlog->front_bytes = size_bytes;
	return size_bytes;
}

uint32_t event_backlog_withdraw(struct event_backlog *backlog, uint64_t cookie)
{
	struct tally *tally = find_tally(backlog, &cookie);
	if (!tally)
		return 0;

	uint32_t count = tally->waiting;
	tally->withdrawn += count;
	tally->waiting = 0;
	return count;
}

static void remove_front(struct event_backlog *backlog)
{
	struct tally *tally = find_tally(backlog, backlog->records + backlog->front_bytes);

	if (tally->withdrawn)
		tally->withdrawn--;
	else
		tally->waiting--;
	if (!tally->withdrawn && !tally->waiting) {
		tdelete(tally, &backlog->tallies, compare_cookies);
		free(tally);
	}
	backlog->front_bytes += backlog->record_bytes;
}

/* A write of up to PIPE_BUF is all or nothing, so no record is ever split. */
static size_t bytes_to_send(const struct event_backlog *backlog)
{
	const uint8_t *front = backlog->records + backlog->front_bytes;
	size_t most_bytes = MIN(used_bytes(backlog), PIPE_BUF);
	size_t size_bytes = 0;

	while (size_bytes < most_bytes && !find_tally(backlog, front + size_bytes)->withdrawn)
		size_bytes += backlog->record_bytes;
	return size_bytes;
}

void event_backlog_drain(struct event_backlog *backlog, int fd)
{
	while (!event_backlog_is_empty(backlog)) {
		size_t size_bytes = bytes_to_send(backlog);

		if (size_bytes &&
		    write(fd, backlog->records + backlog->front_bytes, size_bytes) <= 0)
			return;

		size_t sent_until_bytes = backlog->front_bytes + size_bytes;
		do
			remove_front(backlog);
		while (backlog->front_bytes < sent_until_bytes);
	}
}

void event_backlog_clear(struct event_backlog *backlog)
{
	tdestroy(backlog->tallies, free);
	free(backlog->records);
	*backlog = (struct event_backlog){ .record_bytes = backlog->record_bytes };
}
