/* The connection manager's side of the emulator: its channels' pipes, and the calls on them. */
#pragma once

#include "host/client.h"

struct cm_host;

int cm_host_create(struct emulator *emulator, struct cm_host **created);
/* Closes every channel, and sends the peers what that calls for. */
void cm_host_destroy(struct cm_host *host);

struct cm *cm_host_core(const struct cm_host *host);

int cm_host_open_channel(struct call *call);
int cm_host_call(struct call *call);

/* Closes the channels that no program holds any more, without waiting for the loop to notice. */
void cm_host_close_abandoned(struct cm_host *host);
bool cm_host_has_channels(const struct cm_host *host);
