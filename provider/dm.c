#include "dm.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "mr.h"

/* Hardware copies to and from its memory in whole words. */
#define WORD_BYTES 4

struct dm {
	struct ibv_dm verbs;
	uint32_t handle;
	uint8_t *bytes;
	size_t length_bytes;
};

/* Returns NULL if the range is not all inside. */
static uint8_t *locate(struct ibv_dm *verbs, uint64_t offset_bytes, size_t length_bytes)
{
	struct dm *dm = container_of(verbs, struct dm, verbs);

	if (offset_bytes > dm->length_bytes || length_bytes > dm->length_bytes - offset_bytes)
		return NULL;
	return dm->bytes + offset_bytes;
}

static int copy_in(struct ibv_dm *verbs, uint64_t offset_bytes, const void *from,
		   size_t length_bytes)
{
	uint8_t *to = locate(verbs, offset_bytes, length_bytes);

	if ((offset_bytes | length_bytes) % WORD_BYTES)
		return result_of(EINVAL);
	if (to)
		memcpy(to, from, length_bytes);
	return result_of(to ? 0 : EFAULT);
}

static int copy_out(void *to, struct ibv_dm *verbs, uint64_t offset_bytes, size_t length_bytes)
{
	const uint8_t *from = locate(verbs, offset_bytes, length_bytes);

	if ((offset_bytes | length_bytes) % WORD_BYTES)
		return result_of(EINVAL);
	if (from)
		memcpy(to, from, length_bytes);
	return result_of(from ? 0 : EFAULT);
}

struct ibv_dm *dm_alloc(struct ibv_context *context, struct ibv_alloc_dm_attr *attributes)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_ALLOC_DM, 0);
	struct softhca_reply reply;

	if (attributes->comp_mask)
		return fail_with(EINVAL, NULL);

	struct dm *dm = calloc(1, sizeof(*dm));
	command.dm_bytes = attributes->length;
	int error = dm ? context_call(context, &command, &reply) : ENOMEM;
	if (error)
		return fail_with(error, dm);

	/* Shared, because a forked child sees the same device. */
	dm->bytes = mmap(NULL, attributes->length, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (dm->bytes == MAP_FAILED) {
		context_destroy(context, reply.handle, NULL);
		return fail_with(ENOMEM, dm);
	}
	dm->verbs = (struct ibv_dm){ .context = context,
				     .memcpy_to_dm = copy_in,
				     .memcpy_from_dm = copy_out };
	dm->handle = reply.handle;
	dm->length_bytes = attributes->length;
	return &dm->verbs;
}

struct ibv_mr *dm_register(struct ibv_pd *pd, struct ibv_dm *verbs, uint64_t offset_bytes,
			   size_t length_bytes, unsigned int access)
{
	const uint8_t *start = locate(verbs, offset_bytes, length_bytes);

	if (!start || verbs->context != pd->context || !(access & IBV_ACCESS_ZERO_BASED) ||
	    (access & IBV_ACCESS_ON_DEMAND))
		return fail_with(EINVAL, NULL);
	return mr_create(
		pd, (struct softhca_reg_mr){ .kind = SOFTHCA_MR_DEVICE_MEMORY,
					     .dm = container_of(verbs, struct dm, verbs)->handle,
					     .address = (uintptr_t)start,
					     .length_bytes = length_bytes,
					     .access = access });
}

int dm_free(struct ibv_dm *verbs)
{
	struct dm *dm = container_of(verbs, struct dm, verbs);
	int error = context_destroy(verbs->context, dm->handle, NULL);
	if (error)
		return error;

	munmap(dm->bytes, dm->length_bytes);
	free(dm);
	return 0;
}
