/*
 * This process's connection to the emulator. It is made on first use, and anew in a forked child,
 * because the emulator reaches a process's memory through it. One command runs at a time.
 */
#pragma once

#include "softhca/command.h"

void connection_init(void);

/* As softhca_call(). */
int connection_call(const struct softhca_command *command, int fd_out, struct softhca_reply *reply,
		    int *fd_in);
