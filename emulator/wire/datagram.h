/* An encoded packet, with all that its IP and UDP headers say. */
#pragma once

#include "wire/packet.h"

#define IPV4_HEADER_BYTES 20
#define IPV6_HEADER_BYTES 40
#define UDP_HEADER_BYTES 8
#define DATAGRAM_MAX_HEADER_BYTES (IPV6_HEADER_BYTES + UDP_HEADER_BYTES)
#define GRH_BYTES 40

struct datagram {
	struct route route;
	uint16_t source_port;
	uint16_t destination_port;
	uint16_t ipv4_id;
	size_t size_bytes;
	uint8_t *bytes;
};

/* Writes the IP and UDP headers, with no UDP checksum. Returns their size. */
size_t datagram_encode_headers(const struct datagram *datagram, uint8_t *bytes);

/* Sets the IPv4 header's checksum, or the UDP checksum that IPv6 demands, in such headers. */
void datagram_set_checksum(const struct datagram *datagram, uint8_t *headers);

/* The 40 bytes before a UD payload on a RoCE link: the IP header, aligned to their end. */
void datagram_encode_roce_grh(const struct packet *packet, uint8_t *grh);

/* The same on an InfiniBand link, where a real GRH stands. */
void datagram_encode_infiniband_grh(const struct packet *packet, const struct in6_addr *source_gid,
				    const struct in6_addr *destination_gid, uint8_t *grh);
