/* The verbs commands: each finds its objects by handle, calls the core, and fills in the reply. */
#pragma once

#include "host/client.h"

int verbs_call(struct call *call);

/* NULL unless it is an enum softhca_local_call. */
const char *verbs_local_call_name(uint32_t call);
/* The name of each verb that `--fail-call` can fail, by counting up from 0 until NULL. */
const char *verbs_failable_name(uint32_t index);
