/*
 * An open device, and what every kind of object needs from it: commands, notices and the
 * doorbell. Errors are positive errno values, until a verb hands them to the program.
 */
#pragma once

#include <errno.h>
#include <pthread.h>

#include "abi/abi.h"
#include "arenas.h"
#include "connection.h"
#include "fatal.h"
#include "held_socket.h"
#include "softhca/notice.h"

#define COMPLETION_VECTORS 16

/* See waiting_after_post(). */
struct ping_pong {
	_Atomic uint32_t writes; /* that had arrived before the latest post */
	_Atomic uint32_t answered_posts;
	_Atomic uint32_t failed_waits; /* lately */
};

struct context {
	struct abi_context verbs;
	uint64_t token;
	struct held_socket doorbell_socket;
	struct softhca_doorbell *doorbell;
	struct softhca_notices *notices;
	uint32_t flags; /* a set of enum softhca_context_flag */
	struct ping_pong ping_pong;
	struct fatal fatal;
	_Atomic uint32_t watched_generation; /* see watcher.h */
	LIST_ENTRY(context) watcher_link;
	struct arena arenas[SOFTHCA_MAX_ARENAS];
};

static inline struct context *to_context(struct ibv_context *verbs)
{
	return container_of(verbs, struct context, verbs.context);
}

/* Once this is true, nothing more is written to the context's rings from outside. */
static inline bool context_has(struct ibv_context *verbs, enum softhca_context_flag flag)
{
	return to_context(verbs)->flags & flag;
}

static inline bool context_is_dead(const struct context *context)
{
	return atomic_load_explicit(&context->fatal.since_ns, memory_order_acquire);
}

struct abi_context *context_open(struct ibv_device *device, int command_fd);
/* `command_fd` is a copy of the cmd_fd of an open device, from this process or another. */
struct abi_context *context_import(struct ibv_device *device, int command_fd);
void context_close(struct ibv_context *verbs);

/* In a dead context, what undoes something succeeds with a reply of zeroes. The rest is EIO. */
int context_call(struct ibv_context *verbs, struct softhca_command *command,
		 struct softhca_reply *reply);
int context_call_with_fds(struct ibv_context *verbs, struct softhca_command *command, int fd_out,
			  struct softhca_reply *reply, int *fd_in);
/* `events_read` may be NULL for an object that has no events. */
int context_destroy(struct ibv_context *verbs, uint32_t handle,
		    struct softhca_events_read *events_read);

void context_ring_doorbell(struct context *context, uint32_t bit);
/* The second half of that, for a caller that has set the bit. */
void context_wake_emulator(struct context *context);

/* Tells the emulator's observers. Returns false if there was no room. */
bool context_notify(struct context *context, const struct softhca_notice *notice);

/* Waits until the program has acknowledged `owed.produced` events. After a second it says so. */
void context_await_acknowledgements(struct ibv_context *verbs, pthread_mutex_t *mutex,
				    pthread_cond_t *condition, const uint32_t *acknowledged,
				    struct softhca_notice owed);

/* For a verb that needs nothing of the emulator: the error that `--fail-call` has for it, or 0. */
int context_count_call(struct ibv_context *verbs, enum softhca_local_call call);

/* For a verb that returns a pointer. Frees `object`, which may be NULL. */
void *fail_with(int error, void *object);

/* For a verb that returns the error. Programs expect it in errno too. */
static inline int result_of(int error)
{
	if (error)
		errno = error;
	return error;
}
