#include "host/cm_host.h"

#include <errno.h>

int cm_host_create(struct emulator *emulator, struct cm_host **created)
{
	*created = NULL;
	return 0;
}

void cm_host_destroy(struct cm_host *host)
{
}

int cm_host_open_channel(struct call *call)
{
	return EOPNOTSUPP;
}

int cm_host_call(struct call *call)
{
	return EOPNOTSUPP;
}

void cm_host_close_abandoned(struct cm_host *host)
{
}

bool cm_host_has_channels(const struct cm_host *host)
{
	return false;
}
