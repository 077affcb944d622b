#include "wire/cm_ip.h"

#include "wire/bytes.h"

#define HEADER_VERSION 0

/* An IPv4 address follows twelve bytes of zeroes: it isn't mapped, as it is in a GID. */
static void put_address(uint8_t **cursor, struct in6_addr address)
{
	if (address_is_ipv4(&address))
		address.s6_addr32[2] = 0;
	bytes_put_raw(cursor, &address, sizeof(address));
}

static struct in6_addr get_address(const uint8_t **cursor, bool ipv4)
{
	struct in6_addr address;

	memcpy(&address, *cursor, sizeof(address));
	*cursor += sizeof(address);
	return ipv4 ? address_from_ipv4(ntohl(address.s6_addr32[3])) : address;
}

void cm_ip_encode(const struct cm_ip_header *header, struct cm_message *request)
{
	uint8_t *cursor = request->private_data;

	request->service_id = cm_ip_service_id(header->port_space, header->destination_port);
	bytes_put(&cursor, HEADER_VERSION, 1);
	bytes_put(&cursor, (address_is_ipv4(&header->destination) ? 4 : 6) << 4, 1);
	bytes_put(&cursor, header->source_port, 2);
	put_address(&cursor, header->source);
	put_address(&cursor, header->destination);
}

bool cm_ip_decode(const struct cm_message *request, struct cm_ip_header *header)
{
	const uint8_t *cursor = request->private_data;
	uint64_t version = bytes_get(&cursor, 1);
	uint64_t ip_version = bytes_get(&cursor, 1) >> 4;

	header->port_space = (uint16_t)(request->service_id >> 16);
	header->destination_port = (uint16_t)request->service_id;
	header->source_port = bytes_get(&cursor, 2);
	header->source = get_address(&cursor, ip_version == 4);
	header->destination = get_address(&cursor, ip_version == 4);
	return !(request->service_id >> 32) && version == HEADER_VERSION &&
	       (ip_version == 4 || ip_version == 6);
}
