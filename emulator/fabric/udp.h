/*
 * The UDP link: a socket for each address of each port, and one for each multicast group.
 *
 * Packets of one size and route leave in one segmented send (UDP_SEGMENT), and many sends in one
 * call. They arrive the same way (UDP_GRO). Where the kernel refuses either, they go one by one.
 */
#pragma once

#include <ev.h>

#include "fabric/fabric.h"

struct udp;

/* It becomes the uplink. UDP port 0 picks a free one; packets still show the fabric's. */
int udp_create(struct fabric *fabric, struct ev_loop *loop, uint16_t udp_port,
	       struct udp **created);
void udp_destroy(struct udp *udp);

int udp_listen(struct udp *udp, struct port *port, const struct port_address *address);

/* How many of the callbacks that the event loop is about to make are for these sockets. */
uint32_t udp_pending_callbacks(const struct udp *udp);
/* Makes one of those now, for a peer's own socket. Returns false if there is none. */
bool udp_receive_from_next_peer(struct udp *udp);

/* All the payload of the datagrams that were sent and received. */
uint64_t udp_moved_bytes(const struct udp *udp);

/* Reads the sockets that were busy last, without asking the event loop. Says if any packet came. */
bool udp_poll(struct udp *udp);
