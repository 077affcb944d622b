/* Gives the devices their addresses and MTUs, from the settings and the host's interfaces. */
#pragma once

#include "host/settings.h"

/* Says what is wrong if it returns false. */
bool interfaces_add_devices(struct hca *hca, const struct shape *shape);
