#include "wire/datagram.h"

#include "wire/bytes.h"

#define IPV4_DONT_FRAGMENT 0x4000
#define NEXT_HEADER_BTH 0x1b

/* A GRH has the same layout. */
static void encode_ipv6(const struct route *route, uint8_t next_header, size_t payload_bytes,
			uint8_t **at)
{
	bytes_put(at, 6U << 28 | (uint32_t)route->traffic_class << 20, 4);
	bytes_put(at, payload_bytes, 2);
	bytes_put(at, next_header, 1);
	bytes_put(at, route->hop_limit, 1);
	bytes_put_raw(at, &route->source, 16);
	bytes_put_raw(at, &route->destination, 16);
}

static void encode_ipv4(const struct route *route, uint16_t id, size_t payload_bytes, uint8_t **at)
{
	bytes_put(at, 4 << 4 | IPV4_HEADER_BYTES / 4, 1);
	bytes_put(at, route->traffic_class, 1);
	bytes_put(at, IPV4_HEADER_BYTES + payload_bytes, 2);
	bytes_put(at, id, 2);
	bytes_put(at, IPV4_DONT_FRAGMENT, 2);
	bytes_put(at, route->hop_limit, 1);
	bytes_put(at, IPPROTO_UDP, 1);
	bytes_put(at, 0, 2); /* checksum */
	bytes_put_raw(at, &route->source.s6_addr32[3], 4);
	bytes_put_raw(at, &route->destination.s6_addr32[3], 4);
}

size_t datagram_encode_headers(const struct datagram *datagram, uint8_t *bytes)
{
	size_t udp_bytes = UDP_HEADER_BYTES + datagram->size_bytes;
	uint8_t *at = bytes;

	if (address_is_ipv4(&datagram->route.source))
		encode_ipv4(&datagram->route, datagram->ipv4_id, udp_bytes, &at);
	else
		encode_ipv6(&datagram->route, IPPROTO_UDP, udp_bytes, &at);
	bytes_put(&at, datagram->source_port, 2);
	bytes_put(&at, datagram->destination_port, 2);
	bytes_put(&at, udp_bytes, 2);
	bytes_put(&at, 0, 2); /* checksum */
	return (size_t)(at - bytes);
}

static uint32_t sum_words(const uint8_t *bytes, size_t size_bytes)
{
	uint32_t sum = 0;

	for (size_t i = 0; i < size_bytes; i++)
		sum += i % 2 ? bytes[i] : (uint32_t)bytes[i] << 8;
	return sum;
}

static uint16_t checksum_of(uint32_t sum)
{
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t)~sum;
}

static void set_ipv4_checksum(uint8_t *header)
{
	uint8_t *field = header + 10;

	bytes_put(&field, checksum_of(sum_words(header, IPV4_HEADER_BYTES)), 2);
}

void datagram_set_checksum(const struct datagram *datagram, uint8_t *headers)
{
	if (address_is_ipv4(&datagram->route.source)) {
		set_ipv4_checksum(headers);
		return;
	}

	/* The sum covers the two addresses, which the UDP header directly follows. */
	uint16_t checksum = checksum_of(sum_words(headers + 8, 32 + UDP_HEADER_BYTES) +
					IPPROTO_UDP + UDP_HEADER_BYTES + datagram->size_bytes +
					sum_words(datagram->bytes, datagram->size_bytes));
	uint8_t *field = headers + IPV6_HEADER_BYTES + 6;
	bytes_put(&field, checksum ? checksum : 0xffff, 2);
}

void datagram_encode_roce_grh(const struct packet *packet, uint8_t *grh)
{
	size_t udp_bytes = UDP_HEADER_BYTES + packet_size(packet);

	if (!address_is_ipv4(&packet->route.source)) {
		encode_ipv6(&packet->route, IPPROTO_UDP, udp_bytes, &grh);
		return;
	}

	uint8_t *header = grh + GRH_BYTES - IPV4_HEADER_BYTES;
	uint8_t *at = header;
	memset(grh, 0, GRH_BYTES);
	encode_ipv4(&packet->route, 0, udp_bytes, &at);
	set_ipv4_checksum(header);
}

void datagram_encode_infiniband_grh(const struct packet *packet, const struct in6_addr *source_gid,
				    const struct in6_addr *destination_gid, uint8_t *grh)
{
	struct route route = packet->route;

	route.source = *source_gid;
	route.destination = *destination_gid;
	encode_ipv6(&route, NEXT_HEADER_BTH, packet_size(packet), &grh);
}
