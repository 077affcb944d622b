#include "cli/shape.h"

#include <ctype.h>
#include <stdlib.h>

#include "cli/cluster_options.h"
#include "cli/profile_options.h"
#include "cli/values.h"
#include "observe/text.h"
#include "server/complain.h"
#include "wire/packet.h"

/* Leaves room for the number of a further device. */
#define MAX_NAME_LENGTH 48

void shape_init(struct shape *shape)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		shape->limits[limit] = limit_table[limit].highest;
}

static bool add_address(struct options *options, const char *text)
{
	struct shape *shape = &options->settings.shape;
	struct in6_addr address;

	if (!address_parse(text, &address))
		return COMPLAIN(
			"--address: '%s' is not an IP address; write one like 127.0.0.2 or ::1",
			printable(text).text);
	if (address_is_any(&address) || address_is_multicast(&address))
		return COMPLAIN(
			"--address: %s can't be a device's address; name one address of this host",
			text);
	for (uint32_t i = 0; i < shape->addresses.count; i++)
		if (address_equal(&shape->addresses.list[i], &address))
			return COMPLAIN("--address: %s is given twice; give each device its own",
					text);
	if (shape->addresses.count == MAX_DEVICES)
		return COMPLAIN("--address: too many; give at most %d", MAX_DEVICES);
	shape->addresses.list[shape->addresses.count++] = address;
	return true;
}

bool shape_parse_address(struct options *options, const char *value)
{
	return options_parse_list(options, "--address", value, add_address);
}

bool shape_parse_port(struct options *options, const char *value)
{
	return options_parse_count("--port", value, UINT16_MAX, &options->settings.shape.port);
}

bool shape_parse_devices(struct options *options, const char *value)
{
	return options_parse_count("--devices", value, MAX_DEVICES,
				   &options->settings.shape.device_count);
}

bool shape_parse_ports(struct options *options, const char *value)
{
	return options_parse_count("--ports", value, DEVICE_MAX_PORTS,
				   &options->settings.shape.port_count);
}

static bool add_name(struct options *options, const char *name)
{
	if (!value_is_name(name, MAX_NAME_LENGTH))
		return COMPLAIN("--name: '%s' is not usable; use up to %d letters, digits, '_', "
				"'-' and '.', as in mlx5_0",
				printable(name).text, MAX_NAME_LENGTH);
	if (options->name_count == MAX_DEVICES)
		return COMPLAIN("--name: too many; give at most %d", MAX_DEVICES);
	snprintf(options->settings.shape.names[options->name_count++], SOFTHCA_NAME_BYTES, "%s",
		 name);
	return true;
}

bool shape_parse_name(struct options *options, const char *value)
{
	return options_parse_list(options, "--name", value, add_name);
}

static bool parse_choice(const char *option, const char *value, const char *no, const char *yes,
			 uint32_t *choice)
{
	*choice = value_is_word(value, yes);
	if (!*choice && !value_is_word(value, no))
		return COMPLAIN("%s: '%s' is not known; use %s or %s", option,
				printable(value).text, no, yes);
	return true;
}

bool shape_parse_link(struct options *options, const char *value)
{
	options->link_is_given = true;
	return parse_choice("--link", value, "roce", "infiniband",
			    &options->settings.shape.infiniband);
}

bool shape_parse_sm(struct options *options, const char *value)
{
	return parse_choice("--sm", value, "builtin", "external",
			    &options->settings.shape.has_external_sm);
}

bool shape_parse_wire(struct options *options, const char *value)
{
	return parse_choice("--wire", value, "auto", "udp", &options->settings.shape.always_udp);
}

bool shape_parse_memory(struct options *options, const char *value)
{
	return parse_choice("--memory", value, "address", "pinned",
			    &options->settings.shape.pins_pages);
}

static bool complain_of_limit(const char *name)
{
	char names[512];
	size_t used = 0;

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s",
					 limit ? ", " : "", limit_table[limit].name);
	return COMPLAIN("--limit: '%s' is not a limit; use one of %s", printable(name).text, names);
}

