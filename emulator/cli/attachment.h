/* A command's hold on its emulator, which it finds, or starts if need be. */
#pragma once

#include <sys/types.h>

#include "cli/options.h"
#include "host/folder.h"

/* The argument with which `softhca serve` is started in the background. */
#define SPAWNED_ARGUMENT "--spawned"
/* There it reads its settings from this descriptor, and replies once it is ready. */
#define SPAWNED_FD 3

struct attachment {
	struct folder folder;
	int connection;
	uint64_t run;
	pid_t spawned; /* the emulator, if this command started it */
};

/* If `shell` is not 0, the emulator stays for as long as that process. Says what went wrong. */
bool attachment_open(const struct options *options, pid_t shell, struct attachment *attachment);
/* Shows what the emulator still has to say, and waits for it if it leaves now. */
void attachment_close(struct attachment *attachment);
