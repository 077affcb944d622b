/* Small things that the host and the command line need from the kernel. */
#pragma once

#include <limits.h>

#include "softhca/util.h"

uint64_t monotonic_ns(void);
/* Never 0. */
uint64_t random_token(void);
bool find_own_program(char path[PATH_MAX]);
/* Whether the other end of a socket has been closed. */
bool has_hung_up(int fd);
/* A descriptor that polls readable once the process has ended, or -1. */
int open_pidfd(uint32_t pid);
#define THREAD_STAT_BYTES 512
/*
 * Reads "PID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND FLAGS ..." from /proc into
 * `line`, and returns where the state's letter is. Or NULL.
 */
char *read_thread_stat(uint32_t pid, uint32_t thread, char line[THREAD_STAT_BYTES]);
/* Whether a message can be sent on a socket, with room to spare for several more. */
bool has_room_to_spare(int fd);
/* Whether an errno value means that memory or descriptors have run out. */
bool is_shortage(int error);
/* Points stdin, stdout and stderr at /dev/null. It needs no free descriptor. */
void silence_standard_streams(void);
/* Takes a process group of its own, and gives up its controlling terminal. */
void leave_terminal(void);
