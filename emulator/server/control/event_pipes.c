#include "server/control/event_pipes.h"

#include <limits.h>
#include <rdma/ib_user_verbs.h>
#include <search.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "server/annex.h"
#include "server/control/event_backlog.h"
#include "softhca/event_pipe.h"

/* With two pages, one can be filled while the program reads the other. */
#define NARROW_PIPE_BYTES (2 * (size_t)getpagesize())

/* Both formats begin with the cookie. A completion event is nothing more. */
typedef struct ib_uverbs_async_event_desc event_record;

struct event_pipe {
	struct event_sink sink;
	struct event_pipes *pipes;
	struct ev_loop *loop;
	struct annexed end; /* it is here while there is a backlog */
	ev_io room_watcher;
	ino_t inode;
	uint32_t references;
	struct event_backlog backlog;
	/* Room for all that the pipe holds, because withdrawing must not fail. */
	uint8_t *unread;
	size_t capacity_bytes;
	bool is_narrow;
};

static int compare_pipes(const void *a, const void *b)
{
	const struct event_pipe *left = a, *right = b;

	if (left->inode != right->inode)
		return left->inode < right->inode ? -1 : 1;
	return (int)left->backlog.record_bytes - (int)right->backlog.record_bytes;
}

static size_t count_unread_bytes(int fd)
{
	int count = 0;

	ioctl(fd, FIONREAD, &count);
	return (size_t)MAX(count, 0);
}

static void widen(struct event_pipe *pipe)
{
	if (pipe->is_narrow)
		fcntl(pipe->end.fd, F_SETPIPE_SZ, (int)pipe->capacity_bytes);
	pipe->is_narrow = false;
}

static void drain_backlog(struct event_pipe *pipe)
{
	event_backlog_drain(&pipe->backlog, pipe->end.fd);
	if (!event_backlog_is_empty(&pipe->backlog))
		return;
	ev_io_stop(pipe->loop, &pipe->room_watcher);
	widen(pipe);
}

static void on_room(struct ev_loop *loop, ev_io *watcher, int events)
{
	drain_backlog(container_of(watcher, struct event_pipe, room_watcher));
}

static void wait_for_room(struct event_pipe *pipe)
{
	if (ev_is_active(&pipe->room_watcher))
		return;
	ev_io_set(&pipe->room_watcher, pipe->end.fd, EV_WRITE);
	ev_io_start(pipe->loop, &pipe->room_watcher);
}

static bool write_record(struct event_pipe *pipe, const event_record *record)
{
	int fd = annex_borrow(&pipe->end);
	bool is_written = write(fd, record, pipe->backlog.record_bytes) > 0;

	annex_give_back(&pipe->end, fd);
	return is_written;
}

static bool post(struct event_sink *sink, uint64_t cookie, enum ibv_event_type type)
{
	struct event_pipe *pipe = container_of(sink, struct event_pipe, sink);
	event_record record = { .element = cookie, .event_type = type };

	if (event_backlog_is_empty(&pipe->backlog) && write_record(pipe, &record))
		return true;
	if (!annex_recall(&pipe->end) || !event_backlog_add(&pipe->backlog, &record))
		return false;
	wait_for_room(pipe);
	return true;
}

/* Looks at a copy, because emptying the pipe would hide the other events for a moment. */
static bool may_hold(const struct event_pipe *pipe, int fd, uint64_t cookie)
{
	uint8_t records[PIPE_BUF];
	size_t unread_bytes = count_unread_bytes(fd);
	int copy[2];

	if (!unread_bytes)
		return false;
	if (unread_bytes > PIPE_BUF || pipe2(copy, O_NONBLOCK | O_CLOEXEC))
		return true;

	bool copied = tee(fd, copy[1], PIPE_BUF, SPLICE_F_NONBLOCK) > 0;
	ssize_t size_bytes = copied ? read(copy[0], records, sizeof(records)) : -1;
	close(copy[0]);
	close(copy[1]);
	for (ssize_t at = 0; at + (ssize_t)sizeof(cookie) <= size_bytes;
	     at += (ssize_t)pipe->backlog.record_bytes)
		if (!memcmp(records + at, &cookie, sizeof(cookie)))
			return true;
	return size_bytes < 0;
}

/* A program may have made its pipe larger. */
static void grow_to_hold(struct event_pipe *pipe, size_t size_bytes)
{
	uint8_t *larger =
		size_bytes > pipe->capacity_bytes ? realloc(pipe->unread, size_bytes) : NULL;

	if (larger) {
		pipe->unread = larger;
		pipe->capacity_bytes = size_bytes;
	}
}

/*
 * Each withdrawal rewrites the pipe, so destroying many objects would cost the square of their
 * number. A full pipe is therefore made narrow, and the later events wait in the backlog, until
 * that is empty. That needs the descriptor outside the annex. Returns how many bytes of `unread`
 * still belong in the pipe.
 */
static size_t narrow(struct event_pipe *pipe, size_t size_bytes)
{
	const uint8_t *later = pipe->unread + NARROW_PIPE_BYTES;

	if (size_bytes <= NARROW_PIPE_BYTES || pipe->end.room)
		return size_bytes;

	size_t left_bytes =
		event_backlog_put_back(&pipe->backlog, later, size_bytes - NARROW_PIPE_BYTES);
	pipe->is_narrow =
		!left_bytes && fcntl(pipe->end.fd, F_SETPIPE_SZ, (int)NARROW_PIPE_BYTES) > 0;
	wait_for_room(pipe);
	return NARROW_PIPE_BYTES + left_bytes;
}

