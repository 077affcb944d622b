#include "harness/test.h"
#include "hca/timer.h"

static struct timer_heap heap;
static uint64_t last_expired_ns;

/* A timer, and what the heap should know about it. */
static struct model {
	struct timer timer;
	uint64_t deadline_ns;
} models[200];

static void expire(struct timer *timer)
{
	struct model *model = container_of(timer, struct model, timer);

	assert_false(timer->pending);
	assert_in_range(model->deadline_ns, last_expired_ns, TIME_NEVER - 1);
	last_expired_ns = model->deadline_ns;
	model->deadline_ns = TIME_NEVER;
}

static uint64_t earliest_deadline(void)
{
	uint64_t earliest_ns = TIME_NEVER;

	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		earliest_ns = MIN(earliest_ns, models[i].deadline_ns);
	return earliest_ns;
}

static void timers_expire_in_order_whatever_is_set_and_cancelled(void **state)
{
	uint64_t random = 1;

	for (size_t i = 0; i < ARRAY_SIZE(models); i++)
		models[i] = (struct model){ { .expire = expire }, TIME_NEVER };
	for (uint64_t now_ns = 0; now_ns < 50000; now_ns++) {
		struct model *model = &models[random_below(&random, ARRAY_SIZE(models))];

		if (random_chance(&random, 70)) {
			model->deadline_ns = now_ns + random_below(&random, 300);
			timer_set(&heap, &model->timer, model->deadline_ns);
		} else {
			model->deadline_ns = TIME_NEVER;
			timer_cancel(&heap, &model->timer);
		}
		if (random_chance(&random, 10)) {
			timer_expire_due(&heap, now_ns);
			assert_true(last_expired_ns <= now_ns && earliest_deadline() > now_ns);
		}
		assert_int_equal(timer_next_deadline(&heap), earliest_deadline());
	}
}

static void come_again(struct timer *timer)
{
	timer_set(&heap, timer, timer->deadline_ns + 10);
}

static void timer_may_set_itself_again_as_it_expires(void **state)
{
	static struct timer timer = { .expire = come_again };

	heap = (struct timer_heap){ 0 };
	timer_set(&heap, &timer, 10);
	timer_expire_due(&heap, 30);
	assert_int_equal(timer_next_deadline(&heap), 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_expire_in_order_whatever_is_set_and_cancelled),
		cmocka_unit_test(timer_may_set_itself_again_as_it_expires),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
