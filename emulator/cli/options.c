#include "cli/options.h"

#include <stdlib.h>

#include "cli/check_options.h"
#include "cli/cluster_options.h"
#include "cli/fault_options.h"
#include "cli/profile_options.h"
#include "cli/record_options.h"
#include "cli/shape.h"
#include "cli/target_options.h"
#include "cli/values.h"
#include "observe/story.h"
#include "observe/text.h"
#include "server/complain.h"
#include "server/system.h"

#define STARTING (COMMAND_RUN | COMMAND_SERVE | COMMAND_ENV)
#define WITH_PROGRAM (COMMAND_RUN | COMMAND_SWEEP | COMMAND_EXPLORE)
#define EQUIPPING (STARTING | COMMAND_SWEEP)
#define VISITING (COMMAND_INJECT | COMMAND_STATUS)
#define JUDGING (COMMAND_RUN | COMMAND_SERVE)
#define LOCATING (VISITING | COMMAND_HOSTS | COMMAND_DOCTOR | COMMAND_STOP)
#define SHAPING (EQUIPPING | LOCATING | COMMAND_EXPLORE)

/* A seed that is chosen should be easy to type. */
#define SEED_RANGE 1000000
#define MAX_RUNS 1000000

enum scope {
	SCOPE_COMMAND,	/* concerns this command alone */
	SCOPE_CHOICE,	/* picks an emulator */
	SCOPE_SHAPE,	/* the same, and must match one that is picked by name */
	SCOPE_EMULATOR, /* must match too, and makes the emulator private unless it has a name */
};

struct option_row {
	const char *name;
	const char *value_name; /* NULL if it takes none */
	const char *help;
	bool (*parse)(struct options *options, const char *value);
	uint32_t commands;
	enum scope scope;
	/* The part of struct settings that it sets. */
	size_t offset_bytes;
	size_t size_bytes;
};

bool options_parse_count(const char *option, const char *value, uint32_t highest, uint32_t *count)
{
	uint64_t number;

	if (!value_to_number(value, &number) || !number || number > highest)
		return COMPLAIN("%s: '%s' is not usable; give a number from 1 to %u", option,
				printable(value).text, highest);
	*count = number;
	return true;
}

bool options_parse_list(struct options *options, const char *option, const char *list,
			bool (*add)(struct options *options, const char *item))
{
	for (struct value item; list;) {
		if (!value_take(&list, ',', &item))
			return COMPLAIN("%s: '%s' is too long; keep it under %d characters", option,
					printable(item.text).text, VALUE_BYTES);
		if (!add(options, item.text))
			return false;
	}
	return true;
}

static bool parse_isolated(struct options *options, const char *value)
{
	options->isolated = true;
	return true;
}

static bool parse_help(struct options *options, const char *value)
{
	options->help = true;
	return true;
}

static bool parse_fabric(struct options *options, const char *value)
{
	if (!value_is_name(value, SOFTHCA_NAME_BYTES - 1))
		return COMPLAIN("--fabric: '%s' is not usable; use up to %d letters, digits, '_', "
				"'-' and '.'",
				printable(value).text, SOFTHCA_NAME_BYTES - 1);
	snprintf(options->settings.fabric, sizeof(options->settings.fabric), "%s", value);
	return true;
}

static bool parse_detach(struct options *options, const char *value)
{
	options->detaches = true;
	return true;
}

static bool parse_runs(struct options *options, const char *value)
{
	return options_parse_count("--runs", value, MAX_RUNS, &options->run_count);
}

static bool parse_json(struct options *options, const char *value)
{
	options->as_json = true;
	return true;
}

static bool parse_watch(struct options *options, const char *value)
{
	options->watches = true;
	return true;
}

#define SETS(member) offsetof(struct settings, member), sizeof(((struct settings *)0)->member)
#define SETS_NOTHING 0, 0

