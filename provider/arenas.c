#include "arenas.h"

#include <sys/mman.h>
#include <unistd.h>

#include "context.h"
#include "memcheck.h"

static int map(struct context *context, uint32_t index)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_MAP_ARENA, 0);
	struct softhca_reply reply;
	int fd;

	command.arena = index;
	int error = context_call_with_fds(&context->verbs.context, &command, -1, &reply, &fd);
	if (error)
		return error;

	void *base = mmap(NULL, reply.arena_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (base == MAP_FAILED)
		return ENOMEM;
	context->arenas[index].size_bytes = reply.arena_bytes;
	context->arenas[index].base = base;
	return 0;
}

static int map_once(struct context *context, uint32_t index)
{
	if (index >= SOFTHCA_MAX_ARENAS)
		return EPROTO;
	if (context->arenas[index].base)
		return 0;

	int cancel_state = connection_hold();
	int error = context->arenas[index].base ? 0 : map(context, index);
	connection_release(cancel_state);
	return error;
}

void arenas_unmap_all(struct context *context)
{
	for (uint32_t i = 0; i < SOFTHCA_MAX_ARENAS; i++)
		if (context->arenas[i].base)
			munmap(context->arenas[i].base, context->arenas[i].size_bytes);
}

void *arenas_locate(struct context *context, struct softhca_location location)
{
	int error = map_once(context, location.arena);

	if (!error && location.offset_bytes >= context->arenas[location.arena].size_bytes)
		error = EPROTO;
	return result_of(error) ? NULL :
				  context->arenas[location.arena].base + location.offset_bytes;
}

int arenas_map_ring(struct context *context, const struct softhca_ring_layout *layout,
		    struct softhca_ring *ring)
{
	if (!layout->slot_count)
		return 0;

	struct softhca_ring_header *header = arenas_locate(context, layout->header);
	uint8_t *slots = header ? arenas_locate(context, layout->slots) : NULL;
	if (!slots)
		return errno;
	/* The memory may have been a send queue, with a request's unused fields in it. */
	memcheck_define(header, sizeof(*header));
	memcheck_define(slots, (size_t)layout->slot_count * layout->slot_bytes);
	/* What a resize doesn't change, other threads read without the ring's lock. */
	if (!ring->header)
		*ring = (struct softhca_ring){ header, slots, *layout };
	ring->slots = slots;
	ring->layout.slots = layout->slots;
	ring->layout.capacity = layout->capacity;
	ring->layout.slot_count = layout->slot_count;
	return 0;
}

/*
 * A move can't be undone, so the new place is mapped first, and no other thread's command may take
 * it meanwhile. A size beyond every limit is left for the command to refuse.
 */
int arenas_resize_ring(struct context *context, struct softhca_ring *ring, uint32_t capacity,
		       struct softhca_command *command, struct softhca_reply *reply,
		       const struct softhca_ring_layout *moved)
{
	struct ibv_context *verbs = &context->verbs.context;
	struct softhca_command question = softhca_command_for(SOFTHCA_FIND_ROOM, 0);
	int cancel_state = connection_hold();

	question.block_bytes = round_up_to_power_of_two(capacity) * ring->layout.slot_bytes;
	int error = context_call(verbs, &question, reply);
	if (!error)
		error = map_once(context, reply->block.arena);
	else if (error == EINVAL)
		error = 0;
	if (!error)
		error = context_call(verbs, command, reply);
	if (!error)
		error = arenas_map_ring(context, moved, ring);
	connection_release(cancel_state);
	return error;
}
