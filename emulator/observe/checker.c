#include "observe/checker.h"

#include <stdio.h>

#include "hca/context.h"
#include "hca/qp.h"
#include "observe/text.h"

static void observe(struct observer *observer, const struct observation *observation)
{
	struct checker *checker = container_of(observer, struct checker, observer);
	const struct caller *caller = observation->caller;
	char subject[32] = "";
	char text[SOFTHCA_MAX_TEXT_BYTES];

	if (observation->cause != CAUSE_MISSING_GRH)
		return;
	if (observation->qp)
		snprintf(subject, sizeof(subject), " on QP 0x%x", observation->qp->qpn);
	snprintf(
		text, sizeof(text),
		"softhca: missing-grh: %s%s (pid %u, %s) failed with EINVAL.\n"
		"  %s is a RoCE device, which finds its peers by GID, but ah_attr.is_global is 0.\n"
		"  Set is_global and grh.dgid: for ibv_rc_pingpong, add -g 0 on both sides. Or "
		"give the\n"
		"  ports LIDs, with softhca run --link infiniband.\n",
		caller->verb, subject, caller->process->pid,
		printable(caller->process->program).text, caller->context->device->name);
	checker->tell(checker, caller->process, text);
}

void checker_start(struct checker *checker, struct hca *hca)
{
	checker->observer = (struct observer){ BIT(OBSERVED_REFUSAL), .observe = observe };
	observers_add(&hca->observers, &checker->observer);
}
