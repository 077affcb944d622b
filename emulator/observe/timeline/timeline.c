#include "observe/timeline.h"

#include <stdlib.h>

#include "observe/timeline/entries.h"

/* In a section of its own, so that its pages are not mapped along with those of other constants. */
__attribute__((section(".viewer"))) static const unsigned char viewer[] = {
#include "timeline.html.inc"
};

static void add_text(struct timeline *timeline, const char *text, size_t length)
{
	spool_add(timeline->spool, &(struct iovec){ (void *)text, length }, 1);
}

/*
 * Without a '<', nothing in a line can end the element that holds it. `failures` is jansson's count
 * from before the entry was made.
 */
static bool add_line(struct timeline *timeline, json_t *entry, uint64_t failures)
{
	static const char escape[] = "\\u003c";
	char *plain = json_dumps(entry, JSON_COMPACT | JSON_ENSURE_ASCII);
	bool is_whole = plain && json_failure_count() == failures;
	char *line = is_whole ? malloc(strlen(plain) * strlen(escape) + 1) : NULL;
	char *end = line;

	for (const char *at = plain; line && *at; at++)
		end = *at == '<' ? mempcpy(end, escape, strlen(escape)) : mempcpy(end, at, 1);
	if (line) {
		*end++ = '\n';
		add_text(timeline, line, (size_t)(end - line));
	}

	bool added = line;
	free(line);
	free(plain);
	json_decref(entry);
	return added;
}

/* Only steps count towards the limit, but any line that is missing makes the page incomplete. */
static void observe(struct observer *observer, const struct observation *observation)
{
	struct timeline *timeline = container_of(observer, struct timeline, observer);
	bool has_room = timeline->told < TIMELINE_MAX_STEPS;
	struct story_step step;
	bool is_step = story_tell(&timeline->story, observation, &step);
	uint64_t failures = json_failure_count();

	if (is_step && !timeline->has_glossary) {
		timeline->has_glossary = true;
		timeline->left_out += !add_line(timeline, entry_for_glossary(), failures);
		failures = json_failure_count();
	}
	if (is_step) {
		if (has_room &&
		    add_line(timeline, entry_for_step(timeline, observation, &step), failures))
			timeline->told++;
		else
			timeline->left_out++;
	}
	failures = json_failure_count();
	if (has_room && entry_has_news_of_fabric(timeline->story.world, observation))
		timeline->left_out += !add_line(
			timeline, entry_for_news_of_fabric(timeline, observation), failures);
}

void timeline_start(struct timeline *timeline, struct world *world, struct spool *spool)
{
	static const char opening[] = "<script type=\"text/plain\" id=\"steps\">\n";

	*timeline = (struct timeline){ .story = { .world = world, .level = STORY_PACKETS },
				       .spool = spool,
				       .start_ns = world->now_ns };
	timeline->observer = (struct observer){ story_kinds(&timeline->story) | BIT(OBSERVED_HOP) |
							BIT(OBSERVED_PORT_CHANGE),
						.observe = observe };
	add_text(timeline, (const char *)viewer, sizeof(viewer));
	add_text(timeline, opening, strlen(opening));

	uint64_t failures = json_failure_count();
	timeline->left_out += !add_line(timeline, entry_for_cabling(world), failures);
	observers_add(&world->observers, &timeline->observer);
}

void timeline_finish(struct timeline *timeline, site_resolver *resolve)
{
	static const char closing[] = "</script>\n";
	uint64_t failures = json_failure_count();

	add_line(timeline,
		 json_pack("{s:s, s:o}", "kind", "sites", "list",
			   timeline_sites_finish(&timeline->sites, resolve)),
		 failures);
	failures = json_failure_count();
	add_line(timeline,
		 json_pack("{s:s, s:I, s:I}", "kind", "end", "total",
			   (json_int_t)timeline->told + (json_int_t)timeline->left_out, "limit",
			   (json_int_t)TIMELINE_MAX_STEPS),
		 failures);
	add_text(timeline, closing, strlen(closing));
	timeline->observer.kinds = 0;
}
