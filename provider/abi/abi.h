/*
 * What libibverbs shares with its providers but does not publish. No distribution ships that
 * header, so the layouts are declared here. They are the same from rdma-core 36 to 65, except for
 * the table in ops.h and the public structs that they embed. Only this folder knows about versions.
 */
#pragma once

#include <infiniband/verbs.h>

#include "softhca/util.h"
#include "softhca/version.h"

struct abi_device {
	struct ibv_device verbs;
	/* libibverbs' own: its driver, a reference count, a list node, sysfs data and flags. */
	uint64_t library_part[6];
};

struct abi_match {
	void *driver_data;
	const char *modalias;
	uint16_t pci_vendor;
	uint16_t pci_device;
	uint8_t kind;
};
#define ABI_MATCH_MODALIAS 2

struct abi_driver {
	const char *name;
	uint32_t lowest_kernel_abi;
	uint32_t highest_kernel_abi;
	const struct abi_match *matches; /* ends in an entry of zeroes */
	void *static_providers;
	void *match_device;
	struct verbs_context *(*open_context)(struct ibv_device *device, int command_fd,
					      void *data);
	void *import_context;
	struct abi_device *(*create_device)(void *sysfs_device);
	void (*destroy_device)(struct abi_device *device);
};

enum abi_mr_type {
	ABI_MR_PLAIN,
	ABI_MR_NULL,
};

struct abi_mr {
	struct ibv_mr verbs;
	enum abi_mr_type type;
	int access;
};

struct abi_qp {
	union {
		struct ibv_qp verbs;
		struct ibv_qp_ex extended;
	};
	uint32_t features;
	void *xrcd;
};
/* ibv_qp_to_qp_ex() works on this QP. */
#define ABI_QP_EXTENDED BIT(1)

struct abi_ops;

void abi_register_driver(const struct abi_driver *driver);

/* Takes `command_fd`, and closes it on failure. `context_offset` is that of the verbs_context. */
void *abi_create_context(struct ibv_device *device, int command_fd, size_t size_bytes,
			 size_t context_offset, const struct abi_ops *ops);
/* Closes the command and async descriptors. The memory is the caller's to free. */
void abi_finish_context(struct verbs_context *context);

/* Atomic write came with rdma-core 44. These two do nothing before that. */
uint64_t abi_atomic_write_flag(void);
void abi_set_atomic_write(struct ibv_qp_ex *qp, void (*post)(struct ibv_qp_ex *qp, uint32_t rkey,
							     uint64_t address, const void *value));
