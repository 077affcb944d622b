/* Running a program on an emulator. To its caller, softhca behaves as that program would. */
#pragma once

#include "cli/attachment.h"

/* As timeout(1) and the shell have them. */
#define EXIT_TIMED_OUT 124
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

struct program {
	char **arguments;
	struct attachment *attachment;
	uint64_t timeout_ns; /* or 0 */
	bool is_silenced;    /* its input and output are /dev/null */
	bool leaves_nothing; /* what it has started ends with it */
	/* Called for each finding as it comes. May be NULL. */
	void (*on_finding)(void *listener, const struct softhca_finding *finding);
	void *listener;

	/* Results. */
	bool timed_out;
	bool lost_emulator;
	int interrupted_by; /* the last signal that told this command to end, or 0 */
};

/* Returns the status that a shell would give. The last findings have been heard by then. */
int program_run(struct program *program);