static const struct option_row rows[] = {
	{ "--isolated", NULL, "a private emulator for this command alone", parse_isolated,
	  STARTING | COMMAND_DOCTOR, SCOPE_CHOICE, SETS_NOTHING },
	{ "--fabric", "NAME", "share the emulator of that name", parse_fabric, STARTING | LOCATING,
	  SCOPE_CHOICE, SETS_NOTHING },
	{ "--hosts", "N", "a cluster of N hosts, node1 to nodeN", cluster_options_parse_hosts,
	  SHAPING, SCOPE_SHAPE, SETS(shape.host_count) },
	{ "--topology", "FILE", "a cluster as ibnetdiscover prints it",
	  cluster_options_parse_topology, SHAPING, SCOPE_SHAPE, SETS(shape.topology_digest) },
	{ "--host", "NAME", "which of a cluster's hosts is meant (the first)",
	  target_options_parse_host, COMMAND_RUN | COMMAND_ENV | VISITING, SCOPE_COMMAND,
	  SETS_NOTHING },
	{ "--address", "IP", "a device that listens on IP; repeat it for more", shape_parse_address,
	  SHAPING, SCOPE_SHAPE, SETS(shape.addresses) },
	{ "--port", "PORT", "the UDP port of both ends (4791)", shape_parse_port, SHAPING,
	  SCOPE_SHAPE, SETS(shape.port) },
	{ "--devices", "N", "N local devices (1)", shape_parse_devices, SHAPING, SCOPE_SHAPE,
	  SETS(shape.device_count) },
	{ "--ports", "N", "N ports on each device (1)", shape_parse_ports, SHAPING, SCOPE_SHAPE,
	  SETS(shape.port_count) },
	{ "--name", "NAME", "the devices' names (softhca0, softhca1, ...)", shape_parse_name,
	  SHAPING, SCOPE_SHAPE, SETS(shape.names) },
	{ "--link", "roce|infiniband", "infiniband gives ports LIDs, and needs no GRH",
	  shape_parse_link, SHAPING, SCOPE_SHAPE, SETS(shape.infiniband) },
	{ "--link-rate", "RATE", "of each link, as in 10Gb/s (unlimited)",
	  cluster_options_parse_link_rate, SHAPING, SCOPE_SHAPE, SETS(shape.link_rate_bits_per_s) },
	{ "--link-delay", "TIME", "of each link, one way, as in 5us (none)",
	  cluster_options_parse_link_delay, SHAPING, SCOPE_SHAPE, SETS(shape.link_delay_ns) },
	{ "--sm", "builtin|external", "external leaves ports in INIT, for opensm", shape_parse_sm,
	  SHAPING, SCOPE_SHAPE, SETS(shape.has_external_sm) },
	{ "--wire", "auto|udp", "udp sends even local packets through a socket", shape_parse_wire,
	  SHAPING, SCOPE_SHAPE, SETS(shape.always_udp) },
	{ "--memory", "address|pinned", "pinned reaches the registered pages, as a card does",
	  shape_parse_memory, SHAPING, SCOPE_SHAPE, SETS(shape.pins_pages) },
	{ "--profile", "default|connectx|rxe|FILE", "the card to be; FILE is from ibv_devinfo -v",
	  profile_options_parse, SHAPING, SCOPE_SHAPE, SETS(shape.profiles) },
	{ "--limit", "NAME=VALUE,...", "lower limits, as in max_qp_wr=128,memlock=64K",
	  shape_parse_limit, SHAPING, SCOPE_SHAPE, SETS(shape.limits) },
	{ "--pcap", "FILE", "record every packet, for Wireshark", record_options_parse_pcap,
	  STARTING, SCOPE_EMULATOR, SETS(record_paths[RECORD_CAPTURE]) },
	{ "--trace", "FILE", "write a line for each step; - is stderr", record_options_parse_trace,
	  STARTING, SCOPE_EMULATOR, SETS(record_paths[RECORD_TRACE]) },
	{ "--trace-level", "LEVEL", "control, requests (the default) or packets",
	  record_options_parse_trace_level, STARTING, SCOPE_EMULATOR, SETS(trace_level) },
	{ "--timeline", "FILE.html", "draw what happens as a sequence diagram",
	  record_options_parse_timeline, STARTING, SCOPE_EMULATOR,
	  SETS(record_paths[RECORD_TIMELINE]) },
	{ "--json", NULL, "print JSON", parse_json, COMMAND_STATUS | COMMAND_HOSTS, SCOPE_COMMAND,
	  SETS_NOTHING },
	{ "--watch", NULL, "show it anew each second, with rates", parse_watch, COMMAND_STATUS,
	  SCOPE_COMMAND, SETS_NOTHING },
	{ "--check", "off|warn|strict", "explain mistakes (warn); strict fails on them",
	  check_options_parse_check, JUDGING, SCOPE_COMMAND, SETS_NOTHING },
	{ "--allow", "CODE,...", "findings that are neither shown nor failures",
	  check_options_parse_allow, JUDGING | COMMAND_EXPLORE, SCOPE_COMMAND, SETS_NOTHING },
	{ "--suppress", "FILE", "pass over the findings that its rules match",
	  check_options_parse_suppress, JUDGING | COMMAND_EXPLORE, SCOPE_COMMAND, SETS_NOTHING },
	{ "--sarif", "FILE", "write the findings for code review tools", record_options_parse_sarif,
	  JUDGING, SCOPE_COMMAND, SETS_NOTHING },
	{ "--report", "FILE", "write the findings as JSON; - is stdout",
	  record_options_parse_report, JUDGING, SCOPE_COMMAND, SETS_NOTHING },
	{ "--require-traffic", NULL, "fail if no packet was sent",
	  check_options_parse_require_traffic, JUDGING, SCOPE_COMMAND, SETS_NOTHING },
	{ "--races", NULL, "have ASan or valgrind guard posted buffers", check_options_parse_races,
	  COMMAND_RUN, SCOPE_COMMAND, SETS_NOTHING },
	{ "--detach", NULL, "return once the emulator is ready", parse_detach, COMMAND_SERVE,
	  SCOPE_COMMAND, SETS_NOTHING },
	{ "--runs", "N", "how many behaviours to try (24)", parse_runs, COMMAND_EXPLORE,
	  SCOPE_COMMAND, SETS_NOTHING },
	{ "--timeout", "SECONDS", "end a program that runs for longer", check_options_parse_timeout,
	  WITH_PROGRAM, SCOPE_COMMAND, SETS_NOTHING },
	{ "--fault", "SPEC", "harm packets, as in drop=2%; can be repeated",
	  fault_options_parse_fault, EQUIPPING, SCOPE_EMULATOR, SETS(faults) },
	{ "--fail-call", "CALL:N=ERRNO", "fail a verb's Nth call, as in reg_mr:3=ENOMEM",
	  fault_options_parse_fail_call, COMMAND_RUN, SCOPE_COMMAND, SETS_NOTHING },
	{ "--shuffle", NULL, "do what is legal but rare", fault_options_parse_shuffle, EQUIPPING,
	  SCOPE_EMULATOR, SETS(shuffles) },
	{ "--lenient-arm", NULL, "arming a CQ with completions raises its event",
	  fault_options_parse_lenient_arm, EQUIPPING, SCOPE_EMULATOR, SETS(arms_leniently) },
	{ "--strict-cm", NULL, "rdma_cm waits for no late listener or reader",
	  fault_options_parse_strict_cm, EQUIPPING, SCOPE_EMULATOR, SETS(has_strict_cm) },
	{ "--seed", "N", "repeat the same faults, shuffling, QP numbers and keys",
	  fault_options_parse_seed, EQUIPPING | COMMAND_EXPLORE, SCOPE_EMULATOR, SETS(seed) },
	{ "--device", "NAME[:PORT]", "strike only this device, or this port of it",
	  target_options_parse_device, COMMAND_INJECT, SCOPE_COMMAND, SETS_NOTHING },
	{ "--one-way", NULL, "a partition stops only what its first side sends",
	  target_options_parse_one_way, COMMAND_INJECT, SCOPE_COMMAND, SETS_NOTHING },
	{ "--qp", "NUMBER", "only this QP, and what it uses", target_options_parse_qp, VISITING,
	  SCOPE_COMMAND, SETS_NOTHING },
	{ "--pid", "PID", "only this process's objects", target_options_parse_pid, VISITING,
	  SCOPE_COMMAND, SETS_NOTHING },
	{ "--help", NULL, "show this help", parse_help, UINT32_MAX, SCOPE_COMMAND, SETS_NOTHING },
};
static_assert(ARRAY_SIZE(rows) <= 64, "a bit of `given` for each");

