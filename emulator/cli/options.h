/* The command line's options: one table gives their parsing, their help and their conflicts. */
#pragma once

#include <stdio.h>

#include "cli/devinfo_profile.h"
#include "server/settings.h"

#define STDOUT_PATH "-"
#define MAX_GIVEN_OPTIONS 64
#define MAX_SUPPRESSION_FILES 8

enum command {
	COMMAND_RUN = BIT(0),
	COMMAND_SERVE = BIT(1),
	COMMAND_ENV = BIT(2),
	COMMAND_INJECT = BIT(3),
	COMMAND_EXPLAIN = BIT(4),
	COMMAND_SWEEP = BIT(5),
	COMMAND_STATUS = BIT(6),
	COMMAND_DOCTOR = BIT(7),
	COMMAND_STOP = BIT(8),
	COMMAND_EXPLORE = BIT(9),
	COMMAND_HOSTS = BIT(10),
};

struct options {
	struct topology *topology; /* or NULL */
	uint32_t router_count;	   /* left out of it */
	uint64_t given;		   /* a bit for each row of the table */
	uint32_t name_count;
	uint32_t limits_given; /* a set of BIT(limit) */
	uint32_t profile_count;
	uint32_t profiled_devices; /* the fewest with which each item of --profile has one */
	struct unmatched unmatched;
	bool link_is_given;
	bool isolated;
	bool seed_was_chosen; /* and matters, so it has to be shown */
	bool help;
	bool detaches;

	struct softhca_attach run; /* the checker's level and allowed codes; the calls to fail */
	struct softhca_process_label failing_processes[SOFTHCA_MAX_FAILING_CALLS];
	bool requires_traffic;
	bool watches_races;
	char report_path[PATH_MAX];			      /* absolute, STDOUT_PATH, or empty */
	char sarif_path[PATH_MAX];			      /* the same */
	const char *suppression_paths[MAX_SUPPRESSION_FILES]; /* NULL follows the last */
	uint64_t timeout_ns;				      /* or 0 */
	char host[SOFTHCA_NAME_BYTES];			      /* or empty */
	struct softhca_inject target;
	bool is_one_way;
	bool as_json;
	bool watches;
	uint32_t run_count; /* for explore; or 0 */
	/* The options as they were given, for a command that passes them on. */
	struct given_option {
		const char *name;
		const char *value; /* or NULL */
	} as_given[MAX_GIVEN_OPTIONS];
	uint32_t given_count;	  /* may be more than are kept */
	char **operands;	  /* what follows the options, ending in NULL */
	struct settings settings; /* last, for options_clear() */
};

static inline void options_clear(struct options *options)
{
	memset(options, 0, offsetof(struct options, settings.shape.profiles.list));
}

/* `arguments` ends in NULL. Says what is wrong if it returns false. */
bool options_parse(enum command command, char **arguments, struct options *options);
/* Follows options_parse(), whatever that returned. */
void options_release(struct options *options);
void options_print_help(enum command command, FILE *file);

/* For the parsers of options: a number from 1 to `highest`. */
bool options_parse_count(const char *option, const char *value, uint32_t highest, uint32_t *count);
/* The same, for items with commas between them. */
bool options_parse_list(struct options *options, const char *option, const char *list,
			bool (*add)(struct options *options, const char *item));

/* Whether any option says which emulator is meant. */
bool options_choose_emulator(const struct options *options);
/* Whether an emulator has all that the options ask for. Says what it lacks. */
bool options_match(const struct options *options, const struct settings *running);
