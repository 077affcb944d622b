/*
 * The RDMA IP CM service: how a CM request carries what a TCP SYN would. The port space and the
 * destination port make up the service id. The rest is a header in front of the private data.
 */
#pragma once

#include "wire/cm_message.h"

#define CM_IP_HEADER_BYTES 36

struct cm_ip_header {
	uint16_t port_space;
	uint16_t source_port;
	uint16_t destination_port;
	struct in6_addr source; /* of the same family as the destination */
	struct in6_addr destination;
};

static inline uint64_t cm_ip_service_id(uint16_t port_space, uint16_t port)
{
	return (uint64_t)port_space << 16 | port;
}

void cm_ip_encode(const struct cm_ip_header *header, struct cm_message *request);
/* Returns false if the request is for some other kind of service. */
bool cm_ip_decode(const struct cm_message *request, struct cm_ip_header *header);