static bool is_given(const struct options *options, const struct option_row *row)
{
	return options->given >> (row - rows) & 1;
}

static bool has_scope(const struct options *options, enum scope lowest)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (row->scope >= lowest && is_given(options, row))
			return true;
	return false;
}

static const struct option_row *find_row(enum command command, const char *argument)
{
	if (!strcmp(argument, "-h"))
		argument = "--help";

	size_t length = strcspn(argument, "=");
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if ((row->commands & command) && strlen(row->name) == length &&
		    !strncmp(row->name, argument, length))
			return row;
	return NULL;
}

static bool parse_one(enum command command, char ***arguments, struct options *options)
{
	const char *argument = *(*arguments)++;
	const struct option_row *row = find_row(command, argument);
	const char *value = strchr(argument, '=');

	if (!row)
		return COMPLAIN("unknown option '%s'; add --help to see this command's options",
				printable(argument).text);
	if (value && !row->value_name)
		return COMPLAIN("%s takes no value; leave out '%s'", row->name,
				printable(value).text);
	if (value) {
		value++;
	} else if (row->value_name) {
		value = **arguments;
		if (!value || !strncmp(value, "--", 2))
			return COMPLAIN("%s needs a value; write %s %s", row->name, row->name,
					row->value_name);
		(*arguments)++;
	}
	if (options->given_count++ < MAX_GIVEN_OPTIONS)
		options->as_given[options->given_count - 1] =
			(struct given_option){ row->name, value };
	options->given |= UINT64_C(1) << (row - rows);
	return row->parse(options, value);
}

