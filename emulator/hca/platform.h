/*
 * All that the core needs from the world outside it. The server provides these with real processes,
 * shared memory and pipes; the unit tests provide them with plain memory.
 */
#pragma once

#include <sys/queue.h>

#include "softhca/command.h"
#include "wire/address.h"

enum direction {
	FROM_PROCESS,
	TO_PROCESS,
};

/* One piece of a transfer between a process's memory and the emulator's. */
struct copy {
	uint64_t address;
	uint8_t *buffer;
	size_t length_bytes;
};

enum atomic_kind {
	ATOMIC_FETCH_ADD,
	ATOMIC_COMPARE_SWAP,
	ATOMIC_WRITE,
};

struct atomic {
	enum atomic_kind kind;
	uint64_t address;
	uint64_t operand;
	uint64_t compare;
};

/*
 * A way into registered memory. Each MR has one, and its windows borrow it. Addresses are the
 * program's. Copies through one and the same region_memory are made in one call.
 */
struct region_memory {
	const struct region_operations *operations;
};

struct region_operations {
	/* Makes the copies in order, and returns how many succeeded before one failed. */
	size_t (*copy)(struct region_memory *memory, enum direction direction,
		       const struct copy *copies, size_t count);
	/* Returns false if the word can't be reached. A write leaves `*original` alone. */
	bool (*atomic)(struct region_memory *memory, const struct atomic *atomic,
		       uint64_t *original);
	void (*release)(struct region_memory *memory);
};

struct object;

/* A process that uses verbs. It outlives its death for as long as objects name it. */
struct process {
	/*
	 * Makes the copies in order, and returns how many succeeded before one failed. A failure
	 * sets `gone` if the cause is that the program no longer exists.
	 */
	size_t (*transfer)(struct process *process, enum direction direction,
			   const struct copy *copies, size_t count);
	/* Gives an MR its way in. If this is NULL, all share `by_address`: see region_memory.h. */
	int (*open_region)(const struct object *mr, const struct softhca_reg_mr *request,
			   struct region_memory **opened);
	struct region_memory by_address;
	void (*release)(struct process *process);
	uint32_t references;
	bool gone;
	bool uses_userfaults;
	bool has_stalled_page; /* its userfaultfd has left a fault unanswered */
	uint64_t registered_bytes;
	uint32_t qps_created;
	uint32_t news; /* see schedule/yielding.h */
	/* For observers. */
	void (*locate)(const struct process *process, const struct softhca_stack *stack,
		       struct softhca_site *site); /* or NULL */
	const struct host *host;		   /* or NULL */
	void *stacks;				   /* a tree of <search.h>: see stacks.h */
	uint32_t pid;
	uint64_t run;
	uint64_t shadow_offset; /* see softhca/shadow.h; or 0 */
	uint64_t packets_sent;	/* by its QPs, ACKs too */
	char program[SOFTHCA_NAME_BYTES];
};

static inline struct process *process_hold(struct process *process)
{
	process->references++;
	return process;
}

static inline void process_drop(struct process *process)
{
	if (!--process->references)
		process->release(process);
}

/* Zeroed memory that a context's processes can map. */
struct shared_memory {
	void *(*allocate)(struct shared_memory *memory, size_t size_bytes,
			  struct softhca_location *location);
	void (*free)(struct shared_memory *memory, size_t size_bytes,
		     struct softhca_location location);
};

/* An async_fd or a completion channel. */
struct event_sink {
	/* Returns false if the event was lost, because the program reads none. */
	bool (*post)(struct event_sink *sink, uint64_t cookie, enum ibv_event_type type);
	/* Takes back the unread events of one object, and returns their number. */
	uint32_t (*withdraw)(struct event_sink *sink, uint64_t cookie);
	void (*release)(struct event_sink *sink);
	LIST_HEAD(, cq) cqs; /* that use it as their channel; zero at first */
};

struct port;

/* The network's side of multicast. Joins are counted, and each is matched by a leave. */
struct group_link {
	int (*join)(struct group_link *link, struct port *port, const struct in6_addr *address);
	void (*leave)(struct group_link *link, struct port *port, const struct in6_addr *address);
};

/* The host's routing table, for addresses that are not this emulator's. */
struct ip_routes {
	bool (*lacks)(struct ip_routes *routes, const struct in6_addr *source,
		      const struct in6_addr *destination);
};
