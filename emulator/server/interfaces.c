#include "server/interfaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "hca/gid_table.h"
#include "hca/subnet.h"
#include "observe/names.h"
#include "server/complain.h"
#include "server/system.h"
#include "wire/datagram.h"

/* 127.0.79.N, for all ports but the first. N is the device's index, plus 32 for each earlier port.
 */
#define FURTHER_PORTS 0x7f004f00U
#define SMALLEST_MTU_BYTES 256

static bool address_of(const struct ifaddrs *entry, struct in6_addr *address)
{
	uint16_t port;

	return entry->ifa_addr && (entry->ifa_flags & IFF_UP) &&
	       address_from_socket(entry->ifa_addr, address, &port);
}

/* An alias such as eth0:1 stands for its interface. */
static void copy_name(const struct ifaddrs *entry, char name[IF_NAMESIZE])
{
	snprintf(name, IF_NAMESIZE, "%.*s", (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
}

static bool find_interface(const struct ifaddrs *entries, const struct in6_addr *wanted,
			   char name[IF_NAMESIZE])
{
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		struct in6_addr address;

		if (!address_of(entry, &address))
			continue;
		/* All of 127.0.0.0/8 is local, though the interface lists only one address. */
		if (address_equal(&address, wanted) ||
		    (address_is_ipv4(wanted) && address_is_loopback(wanted) &&
		     address_is_loopback(&address))) {
			copy_name(entry, name);
			return true;
		}
	}
	return false;
}

/* The largest path MTU whose packets the interface carries whole, or 0. */
static uint32_t path_mtu_of(const char *interface)
{
	struct ifreq request = { .ifr_mtu = 0 };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	uint32_t mtu_bytes = MAX_MTU_BYTES;

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	ioctl(fd, SIOCGIFMTU, &request);
	close(fd);
	while (mtu_bytes + PACKET_MAX_HEADER_BYTES + ICRC_BYTES + DATAGRAM_MAX_HEADER_BYTES >
	       (uint32_t)request.ifr_mtu)
		if ((mtu_bytes /= 2) < SMALLEST_MTU_BYTES)
			return 0;
	return mtu_bytes;
}

static bool give_address(struct port *port, const struct in6_addr *address,
			 const struct ifaddrs *entries)
{
	char interface[IF_NAMESIZE];

	if (!find_interface(entries, address, interface))
		return COMPLAIN(
			"--address %s: no interface that is up has this address; use one that "
			"`ip address` shows, or any in 127.0.0.0/8",
			address_format(address).text);

	port->mtu_bytes = path_mtu_of(interface);
	if (!port->mtu_bytes)
		return COMPLAIN("--address %s: the MTU of %s is too small for RoCE; raise it to "
				"344 or more",
				address_format(address).text, interface);
	port_add_address(port, address, interface);
	return true;
}

/* With `--wire udp` each address gets an open UDP port, so only loopback's are taken. */
static void add_machines_addresses(struct port *port, const struct shape *shape,
				   const struct ifaddrs *entries)
{
	for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
		struct in6_addr address;
		char interface[IF_NAMESIZE];

		if (!address_of(entry, &address) || port_find_address(port, &address) ||
		    (shape->always_udp && !address_is_loopback(&address)))
			continue;
		copy_name(entry, interface);
		port_add_address(port, &address, interface);
	}
}

static void give_local_address(struct port *port, const struct shape *shape,
			       const struct ifaddrs *entries)
{
	uint32_t number = port->device->index + MAX_DEVICES * (port->number - 1);
	struct in6_addr address =
		address_from_ipv4(number ? FURTHER_PORTS + number : INADDR_LOOPBACK);

	port_add_address(port, &address, LOOPBACK_INTERFACE);
	/* A card has no GIDs for the others. To rdma_cm they are then aliases of this one. */
	if (!number && (port->is_infiniband || !gid_table_is_a_cards(port)))
		add_machines_addresses(port, shape, entries);
}

void interfaces_configure_port(struct port *port)
{
	const struct port_profile *profile = profile_port(port->device->profile, port->number);

	if (profile->active_mtu_bytes)
		port->mtu_bytes = MIN(port->mtu_bytes, profile->active_mtu_bytes);
	subnet_configure(port);
}

static bool set_up_port(struct port *port, const struct shape *shape, const struct ifaddrs *entries)
{
	uint32_t place = shape_count_ports(shape, port->device->index) + port->number - 1;

	if (!shape->addresses.count)
		give_local_address(port, shape, entries);
	else if (!give_address(port, &shape->addresses.list[place], entries))
		return false;
	interfaces_configure_port(port);

	const struct port *first = world_port_with_lid(port->world, port->lid);
	if (first && first != port)
		return COMPLAIN("%s and %s would both have LID %u; choose addresses that differ in "
				"their last 15 bits",
				phrase_for_port(first).text, phrase_for_port(port).text, port->lid);
	return true;
}

struct device *interfaces_add_device(struct host *host, const struct shape *shape,
				     uint32_t port_count)
{
	struct device *device = host_add_device(host, shape->names[host->device_count], port_count);
	if (!device)
		return NULL;

	device_set_profile(device, shape_profile(shape, device->index));
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		device->limits[limit] = MIN(device->limits[limit], shape->limits[limit]);
	for (uint32_t number = 1; number <= port_count; number++)
		device_port(device, number)->is_infiniband =
			shape->infiniband || profile_port(device->profile, number)->is_infiniband;
	return device;
}

static bool add_device(struct host *host, const struct shape *shape, const struct ifaddrs *entries)
{
	struct device *device =
		interfaces_add_device(host, shape, shape_ports_of(shape, host->device_count));
	if (!device)
		return complain_of_shortage(ENOMEM);

	for (uint32_t i = 0; i < device->port_count; i++)
		if (!set_up_port(&device->ports[i], shape, entries))
			return false;
	return true;
}

bool interfaces_add_devices(struct host *host, const struct shape *shape)
{
	struct ifaddrs *entries = NULL;
	bool added = true;

	/* A sandbox may hide the interfaces. Local devices do without them. */
	int error = getifaddrs(&entries) ? errno : 0;
	if (is_shortage(error))
		return complain_of_shortage(error);
	if (error && shape->addresses.count)
		return COMPLAIN("cannot list the network interfaces for --address: %s",
				strerror(error));

	while (added && host->device_count < shape->device_count)
		added = add_device(host, shape, entries);
	freeifaddrs(entries);
	return added;
}