static bool has_checker_options(const struct options *options)
{
	static const char *const names[] = { "--check", "--allow", "--suppress", "--sarif",
					     "--report" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (is_given(options, find_row(COMMAND_RUN, names[i])))
			return true;
	return false;
}

/* A private emulator is one with a name that nobody else would think of. */
static bool isolate_if_asked(struct options *options)
{
	char *fabric = options->settings.fabric;

	if (options->isolated && fabric[0])
		return COMPLAIN(
			"--isolated and --fabric contradict each other; leave out one of them");
	if (fabric[0] || (!options->isolated && !has_scope(options, SCOPE_EMULATOR)))
		return true;
	snprintf(fabric, SOFTHCA_NAME_BYTES, "private-%012llx",
		 (unsigned long long)random_token() >> 16);
	options->settings.is_private = true;
	return true;
}

bool options_parse(enum command command, char **arguments, struct options *options)
{
	options_clear(options);
	shape_init(&options->settings.shape);
	options->run.check = SOFTHCA_CHECK_WARN;
	options->settings.trace_level = STORY_REQUESTS;
	options->settings.seed = random_token() % SEED_RANGE;
	options->isolated = command & (COMMAND_SWEEP | COMMAND_EXPLORE);

	/* A program's own options follow its name. Other operands may stand anywhere. */
	char **operand = options->operands = arguments;
	bool are_operands = false;
	while (*arguments) {
		if (are_operands || **arguments != '-') {
			are_operands |= command & WITH_PROGRAM;
			*operand++ = *arguments++;
		} else if (!strcmp(*arguments, "--")) {
			are_operands = *arguments++;
		} else if (!parse_one(command, &arguments, options)) {
			return false;
		}
	}
	*operand = NULL;
	if (is_given(options, find_row(COMMAND_RUN, "--trace-level")) &&
	    !options->settings.record_paths[RECORD_TRACE][0])
		return COMPLAIN(
			"--trace-level needs a trace; add --trace FILE, or --trace - for stderr");
	options->run.has_checker_options = has_checker_options(options);
	options->seed_was_chosen = (options->settings.faults.count || options->settings.shuffles) &&
				   !is_given(options, find_row(COMMAND_RUN, "--seed"));
	if (!record_options_are_distinct(options) || !shape_complete(options) ||
	    !fault_options_fit_devices(options) || !isolate_if_asked(options))
		return false;
	if (options->unmatched.text[0] && (command & EQUIPPING))
		say("--profile could not match: %s", options->unmatched.text);
	if (options->router_count && (command & EQUIPPING))
		say("--topology: softhca has one subnet, and so leaves out the file's %u router%s",
		    options->router_count, options->router_count == 1 ? "" : "s");
	return true;
}

void options_release(struct options *options)
{
	free(options->topology);
	options->topology = NULL;
}

void options_print_help(enum command command, FILE *file)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		char usage[64];

		snprintf(usage, sizeof(usage), "%s %s", row->name,
			 row->value_name ? row->value_name : "");
		if (row->commands & command)
			fprintf(file, "  %-25s %s\n", usage, row->help);
	}
}

bool options_choose_emulator(const struct options *options)
{
	return options->isolated || has_scope(options, SCOPE_CHOICE);
}

bool options_match(const struct options *options, const struct settings *running)
{
	/* If one has more profiles than the other, their counts differ. */
	size_t common_bytes =
		MIN(settings_used_bytes(&options->settings), settings_used_bytes(running));
	struct settings wanted;

	memcpy(&wanted, &options->settings, common_bytes);

	/* Limits and names that were left out take what the emulator has, like whole options. */
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (!(options->limits_given & BIT(limit)))
			wanted.shape.limits[limit] = running->shape.limits[limit];
	for (uint32_t i = options->name_count; i < MAX_DEVICES; i++)
		memcpy(wanted.shape.names[i], running->shape.names[i], SOFTHCA_NAME_BYTES);

	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++)
		if (is_given(options, row) &&
		    memcmp((const char *)&wanted + row->offset_bytes,
			   (const char *)running + row->offset_bytes,
			   MIN(row->size_bytes, common_bytes - row->offset_bytes)) != 0)
			return COMPLAIN("fabric %s is running with a different %s; leave that "
					"option out, or choose another --fabric",
					running->fabric, row->name);
	return true;
}
