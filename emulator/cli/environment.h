/* The environment variables that put a program on an emulator. */
#pragma once

#include "softhca/util.h"

#define MAX_VARIABLES 5

struct environment {
	struct {
		const char *name;
		char *value;
	} variables[MAX_VARIABLES];
	uint32_t count;
};

/* Each keeps what the variable holds already. `run` may be 0. Says what went wrong. */
bool environment_compose(const char *folder, uint64_t run, struct environment *environment);
void environment_free(struct environment *environment);

/* Takes this process off any emulator, from its next exec on. */
void environment_detach(void);
