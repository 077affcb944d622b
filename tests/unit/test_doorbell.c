#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "harness/test.h"
#include "softhca/doorbell.h"

#define THREADS 2
#define RINGS_BY_EACH 20000
#define PATIENCE_S 60

static struct softhca_doorbell bell;
static uint8_t times_seen[SOFTHCA_DOORBELL_BITS];
static uint32_t seen;
static sem_t wake_up;

static void note(void *argument, uint32_t bit)
{
	times_seen[bit]++;
	seen++;
}

static void start_afresh(void)
{
	memset(&bell, 0, sizeof(bell));
	memset(times_seen, 0, sizeof(times_seen));
	seen = 0;
}

static void each_bit_that_rang_is_collected_once(void **state)
{
	static const uint32_t bits[] = { 0, 63, 64, 4095, 4096, SOFTHCA_DOORBELL_BITS - 1 };

	start_afresh();
	for (size_t i = 0; i < 2 * ARRAY_SIZE(bits); i++)
		softhca_doorbell_ring(&bell, bits[i / 2]);
	softhca_doorbell_collect(&bell, note, NULL);
	softhca_doorbell_collect(&bell, note, NULL);
	assert_int_equal(seen, ARRAY_SIZE(bits));
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		assert_int_equal(times_seen[bits[i]], 1);
}

static void only_the_first_ring_wakes_a_sleeper(void **state)
{
	start_afresh();
	assert_true(softhca_doorbell_sleep(&bell));
	assert_true(softhca_doorbell_ring(&bell, 1));
	assert_false(softhca_doorbell_ring(&bell, 2));
	assert_false(softhca_doorbell_sleep(&bell));
	softhca_doorbell_wake(&bell);
	assert_false(softhca_doorbell_ring(&bell, 3));
}

static void *ring_many(void *first_bit)
{
	for (uint32_t i = 0; i < RINGS_BY_EACH; i++)
		if (softhca_doorbell_ring(&bell, (uint32_t)(uintptr_t)first_bit + i * THREADS))
			sem_post(&wake_up);
	return NULL;
}

static void no_ring_is_lost_between_threads(void **state)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_S };
	pthread_t threads[THREADS];

	start_afresh();
	assert_int_equal(sem_init(&wake_up, 0, 0), 0);
	for (uintptr_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, ring_many, (void *)i), 0);
	while (seen < THREADS * RINGS_BY_EACH) {
		if (softhca_doorbell_sleep(&bell))
			assert_int_equal(sem_timedwait(&wake_up, &deadline), 0);
		softhca_doorbell_wake(&bell);
		softhca_doorbell_collect(&bell, note, NULL);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (int bit = 0; bit < THREADS * RINGS_BY_EACH; bit++)
		assert_int_equal(times_seen[bit], 1);
	sem_destroy(&wake_up);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_bit_that_rang_is_collected_once),
		cmocka_unit_test(only_the_first_ring_wakes_a_sleeper),
		cmocka_unit_test(no_ring_is_lost_between_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
