/*
 * A RoCEv2 packet, and its encoding as the payload of a UDP datagram:
 *
 *     BTH | the headers that the opcode calls for | payload | pad to 4 bytes | ICRC
 *
 * The transport works on struct packet alone. A packet does not own its payload.
 */
#pragma once

#include "wire/address.h"
#include "wire/opcode.h"

#define ROCE_UDP_PORT 4791
#define BTH_BYTES 12
#define ICRC_BYTES 4
#define MAX_MTU_BYTES 4096
/* With a payload, the most is BTH, XRCETH, RETH and immediate data. */
#define PACKET_MAX_HEADER_BYTES 36
#define PACKET_MAX_BYTES (PACKET_MAX_HEADER_BYTES + MAX_MTU_BYTES + ICRC_BYTES)

#define QPN_MASK 0xffffffU
#define QPN_MULTICAST 0xffffffU
#define PKEY_DEFAULT 0xffff

/* IP can't send with a hop limit of 0, which to InfiniBand means "this subnet". */
#define DEFAULT_HOP_LIMIT 64

/* What the IP header says. RoCEv2 has it in place of InfiniBand's global route header (GRH). */
struct route {
	struct in6_addr source;
	struct in6_addr destination;
	uint8_t traffic_class;
	uint8_t hop_limit;
	/*
	 * Only on an InfiniBand link, where a local route header would say this. It travels in
	 * reserved bits of the BTH, which are zero on a RoCE link.
	 */
	bool without_grh;
	uint8_t service_level;
};

struct packet {
	struct route route;

	uint8_t opcode;
	bool solicited;
	bool migrated; /* MigReq: clear while the sender has an alternate path armed */
	bool ack_request;
	uint16_t pkey;
	uint32_t destination_qpn;
	uint32_t psn;

	struct {
		uint32_t qkey;
		uint32_t source_qpn;
	} deth;
	uint32_t srq_number;
	/* An atomic's address and rkey are here too. */
	struct reth {
		uint64_t address;
		uint32_t rkey;
		uint32_t length_bytes;
	} reth;
	struct {
		uint64_t swap_or_add;
		uint64_t compare;
	} atomic;
	struct {
		uint8_t syndrome;
		uint32_t msn;
	} aeth;
	uint64_t atomic_original;
	uint32_t immediate; /* or the IETH's rkey */

	uint32_t payload_bytes;
	const uint8_t *payload;
};

/* The encoded size, with the ICRC. */
size_t packet_size(const struct packet *packet);

/* Writes packet_size() bytes, but for the ICRC, which depends on the IP header: see icrc.h. */
void packet_encode(const struct packet *packet, uint8_t *bytes);

/* Returns false if the bytes are no packet. The payload points into them. */
bool packet_decode(const uint8_t *bytes, size_t size_bytes, const struct route *route,
		   struct packet *packet);
