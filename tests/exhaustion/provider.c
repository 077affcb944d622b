/* Each allocation of the provider and of the preload library fails in turn. */
#include "scarcity.h"
#include "scenario.h"

static pid_t emulator;
static struct scarcity *here, *there;
static int refusals;
static struct holdings when_emptied;

static void check_refusal(const char *call, int error)
{
	if (error != here->error || refusals++)
		fail_msg("%s gave '%s' after %s failed with '%s'", call, strerror(error),
			 here->failed_call, strerror(here->error));
}

static void note_emptied(void)
{
	when_emptied = holdings_of(emulator, there);
}

/* Closing the device would hide an object that the emulator was left with. */
static void check_emptied(void)
{
	WAIT_UNTIL(there->heap_blocks == when_emptied.heap_blocks);
}

static void fail_each_allocation(scenario *play)
{
	const struct scenario_hooks untroubled = { check_refusal, note_emptied };
	const struct scenario_hooks troubled = { check_refusal, check_emptied };
	int32_t nth = 0;

	/* The libraries keep some things from their first use on. */
	play(&untroubled);
	play(&untroubled);
	emulator_settle();

	struct holdings ours = holdings_of(getpid(), here), theirs = holdings_of(emulator, there);
	do {
		refusals = 0;
		scarcity_fail(here, ++nth);
		play(&troubled);
		here->countdown = 0;
		expect_holdings(getpid(), here, ours);
		expect_holdings(emulator, there, theirs);
		assert_int_equal(refusals, here->error != 0);
	} while (here->error);
	print_message("%d allocations were failed\n", nth - 1);
	assert_true(nth > 1);
}

static void verbs_give_the_errno_leak_nothing_and_work_when_repeated(void **state)
{
	fail_each_allocation(verbs_scenario);
}

static void rdma_cm_calls_give_the_errno_leak_nothing_and_work_when_repeated(void **state)
{
	fail_each_allocation(rdma_cm_scenario);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verbs_give_the_errno_leak_nothing_and_work_when_repeated),
		cmocka_unit_test(rdma_cm_calls_give_the_errno_leak_nothing_and_work_when_repeated),
	};

	emulator_end(SIGTERM);
	emulator = emulator_serve(SHIM);
	here = scarcity_of(getpid());
	there = scarcity_of(emulator);
	strcpy(here->caller, "/libsofthca-");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
