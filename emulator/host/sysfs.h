/*
 * The files that the kernel would provide, as the trees `sys` and `dev` in the emulator's folder.
 * The preload library sends programs there.
 */
#pragma once

#include "host/folder.h"
#include "observe/counters.h"

int sysfs_create(const struct folder *folder, const struct hca *hca);

/* After an injected incident has changed them. */
int sysfs_write_ports(const struct folder *folder, const struct hca *hca);

/* The preload library asks for this whenever a program opens a counter. */
int sysfs_write_counters(const struct folder *folder, const struct hca *hca,
			 const struct counters *counters);
