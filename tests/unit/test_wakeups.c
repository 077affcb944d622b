/* How often the checker looks at CQs that hold completions, among few of them and among many. */
#include "harness/node.h"
#include "observe/checker.h"

#define CROWD 30000

struct scene {
	struct node *node;
	struct shared_memory heap;
	struct context context;
	struct checker checker;
	struct event_sink idle_channel;
	struct event_sink awaited_channel;
	uint32_t looks_at_idle;
	uint64_t survey_ns;
	uint64_t reported_ns;
};

/* The node has room for only a few rings, so these lie in its program's memory. */
static void *allocate(struct shared_memory *heap, size_t size_bytes,
		      struct softhca_location *location)
{
	*location = (struct softhca_location){ 0 };
	return node_allocate(container_of(heap, struct scene, heap)->node,
			     roundup(size_bytes, SOFTHCA_CACHE_LINE_BYTES));
}

static void release(struct shared_memory *heap, size_t size_bytes, struct softhca_location location)
{
}

static uint32_t withdraw_nothing(struct event_sink *sink, uint64_t cookie)
{
	return 0;
}

static void keep(struct event_sink *sink)
{
}

/* As the server's, the answer is that of an earlier question, and is kept for a second. */
static enum channel_wait wait_for(struct checker *checker, const struct process *process,
				  const struct event_sink *channel)
{
	struct scene *scene = container_of(checker, struct scene, checker);
	uint64_t asked_ns = scene->survey_ns, now_ns = checker->world->now_ns;

	if (channel == &scene->idle_channel) {
		scene->looks_at_idle++;
		return WAIT_NONE;
	}
	scene->survey_ns = now_ns;
	return asked_ns && now_ns - asked_ns < NS_PER_S ? WAIT_ENDLESS : WAIT_NONE;
}

static struct audience *note_report(struct checker *checker, const struct process *process)
{
	container_of(checker, struct scene, checker)->reported_ns = checker->world->now_ns;
	return NULL;
}

static int set_up(void **state)
{
	struct scene *scene = *state = must_allocate(sizeof(*scene));
	struct node *node = scene->node = node_create("192.0.2.1", 1);

	scene->heap = (struct shared_memory){ allocate, release };
	scene->idle_channel = (struct event_sink){ .withdraw = withdraw_nothing, .release = keep };
	scene->awaited_channel = scene->idle_channel;
	scene->checker.wait_for = wait_for;
	scene->checker.audience_of = note_report;
	checker_start(&scene->checker, node->world);
	node->caller.context = &scene->context;
	return context_open(&scene->context, node->device, &scene->heap, &node->sink);
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	context_close(&scene->context);
	node_destroy(scene->node);
	free(scene);
	return 0;
}

static void fill_cqs(struct scene *scene, struct event_sink *channel, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct cq *cq;

		assert_int_equal(cq_create(&scene->node->caller, 1, channel, &cq), 0);
		assert_true(cq_push(cq, &(struct softhca_cqe){ 0 }, false));
	}
	cq_publish_all(scene->node->world);
	scene->reported_ns = 0;
}

static void run_for(struct scene *scene, uint64_t duration_ns)
{
	struct world *world = scene->node->world;

	for (uint64_t end_ns = world->now_ns + duration_ns; world->now_ns < end_ns;) {
		world->now_ns += NS_PER_MS;
		timer_expire_due(&world->timers, world->now_ns);
	}
}

static void a_wait_for_a_lone_cq_is_reported_within_two_seconds(void **state)
{
	struct scene *scene = *state;

	fill_cqs(scene, &scene->awaited_channel, 1);
	run_for(scene, 2 * NS_PER_S);
	assert_in_range(scene->reported_ns, NS_PER_S, 2 * NS_PER_S);
}

static void a_crowd_is_looked_at_no_more_than_20000_times_a_second(void **state)
{
	struct scene *scene = *state;

	fill_cqs(scene, &scene->idle_channel, CROWD);
	run_for(scene, 5 * NS_PER_S);
	assert_in_range(scene->looks_at_idle, CROWD, 5 * 20000);
}

static void a_wait_is_reported_behind_a_crowd(void **state)
{
	struct scene *scene = *state;

	fill_cqs(scene, &scene->idle_channel, CROWD);
	fill_cqs(scene, &scene->awaited_channel, 1);
	run_for(scene, 8 * NS_PER_S);
	assert_in_range(scene->reported_ns, NS_PER_S, 8 * NS_PER_S);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCENE(a_wait_for_a_lone_cq_is_reported_within_two_seconds),
		IN_SCENE(a_crowd_is_looked_at_no_more_than_20000_times_a_second),
		IN_SCENE(a_wait_is_reported_behind_a_crowd),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
