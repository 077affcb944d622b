/* What a run does with its findings: it shows them, counts them, and writes them as JSON. */
#pragma once

#include <jansson.h>

#include "cli/options.h"

struct report {
	const struct options *options;
	FILE *file; /* or NULL */
	json_t *findings;
	json_t *left_out;
	uint64_t json_failures; /* before the report was begun */
	uint64_t failures;	/* findings that are neither notes nor allowed */
};

/* Opens the file now, so that a bad name costs no run. Says what is wrong if it returns false. */
bool report_open(struct report *report, const struct options *options);
void report_add(void *report, const struct softhca_finding *finding);
bool report_close(struct report *report, int exit_status);
