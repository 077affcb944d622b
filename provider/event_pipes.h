/*
 * Writing to async_fd and to completion channels once the emulator no longer does: see
 * softhca/event_pipe.h. Nothing here blocks, as long as one caller at a time uses a pipe.
 */
#pragma once

#include <rdma/ib_user_verbs.h>
#include <stdbool.h>
#include <stddef.h>

struct event_pipe {
	int fd; /* the program's own, or -1 */
	size_t record_bytes;
};

/* A completion event is just the first word of `record`. Returns false if there is no room yet. */
bool event_pipe_post(struct event_pipe pipe, struct ib_uverbs_async_event_desc record);
/* Takes back the unread events about an object. */
void event_pipe_withdraw(struct event_pipe pipe, const void *object);
/* Unless an event waits, makes the pipe readable, and the next attempt to get an event fail. */
void event_pipe_fail_one_wait(struct event_pipe pipe);
