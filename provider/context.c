#include "context.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "memcheck.h"
#include "softhca/event_pipe.h"

void *fail_with(int error, void *object)
{
	free(object);
	errno = error;
	return NULL;
}

int context_call_with_fd(struct ibv_context *verbs, struct softhca_command *command, int fd,
			 struct softhca_reply *reply)
{
	command->context = to_context(verbs)->token;
	return connection_call(command, fd, reply, NULL);
}

int context_call(struct ibv_context *verbs, struct softhca_command *command,
		 struct softhca_reply *reply)
{
	return context_call_with_fd(verbs, command, -1, reply);
}

int context_destroy(struct ibv_context *verbs, uint32_t handle,
		    struct softhca_events_read *events_read)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_DESTROY, handle);
	struct softhca_reply reply;
	int error = context_call(verbs, &command, &reply);

	if (!error && events_read)
		*events_read = reply.events_read;
	return result_of(error);
}

int context_count_call(struct ibv_context *verbs, enum softhca_local_call call)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_COUNT_CALL, call);
	struct softhca_reply reply;

	return context_call(verbs, &command, &reply);
}

bool context_notify(struct context *context, const struct softhca_notice *notice)
{
	bool added = softhca_notices_add(context->notices, notice);

	context_ring_doorbell(context, SOFTHCA_DOORBELL_NOTICES);
	return added;
}

void context_await_acknowledgements(struct ibv_context *verbs, pthread_mutex_t *mutex,
				    pthread_cond_t *condition, const uint32_t *acknowledged,
				    struct softhca_notice owed)
{
	struct timespec deadline;
	bool is_overdue = false;

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	pthread_mutex_lock(mutex);
	while ((int32_t)(owed.produced - *acknowledged) > 0 && !is_overdue)
		is_overdue = pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &deadline);

	owed.consumed = *acknowledged;
	if ((int32_t)(owed.produced - owed.consumed) > 0)
		context_notify(to_context(verbs), &owed);
	while ((int32_t)(owed.produced - *acknowledged) > 0)
		pthread_cond_wait(condition, mutex);
	pthread_mutex_unlock(mutex);
}

static void map_arena(struct context *context, uint32_t index)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_MAP_ARENA, 0);
	struct softhca_reply reply;
	int fd;

	command.context = context->token;
	command.arena = index;
	if (connection_call(&command, -1, &reply, &fd) || fd < 0)
		return;

	void *base = mmap(NULL, reply.arena_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (base == MAP_FAILED)
		return;
	context->arenas[index].size_bytes = reply.arena_bytes;
	context->arenas[index].base = base;
}

void *context_locate(struct context *context, struct softhca_location location)
{
	if (location.arena >= SOFTHCA_MAX_ARENAS)
		return NULL;

	struct mapping *arena = &context->arenas[location.arena];
	if (!arena->base) {
		pthread_mutex_lock(&context->arena_lock);
		if (!arena->base)
			map_arena(context, location.arena);
		pthread_mutex_unlock(&context->arena_lock);
	}
	return arena->base && location.offset_bytes < arena->size_bytes ?
		       arena->base + location.offset_bytes :
		       NULL;
}

int context_map_ring(struct context *context, const struct softhca_ring_layout *layout,
		     struct softhca_ring *ring)
{
	if (!layout->slot_count)
		return 0;

	struct softhca_ring mapped = { context_locate(context, layout->header),
				       context_locate(context, layout->slots), *layout };
	if (!mapped.header || !mapped.slots)
		return ENOMEM;
	/* The memory may have been a send queue, with a request's unused fields in it. */
	memcheck_define(mapped.header, sizeof(*mapped.header));
	memcheck_define(mapped.slots, (size_t)layout->slot_count * layout->slot_bytes);
	*ring = mapped;
	return 0;
}

void context_ring_doorbell(struct context *context, uint32_t bit)
{
	int cancel_state;

	if (!softhca_doorbell_ring(context->doorbell, bit))
		return;
	/* Posting is no cancellation point on hardware. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	send(context->doorbell_fd, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
	pthread_setcancelstate(cancel_state, NULL);
}

static int attach(struct context *context)
{
	struct ibv_context *verbs = &context->verbs.context;
	struct softhca_command command = softhca_command_for(SOFTHCA_OPEN_CONTEXT, 0);
	struct softhca_reply reply;

	snprintf(command.device_name, sizeof(command.device_name), "%s", verbs->device->name);
	int error = softhca_event_pipe_create(&verbs->async_fd);
	if (!error)
		error = connection_call(&command, verbs->async_fd, &reply, &context->doorbell_fd);
	if (error)
		return error;
	if (context->doorbell_fd < 0)
		return EMFILE;

	context->token = reply.context.token;
	context->doorbell = context_locate(context, reply.context.doorbell);
	context->notices = context_locate(context, reply.context.notices);
	context->habits = reply.context.habits;
	return context->doorbell && context->notices ? 0 : ENOMEM;
}

struct verbs_context *context_open(struct ibv_device *device, int command_fd,
				   const struct abi_ops *ops)
{
	struct context *context = abi_create_context(device, command_fd, sizeof(*context),
						     offsetof(struct context, verbs), ops);
	if (!context)
		return NULL;

	context->doorbell_fd = -1;
	context->verbs.context.num_comp_vectors = COMPLETION_VECTORS;
	pthread_mutex_init(&context->arena_lock, NULL);

	int error = attach(context);
	if (error) {
		context_close(&context->verbs.context);
		return fail_with(error, NULL);
	}
	return &context->verbs;
}

void context_close(struct ibv_context *verbs)
{
	struct context *context = to_context(verbs);
	struct softhca_command announcement = softhca_command_for(SOFTHCA_ANNOUNCE_CLOSE, 0);
	struct softhca_command command = softhca_command_for(SOFTHCA_CLOSE_CONTEXT, 0);
	struct softhca_reply reply;

	/* Closing the socket would do. The command makes sure that no data lands after the return.
	 */
	if (context->doorbell_fd >= 0) {
		context_call(verbs, &announcement, &reply);
		close(context->doorbell_fd);
		context_call(verbs, &command, &reply);
	}
	for (uint32_t i = 0; i < SOFTHCA_MAX_ARENAS; i++)
		if (context->arenas[i].base)
			munmap(context->arenas[i].base, context->arenas[i].size_bytes);
	pthread_mutex_destroy(&context->arena_lock);
	abi_finish_context(&context->verbs);
	free(context);
}
