/* The environment variables that put a program on an emulator. */
#pragma once

#include <limits.h>

#include "cli/attachment.h"

#define MAX_VARIABLES 6

struct environment {
	struct {
		const char *name;
		char *value;
	} variables[MAX_VARIABLES];
	uint32_t count;
};

/* A file that is installed beside the provider. Says what went wrong. */
bool environment_find_file(const char *name, char path[PATH_MAX]);
/* The folder that holds the provider and the preload library. Says what went wrong. */
bool environment_find_libraries(char folder[PATH_MAX]);

/* Each keeps what the variable holds already. `run` may be 0. Says what went wrong. */
bool environment_compose(const struct attachment *attachment, uint64_t run,
			 struct environment *environment);
void environment_free(struct environment *environment);

/* For a process that is on no emulator. The caller frees the array. NULL for want of memory. */
char **environment_without_emulator(void);
