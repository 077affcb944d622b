#include "ah.h"

#include <stdlib.h>

#include "pd.h"

struct ibv_ah *ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attributes)
{
	struct softhca_command command = softhca_command_for(SOFTHCA_CREATE_AH, pd->handle);
	struct softhca_reply reply;
	struct ibv_ah *ah = calloc(1, sizeof(*ah));

	command.ah = *attributes;
	int error = ah ? context_call(pd->context, &command, &reply) : ENOMEM;
	if (error)
		return fail_with(error, ah);

	ah->handle = reply.handle;
	pd_use(pd);
	return ah;
}

int ah_destroy(struct ibv_ah *ah)
{
	int error = context_destroy(ah->context, ah->handle, NULL);
	if (error)
		return error;

	pd_unuse(ah->pd);
	free(ah);
	return 0;
}
