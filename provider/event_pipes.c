/*
 * The pipe never shows an end of file, so a wait is failed with a lone byte: libibverbs takes a
 * short read for an error. That byte is never in the pipe together with an event.
 */
#include "event_pipes.h"

#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "softhca/event_pipe.h"
#include "softhca/util.h"

static size_t count_unread_bytes(struct event_pipe pipe)
{
	int count = 0;

	ioctl(pipe.fd, FIONREAD, &count);
	return (size_t)count;
}

/* What stays goes round to the back, so it ends up in the same order. */
void event_pipe_withdraw(struct event_pipe pipe, const void *object)
{
	size_t left_bytes = count_unread_bytes(pipe);
	uint8_t records[PIPE_BUF];
	int fd;

	if (!left_bytes || softhca_pipe_reopen(pipe.fd, O_RDWR | O_NONBLOCK, &fd))
		return;
	for (ssize_t taken; left_bytes; left_bytes -= (size_t)taken) {
		taken = read(fd, records, MIN(left_bytes, sizeof(records)));
		if (taken <= 0)
			break;
		(void)!write(fd, records,
			     softhca_events_leave_out((uintptr_t)object, records, (size_t)taken,
						      pipe.record_bytes));
	}
	close(fd);
}

bool event_pipe_post(struct event_pipe pipe, struct ib_uverbs_async_event_desc record)
{
	struct pollfd room = { pipe.fd, POLLOUT, 0 };

	if (count_unread_bytes(pipe) == 1)
		event_pipe_withdraw(pipe, NULL);
	return count_unread_bytes(pipe) != 1 && poll(&room, 1, 0) > 0 && (room.revents & POLLOUT) &&
	       write(pipe.fd, &record, pipe.record_bytes) > 0;
}

void event_pipe_fail_one_wait(struct event_pipe pipe)
{
	if (!count_unread_bytes(pipe))
		(void)!write(pipe.fd, "", 1);
}
