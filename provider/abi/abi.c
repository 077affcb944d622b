#include "abi/abi.h"

#include "abi/ops.h"

#define JOIN(a, b) a##b
#define WITH_NUMBER(name, number) JOIN(name, number)
#define verbs_register_driver WITH_NUMBER(verbs_register_driver_, SOFTHCA_PRIVATE_ABI)

#define DRIVER_ID_UNKNOWN 0

/* libibverbs exports these. */
void verbs_register_driver(const struct abi_driver *driver);
void *_verbs_init_and_alloc_context(struct ibv_device *device, int command_fd, size_t size_bytes,
				    struct verbs_context *context_offset, uint32_t driver_id);
void verbs_set_ops(struct verbs_context *context, const struct abi_ops *ops);
void verbs_uninit_context(struct verbs_context *context);

void abi_register_driver(const struct abi_driver *driver)
{
	verbs_register_driver(driver);
}

void *abi_create_context(struct ibv_device *device, int command_fd, size_t size_bytes,
			 size_t context_offset, const struct abi_ops *ops)
{
	char *memory = _verbs_init_and_alloc_context(device, command_fd, size_bytes,
						     (struct verbs_context *)context_offset,
						     DRIVER_ID_UNKNOWN);

	if (memory)
		verbs_set_ops((struct verbs_context *)(memory + context_offset), ops);
	return memory;
}

void abi_finish_context(struct verbs_context *context)
{
	verbs_uninit_context(context);
}

uint64_t abi_atomic_write_flag(void)
{
#if SOFTHCA_RDMA_CORE >= 44
	return IBV_QP_EX_WITH_ATOMIC_WRITE;
#else
	return 0;
#endif
}

void abi_set_atomic_write(struct ibv_qp_ex *qp, void (*post)(struct ibv_qp_ex *qp, uint32_t rkey,
							     uint64_t address, const void *value))
{
#if SOFTHCA_RDMA_CORE >= 44
	qp->wr_atomic_write = post;
#endif
}
