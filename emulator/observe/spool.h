/*
 * Writes records to a file from a thread of its own, so that a slow disk or a stuck reader never
 * stalls the emulator. What doesn't fit the buffer is left out, a whole record at a time, and
 * counted.
 */
#pragma once

#include <sys/uio.h>

#include "softhca/util.h"

struct spool;

struct spool_losses {
	uint64_t records;	  /* that found the buffer full */
	uint64_t unwritten_bytes; /* that were taken, but never reached the file */
	int error;		  /* of the first write that failed */
};

/* Takes `fd` in any case. Unless it is a plain file, it should be non-blocking. */
int spool_open(int fd, struct spool **opened);
void spool_add(struct spool *spool, const struct iovec *parts, size_t part_count);
/* Waits for the rest to be written, but only for as long as the file keeps taking it. */
struct spool_losses spool_close(struct spool *spool);
