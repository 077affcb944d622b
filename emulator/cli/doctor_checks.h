/*
 * What softhca needs of a machine. Each check tries a need with the code that relies on it, and
 * says what it found, with the cure for a fault.
 */
#pragma once

#include "cli/attachment.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* softhca works, but slowly or not for every program */
	VERDICT_FAILED,
};

struct examination {
	const struct options *options;
	char probe[PATH_MAX];
	struct attachment attachment;
	bool is_attached;
	int interrupted_by; /* a signal, or 0 */
};

struct check {
	const char *name;
	enum verdict (*make)(struct examination *examination);
	bool needs_the_earlier;
};

/* In order, ending in one with no name. */
extern const struct check doctor_checks[];
