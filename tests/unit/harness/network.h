/*
 * Two nodes, the link between them, and their clock. Each packet is encoded, given an ICRC, routed
 * by its destination address and decoded again. On the way it may be lost, repeated or overtaken.
 * Time moves only here, from one arrival or timer to the next, so a seed repeats a run exactly.
 */
#pragma once

#include "harness/node.h"

#define NETWORK_NODES 2
#define NETWORK_LATENCY_NS (5 * NS_PER_US)

struct network {
	struct node *nodes[NETWORK_NODES]; /* at 192.0.2.1 and 192.0.2.2 */
	uint64_t now_ns;
	uint64_t random;

	/* All of these start as zero, and may be changed at any time. */
	uint32_t drop_percent;
	uint32_t repeat_percent;
	uint32_t delay_percent;
	uint64_t max_delay_ns; /* of a delayed packet, and of a repeat */
	uint64_t turn_ns;      /* how long a round of turns takes while a node is busy */
	/* Sees each packet as it is sent, may change it, and returns false to lose it. */
	bool (*filter)(struct network *network, struct packet *packet);
	void *filter_data;

	struct network_counts {
		uint64_t sent;
		uint64_t dropped;
		uint64_t repeated;
		uint64_t overtaken; /* arrived after a packet that was sent later */
	} counts;

	TAILQ_HEAD(flights, flight) flights; /* in the order of their arrival */
	uint64_t newest_arrived[NETWORK_NODES];
};

struct network *network_create(uint64_t seed);
void network_destroy(struct network *network);

/* Puts a packet on the link, as if a node had sent it. */
void network_send(struct network *network, const struct packet *packet);
/* Puts on the link what the node has to send now. */
void network_give_turns(struct network *network, struct node *node);

/*
 * Gives each waiting QP a turn, moves the clock to the next event, delivers what is due and fires
 * the timers. Returns false, with the clock at `limit_ns`, if nothing is left to do until then.
 */
bool network_step(struct network *network, uint64_t limit_ns);
void network_run_for(struct network *network, uint64_t duration_ns);