/* What came out of the pipe fits into it again. */
static uint32_t withdraw_from_pipe(struct event_pipe *pipe, int fd, uint64_t cookie)
{
	size_t record_bytes = pipe->backlog.record_bytes;

	grow_to_hold(pipe, count_unread_bytes(fd));

	ssize_t taken = read(fd, pipe->unread, pipe->capacity_bytes);
	size_t taken_bytes = (size_t)MAX(taken, 0);
	size_t kept_bytes =
		softhca_events_leave_out(cookie, pipe->unread, taken_bytes, record_bytes);
	size_t written_bytes = narrow(pipe, kept_bytes);
	if (written_bytes)
		(void)!write(fd, pipe->unread, written_bytes);
	if (!written_bytes && !event_backlog_is_empty(&pipe->backlog))
		drain_backlog(pipe);
	return (uint32_t)((taken_bytes - kept_bytes) / record_bytes);
}

static uint32_t withdraw(struct event_sink *sink, uint64_t cookie)
{
	struct event_pipe *pipe = container_of(sink, struct event_pipe, sink);
	uint32_t count = event_backlog_withdraw(&pipe->backlog, cookie);
	int fd = annex_borrow(&pipe->end);

	if (may_hold(pipe, fd, cookie))
		count += withdraw_from_pipe(pipe, fd, cookie);
	annex_give_back(&pipe->end, fd);
	return count;
}

static void release(struct event_sink *sink)
{
	struct event_pipe *pipe = container_of(sink, struct event_pipe, sink);

	if (--pipe->references)
		return;
	ev_io_stop(pipe->loop, &pipe->room_watcher);
	widen(pipe);
	annex_close(&pipe->end);
	tdelete(pipe, &pipe->pipes->tree, compare_pipes);
	event_backlog_clear(&pipe->backlog);
	free(pipe->unread);
	free(pipe);
}

ino_t event_pipes_inode(const struct event_sink *sink)
{
	return container_of(sink, struct event_pipe, sink)->inode;
}

bool event_pipes_is_empty(const struct event_sink *sink)
{
	const struct event_pipe *pipe = container_of(sink, struct event_pipe, sink);
	int fd = annex_borrow(&pipe->end);
	bool is_empty = !count_unread_bytes(fd);

	annex_give_back(&pipe->end, fd);
	return is_empty;
}

static int create(const struct event_pipe *model, int fd, struct event_pipe **created)
{
	int own_fd;
	struct event_pipe *pipe = malloc(sizeof(*pipe));
	int error = pipe ? softhca_pipe_reopen(fd, O_RDWR | O_NONBLOCK, &own_fd) : ENOMEM;
	if (error) {
		free(pipe);
		return error;
	}

	int capacity_bytes = fcntl(own_fd, F_GETPIPE_SZ);
	*pipe = *model;
	pipe->end = ANNEXED(own_fd);
	ev_io_init(&pipe->room_watcher, on_room, own_fd, EV_WRITE);
	grow_to_hold(pipe, (size_t)MAX(capacity_bytes, PIPE_BUF));
	if (!pipe->unread || !tsearch(pipe, &pipe->pipes->tree, compare_pipes)) {
		release(&pipe->sink);
		return ENOMEM;
	}
	*created = pipe;
	return 0;
}

int event_pipes_open(struct event_pipes *pipes, struct ev_loop *loop, int fd,
		     enum event_format format, struct event_sink **opened)
{
	struct stat status;

	/* A descriptor that was sent and didn't arrive found the emulator's table full. */
	if (fd < 0)
		return EMFILE;
	if (fstat(fd, &status) || !S_ISFIFO(status.st_mode))
		return EBADF;

	const struct event_pipe model = {
		.sink = { .post = post, .withdraw = withdraw, .release = release },
		.pipes = pipes,
		.loop = loop,
		.inode = status.st_ino,
		.references = 1,
		.backlog.record_bytes = format == EVENTS_ASYNC ?
						sizeof(event_record) :
						sizeof(struct ib_uverbs_comp_event_desc),
	};
	struct event_pipe **found = tfind(&model, &pipes->tree, compare_pipes);
	if (found) {
		(*found)->references++;
		*opened = &(*found)->sink;
		return 0;
	}

	struct event_pipe *pipe;
	int error = create(&model, fd, &pipe);
	if (error)
		return error;
	if (format == EVENTS_ASYNC)
		annex_store(&pipe->end);
	*opened = &pipe->sink;
	return 0;
}

struct lent_pipe {
	struct end_watcher writing_end;
	LIST_ENTRY(lent_pipe) link;
};

static void close_lent(struct end_watcher *watcher)
{
	struct lent_pipe *pipe = container_of(watcher, struct lent_pipe, writing_end);

	end_watcher_close(watcher);
	LIST_REMOVE(pipe, link);
	free(pipe);
}

int event_pipes_lend(struct lent_pipes *pipes, struct ev_loop *loop, int *reading_end)
{
	int ends[2];
	struct lent_pipe *pipe = calloc(1, sizeof(*pipe));
	int error = pipe ? softhca_event_pipe_create(ends) : ENOMEM;
	if (error) {
		free(pipe);
		return error;
	}
	end_watcher_start(&pipe->writing_end, loop, ends[1], close_lent);
	LIST_INSERT_HEAD(pipes, pipe, link);
	*reading_end = ends[0];
	return 0;
}

void event_pipes_close_lent(struct lent_pipes *pipes)
{
	for (struct lent_pipe *pipe = LIST_FIRST(pipes), *next; pipe; pipe = next) {
		next = LIST_NEXT(pipe, link);
		close_lent(&pipe->writing_end);
	}
}
