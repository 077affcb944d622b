#include "cli/profile_options.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/pasted.h"
#include "cli/values.h"
#include "observe/text.h"
#include "server/complain.h"

static bool read_file(const char *path, char **text, size_t *size_bytes)
{
	int error = pasted_read_file(path, text, size_bytes);

	if (error == EFBIG)
		return COMPLAIN("--profile: %s is too large for the output of ibv_devinfo -v; give "
				"at most %d MiB",
				printable(path).text, PASTED_MAX_MIB);
	if (error)
		return COMPLAIN(
			"--profile: cannot read '%s': %s; give default, connectx, rxe, or a "
			"file with the output of ibv_devinfo -v",
			printable(path).text, strerror(error));
	return true;
}

static void add_devices(struct options *options, const struct devinfo *devinfo)
{
	uint32_t count = MIN(devinfo->device_count, MAX_DEVICES - options->profile_count);

	for (uint32_t i = 0; i < count; i++)
		devinfo_to_profile(&devinfo->devices[i],
				   &options->settings.shape.profiles.list[options->profile_count++],
				   &options->unmatched);
	if (devinfo->has_further_devices || count < devinfo->device_count)
		unmatched_add(&options->unmatched, "more than %d devices", MAX_DEVICES);
}

static bool add_file(struct options *options, const char *path)
{
	size_t size_bytes;
	char *text;

	if (!read_file(path, &text, &size_bytes))
		return false;

	struct devinfo *devinfo = calloc(1, sizeof(*devinfo));
	bool is_read = devinfo && devinfo_parse(path, text, size_bytes, devinfo);

	if (is_read)
		add_devices(options, devinfo);
	else if (!devinfo)
		complain_of_shortage(ENOMEM);
	free(devinfo);
	free(text);
	return is_read;
}

static bool add_profile(struct options *options, const char *text)
{
	if (options->profile_count == MAX_DEVICES)
		return COMPLAIN("--profile: too many; give at most %d", MAX_DEVICES);
	options->profiled_devices = options->profile_count + 1;

	for (enum profile_name name = 0; name < PROFILE_COUNT; name++) {
		if (!value_is_word(text, profile_names[name]))
			continue;
		memcpy(&options->settings.shape.profiles.list[options->profile_count++],
		       &profile_table[name], sizeof(struct profile));
		return true;
	}
	return add_file(options, text);
}

/* A file's name may have commas. */
bool profile_options_parse(struct options *options, const char *value)
{
	return access(value, F_OK) ? options_parse_list(options, "--profile", value, add_profile) :
				     add_profile(options, value);
}

static void replace_ports(const struct options *options, struct profile *profile)
{
	const struct shape *shape = &options->settings.shape;

	for (uint32_t i = profile->port_count; i < shape->port_count; i++)
		memcpy(&profile->ports[i], &profile->ports[i - 1], sizeof(profile->ports[i]));
	if (shape->port_count)
		profile->port_count = shape->port_count;
	for (uint32_t i = 0; i < profile->port_count && options->link_is_given; i++)
		profile->ports[i].is_infiniband = shape->infiniband;
}

/* A profile's unused bytes are zero. */
static bool are_equal(const struct profile *a, const struct profile *b)
{
	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
	return !memcmp(a, b, sizeof(*a));
}

void profile_options_complete(struct options *options)
{
	struct profile *profiles = options->settings.shape.profiles.list;

	for (uint32_t i = 0; i < options->profile_count; i++)
		if (profiles[i].port_count)
			replace_ports(options, &profiles[i]);
	if (!options->profile_count)
		memcpy(profiles, &profile_table[PROFILE_DEFAULT], sizeof(*profiles));

	/* So that `a` and `a,a` are the same shape. */
	uint32_t count = MAX(options->profile_count, 1);
	while (count > 1 && are_equal(&profiles[count - 1], &profiles[count - 2]))
		count--;
	options->settings.shape.profiles.count = count;
}

/* A limit that is above only some of the devices' lowers the others'. */
static bool check_limit(const struct shape *shape, enum limit limit)
{
	uint64_t highest = 0;

	for (uint32_t i = 0; i < shape->device_count; i++)
		highest = MAX(highest, profile_limit(shape_profile(shape, i), limit));
	if (shape->limits[limit] > highest)
		return COMPLAIN(
			"--limit: %s can only be lowered; with this --profile, give at most %llu",
			limit_table[limit].name, (unsigned long long)highest);
	return true;
}

bool profile_options_fit_shape(struct options *options)
{
	const struct shape *shape = &options->settings.shape;

	if (options->profiled_devices > shape->device_count)
		return COMPLAIN("--profile: %u profiles for %u device%s; give at most one for each",
				options->profile_count, shape->device_count,
				shape->device_count == 1 ? "" : "s");
	if (options->profile_count > shape->device_count)
		unmatched_add(&options->unmatched, "%u devices (%u here)", options->profile_count,
			      shape->device_count);
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if ((options->limits_given & BIT(limit)) && !check_limit(shape, limit))
			return false;
	return true;
}
