#include "fabric/fabric.h"

#include "transport/transport.h"
#include "wire/icrc.h"

/* The one byte of a packet that routers may change, and that the ICRC therefore leaves out. */
#define BTH_CONGESTION_BYTE 4

void tampering_corrupt(const struct tampering *tampering, struct datagram *datagram)
{
	size_t byte = tampering->random / 8 % (datagram->size_bytes - 1);

	datagram->bytes[byte + (byte >= BTH_CONGESTION_BYTE)] ^= BIT(tampering->random % 8);
}

/* A packet that stays in memory is encoded only if someone wants to see its bytes. */
static void show_bytes(const struct fabric *fabric, const struct packet *packet)
{
	uint8_t bytes[PACKET_MAX_BYTES];
	struct datagram datagram = { .route = packet->route,
				     .source_port = fabric->port,
				     .destination_port = fabric->port,
				     .size_bytes = packet_size(packet),
				     .bytes = bytes };

	packet_encode(packet, bytes);
	icrc_seal(&datagram);
	OBSERVE(fabric->hca, OBSERVED_DATAGRAM, .datagram = &datagram);
}

static enum cause send_out(struct fabric *fabric, const struct device *from,
			   const struct packet *packet)
{
	if (!fabric->link || IN6_IS_ADDR_UNSPECIFIED(&packet->route.destination))
		return CAUSE_NO_ROUTE;
	return fabric->link->send(fabric->link, from, packet, NULL);
}

static void forward(struct fabric *fabric, const struct device *from, const struct packet *packet)
{
	struct hca *hca = fabric->hca;
	const struct in6_addr *destination = &packet->route.destination;
	bool to_group = address_is_multicast(destination);
	struct device *to = hca->always_udp || to_group ? NULL : hca_device_at(hca, destination);
	enum cause kept_in = to ? CAUSE_NO_ROUTE : send_out(fabric, from, packet);

	if (kept_in && OBSERVING(hca, OBSERVED_DATAGRAM) && !IN6_IS_ADDR_UNSPECIFIED(destination))
		show_bytes(fabric, packet);

	if (to) {
		transport_receive(to, packet);
	} else if (to_group && !hca->always_udp) {
		for (uint32_t i = 0; i < hca->device_count; i++)
			if (!LIST_EMPTY(&hca->devices[i].groups))
				transport_receive(&hca->devices[i], packet);
	} else if (kept_in) {
		OBSERVE(hca, OBSERVED_DROP, .device = from, .packet = packet, .cause = kept_in);
	}
}

void fabric_run_round(struct fabric *fabric)
{
	struct hca *hca = fabric->hca;

	for (uint32_t turns = hca->transport->scheduled_count; turns; turns--) {
		const struct burst *burst = transport_pull(hca);
		if (!burst)
			break;

		for (uint32_t i = 0; i < burst->count; i++)
			forward(fabric, burst->device, &burst->packets[i]);
		transport_settle(hca);
	}
	if (fabric->link)
		fabric->link->flush(fabric->link);
}

/* A QP that waits for a local peer is idle for one round, in which the peer answers. */
void fabric_catch_up(struct fabric *fabric, struct context *context)
{
	struct hca *hca = fabric->hca;

	context_answer_doorbell(context);
	transport_mark_posted(hca, context);
	for (int idle_rounds = 0; idle_rounds < 2 && transport_is_busy(hca);) {
		idle_rounds = transport_works_on_marked(hca, context) ? 0 : idle_rounds + 1;
		fabric_run_round(fabric);
	}
}

void fabric_receive(struct fabric *fabric, struct device *device, struct datagram *datagram)
{
	struct hca *hca = fabric->hca;
	bool is_own = hca_device_at(hca, &datagram->route.source);
	struct packet packet;

	/* The network echoes a multicast packet that was delivered in memory already. */
	if (is_own && !hca->always_udp && address_is_multicast(&datagram->route.destination))
		return;

	bool is_intact = icrc_matches_some_id(datagram);
	if (!is_own)
		OBSERVE(hca, OBSERVED_DATAGRAM, .datagram = datagram);

	if (!packet_decode(datagram->bytes, datagram->size_bytes, &datagram->route, &packet))
		OBSERVE(hca, OBSERVED_DROP, .device = device, .cause = CAUSE_MALFORMED);
	else if (!is_intact)
		OBSERVE(hca, OBSERVED_DROP, .device = device, .cause = CAUSE_ICRC);
	else
		transport_receive(device, &packet);
}
