#include <errno.h>

#include "harness/test.h"
#include "hca/id_table.h"

static char objects[1000];

static uint32_t add(struct id_table *table, void *object)
{
	uint32_t id = 0;

	assert_int_equal(id_table_add(table, object, &id), 0);
	return id;
}

static void numbers_count_up_wrap_and_skip_those_in_use(void **state)
{
	struct id_table table;

	id_table_init(&table, 10, 13, 2);
	assert_null(id_table_find(&table, 12));
	assert_int_equal(add(&table, objects), 12);
	for (int round = 0; round < 2; round++) {
		static const uint32_t ids[] = { 13, 10, 11 };

		for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
			assert_int_equal(add(&table, objects), ids[i]);
			id_table_remove(&table, ids[i]);
		}
	}
	id_table_destroy(&table);
}

static void full_table_refuses_until_a_number_is_free(void **state)
{
	struct id_table table;
	uint32_t id;

	id_table_init(&table, 1, 100, 0);
	for (int i = 0; i < 100; i++)
		add(&table, objects);
	assert_int_equal(id_table_add(&table, objects, &id), ENOMEM);
	id_table_remove(&table, 42);
	id_table_remove(&table, 42);
	assert_int_equal(add(&table, objects), 42);
	assert_int_equal(id_table_add(&table, objects, &id), ENOMEM);
	id_table_destroy(&table);
}

static void live_numbers_find_their_objects_and_stale_ones_nothing(void **state)
{
	static uint32_t ids[ARRAY_SIZE(objects)];
	struct id_table table;
	uint64_t random = 1;

	id_table_init(&table, 1, 0xffffff, 0xffff00);
	for (int round = 0; round < 50000; round++) {
		uint32_t i = random_below(&random, ARRAY_SIZE(objects));
		uint32_t stale = ids[i];

		assert_ptr_equal(id_table_find(&table, stale), stale ? &objects[i] : NULL);
		id_table_remove(&table, stale);
		ids[i] = add(&table, &objects[i]);
		assert_null(id_table_find(&table, stale));
	}
	id_table_destroy(&table);
}

static void walk_meets_each_object_once_while_they_are_removed(void **state)
{
	struct id_table table;
	size_t count = 0;
	char *object;

	id_table_init(&table, 0, 9999, 0);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		add(&table, &objects[i]);
	for (uint32_t cursor = 0; (object = id_table_next(&table, &cursor)); count++)
		id_table_remove(&table, (uint32_t)(object - objects));
	assert_int_equal(count, ARRAY_SIZE(objects));
	assert_int_equal(table.count, 0);
	id_table_destroy(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_count_up_wrap_and_skip_those_in_use),
		cmocka_unit_test(full_table_refuses_until_a_number_is_free),
		cmocka_unit_test(live_numbers_find_their_objects_and_stale_ones_nothing),
		cmocka_unit_test(walk_meets_each_object_once_while_they_are_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
