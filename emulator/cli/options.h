/* The command line's options: one table gives their parsing, their help and their conflicts. */
#pragma once

#include <stdio.h>

#include "host/settings.h"

enum command {
	COMMAND_RUN = BIT(0),
	COMMAND_SERVE = BIT(1),
	COMMAND_ENV = BIT(2),
};

struct options {
	struct settings settings;
	uint64_t given; /* a bit for each row of the table */
	uint32_t name_count;
	uint32_t limits_given; /* a set of BIT(limit) */
	bool isolated;
	bool isolation_implied;
	bool help;
	char **operands; /* what follows the options, ending in NULL */
};

/* `arguments` ends in NULL. Says what is wrong if it returns false. */
bool options_parse(enum command command, char **arguments, struct options *options);
void options_print_help(enum command command, FILE *file);

/* Whether any option says which emulator is meant. */
bool options_choose_emulator(const struct options *options);
/* Whether an emulator has all that the options ask for. Says what it lacks. */
bool options_match(const struct options *options, const struct settings *running);
