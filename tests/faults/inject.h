/* Running `softhca inject` from a test. Inside a run, it reaches that run's emulator. */
#pragma once

#include <stdio.h>

#include "fixture/fixture.h"

/* The arguments are split at spaces. What they ask for has happened by the time this returns. */
void inject_line(char *arguments);

#define inject(...)                                        \
	do {                                               \
		char line[256];                            \
		snprintf(line, sizeof(line), __VA_ARGS__); \
		inject_line(line);                         \
	} while (0)

const char *device_of(const struct side *side);