static bool add_limit(struct options *options, const char *text)
{
	struct value name;
	enum limit limit = 0;
	uint64_t value;

	value_take(&text, '=', &name);
	while (limit < LIMIT_COUNT && !value_is_word(name.text, limit_table[limit].name))
		limit++;
	if (limit == LIMIT_COUNT)
		return complain_of_limit(name.text);
	if (!text || !value_to_size(text, &value))
		return COMPLAIN(
			"--limit: %s needs a number, not '%s'; write it like %s=128 or %s=64K",
			name.text, printable(text ? text : "").text, name.text, name.text);
	if (value > limit_table[limit].highest)
		return COMPLAIN("--limit: %s can only be lowered; give at most %llu", name.text,
				(unsigned long long)limit_table[limit].highest);
	options->settings.shape.limits[limit] = value;
	options->limits_given |= BIT(limit);
	return true;
}

bool shape_parse_limit(struct options *options, const char *value)
{
	return options_parse_list(options, "--limit", value, add_limit);
}

/* mlx5_0 is followed by mlx5_1, and hca by hca1. */
static void name_after(const char *previous, char *name)
{
	size_t stem = strlen(previous);

	for (int digits = 0; digits < 6 && stem && isdigit((unsigned char)previous[stem - 1]);
	     digits++)
		stem--;
	snprintf(name, SOFTHCA_NAME_BYTES, "%.*s%lu", (int)stem, previous,
		 strtoul(previous + stem, NULL, 10) + 1);
}

static bool complete_names(struct shape *shape, uint32_t name_count)
{
	if (!name_count)
		snprintf(shape->names[name_count++], SOFTHCA_NAME_BYTES, "softhca0");
	for (uint32_t i = 0; i < shape->device_count; i++) {
		if (i >= name_count) {
			char name[SOFTHCA_NAME_BYTES] = "";

			name_after(shape->names[i - 1], name);
			memcpy(shape->names[i], name, sizeof(name));
		}
		for (uint32_t earlier = 0; earlier < i; earlier++)
			if (!strcmp(shape->names[earlier], shape->names[i]))
				return COMPLAIN("--name: two devices would be called %s; give each "
						"its own name",
						shape->names[i]);
	}
	return true;
}

/* Each address is that of one port. */
static bool count_devices_by_addresses(struct shape *shape)
{
	uint32_t address_count = shape->addresses.count;
	uint32_t count = 1;

	while (shape_count_ports(shape, count) < address_count)
		count++;
	if (shape_count_ports(shape, count) > address_count &&
	    shape_profile(shape, count - 1)->port_count)
		return COMPLAIN(
			"--profile has a device with %u ports, which doesn't fit %u --address; "
			"give each port its own address, or add --ports 1",
			shape_ports_of(shape, count - 1), address_count);
	if (shape_count_ports(shape, count) > address_count)
		return COMPLAIN("--ports %u doesn't fit %u --address; give each port of each "
				"device its own address",
				shape->port_count, address_count);
	if (shape->device_count && shape->device_count != count)
		return COMPLAIN(
			"--devices %u doesn't fit %u --address; each address makes one %s, so "
			"leave out --devices",
			shape->device_count, address_count,
			count < address_count ? "port" : "device");
	shape->device_count = count;
	return true;
}

bool shape_complete(struct options *options)
{
	struct shape *shape = &options->settings.shape;
	uint32_t address_count = shape->addresses.count;

	if (!cluster_options_apply_topology(options))
		return false;
	profile_options_complete(options);
	if (!shape->port_count)
		shape->port_count = 1;
	if (address_count && !count_devices_by_addresses(shape))
		return false;
	if (!shape->device_count)
		shape->device_count = MAX(MAX(options->name_count, options->profile_count), 1);
	if (options->name_count > shape->device_count)
		return COMPLAIN("--name: %u names for %u devices; give at most one for each",
				options->name_count, shape->device_count);
	if (shape->host_count && address_count)
		return COMPLAIN("--hosts gives each host its address; leave out --address");
	if (!options->topology &&
	    shape->host_count * shape_count_ports(shape, shape->device_count) > MAX_CLUSTER_PORTS)
		return COMPLAIN(
			"a cluster can have %d ports; ask for fewer hosts, devices or ports",
			MAX_CLUSTER_PORTS);
	if (shape->has_external_sm && (address_count || shape->always_udp))
		return COMPLAIN(
			"--sm external manages the subnet within one emulator; leave out %s",
			address_count ? "--address" : "--wire udp");
	if (!shape->port && address_count)
		shape->port = ROCE_UDP_PORT;
	return profile_options_fit_shape(options) && complete_names(shape, options->name_count);
}
