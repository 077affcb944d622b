#include "harness/test.h"
#include "softhca/thread.h"

static void *look_at_self(void *findings)
{
	pthread_attr_t attributes;
	size_t stack_bytes;
	sigset_t blocked;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstacksize(&attributes, &stack_bytes);
	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	((size_t *)findings)[0] = stack_bytes;
	((size_t *)findings)[1] = sigismember(&blocked, SIGINT);
	return NULL;
}

static void thread_takes_no_signal_and_little_of_the_memory_that_can_be_locked(void **state)
{
	size_t findings[2];
	pthread_t thread;
	sigset_t blocked;

	assert_int_equal(softhca_thread_start(&thread, look_at_self, findings), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_in_range(findings[0], 1, 1 << 20);
	assert_true(findings[1]);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	assert_false(sigismember(&blocked, SIGINT));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			thread_takes_no_signal_and_little_of_the_memory_that_can_be_locked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
