/* The checker turns observations into findings: a program's mistakes, in words. */
#pragma once

#include "hca/hca.h"

struct checker {
	struct observer observer;
	/* Shows a finding to whoever runs the process. */
	void (*tell)(struct checker *checker, const struct process *process, const char *text);
};

/* `tell` must be set. */
void checker_start(struct checker *checker, struct hca *hca);
