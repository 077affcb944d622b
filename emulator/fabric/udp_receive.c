#include "fabric/udp_socket.h"

#include <linux/sock_diag.h>
#include <netinet/udp.h>

#include "transport/arrival.h"

/* A batch should still be in the CPU's cache when it is copied to its destination. */
#define BATCH_BYTES (256 << 10)
/* After this many, the rest of the emulator gets its turn, and acknowledgements leave. */
#define MAX_BATCHES 4
/* For all the peers' own sockets together. More would only make each wait longer. */
#define QUEUED_BYTES (64 << 20)
/* What the kernel adds to a message that it queues. */
#define BOOKKEEPING_BYTES 1024

static int control_value(const struct cmsghdr *header)
{
	int value = *CMSG_DATA(header);

	if (header->cmsg_len >= CMSG_LEN(sizeof(value)))
		memcpy(&value, CMSG_DATA(header), sizeof(value));
	return value;
}

/* Returns the size of the segments, if the kernel has joined several datagrams; otherwise 0. */
static size_t read_control(struct msghdr *message, struct route *route)
{
	size_t segment_bytes = 0;

	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
	     header = CMSG_NXTHDR(message, header)) {
		bool ipv4 = header->cmsg_level == IPPROTO_IP;

		if (header->cmsg_level == SOL_UDP)
			segment_bytes = (size_t)control_value(header);
		else if (header->cmsg_type == (ipv4 ? IP_TOS : IPV6_TCLASS))
			route->traffic_class = control_value(header);
		else if (header->cmsg_type == (ipv4 ? IP_TTL : IPV6_HOPLIMIT))
			route->hop_limit = control_value(header);
	}
	return segment_bytes;
}

static void deliver(const struct udp_socket *socket, struct mmsghdr *message, bool is_congested)
{
	struct udp *udp = socket->udp;
	struct datagram datagram = { .route.destination = socket->address,
				     .destination_port = udp->fabric->udp_port };
	size_t segment_bytes = read_control(&message->msg_hdr, &datagram.route);
	size_t offset_bytes = 0;
	uint16_t index = 0;

	address_from_socket(message->msg_hdr.msg_name, &datagram.route.source,
			    &datagram.source_port);
	if (datagram.source_port == udp->bound_port)
		datagram.source_port = udp->fabric->udp_port;
	do {
		size_t left_bytes = message->msg_len - offset_bytes;

		datagram.bytes = (uint8_t *)message->msg_hdr.msg_iov->iov_base + offset_bytes;
		datagram.size_bytes = segment_bytes ? MIN(segment_bytes, left_bytes) : left_bytes;
		datagram.ipv4_id = index++; /* a guess, which is right for another emulator */
		if (is_congested && datagram.size_bytes > BTH_CONGESTION_BYTE)
			datagram.bytes[BTH_CONGESTION_BYTE] |= BTH_FECN;
		fabric_receive(udp->fabric, socket->port, &datagram);
		offset_bytes += datagram.size_bytes;
	} while (offset_bytes < message->msg_len);
}

void udp_prepare_slots(struct udp *udp, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct receive_slot *slot = &udp->slots[i];

		slot->data = (struct iovec){ udp->receive_buffer[i], UDP_RECEIVE_SLOT_BYTES };
		udp->received[i].msg_hdr = (struct msghdr){
			.msg_name = &slot->name,
			.msg_namelen = sizeof(slot->name),
			.msg_iov = &slot->data,
			.msg_iovlen = 1,
			.msg_control = &slot->control,
			.msg_controllen = sizeof(slot->control),
		};
	}
}

/*
 * A socket's buffer is the queue that fills, so it marks packets as a switch would: once it holds
 * more than a window, or than its peer's share. Only a full batch can have left anything in it.
 */
static bool is_congested(const struct udp_socket *socket, uint32_t count, size_t batch_bytes)
{
	const struct udp *udp = socket->udp;
	uint64_t limit_bytes = udp->windows.largest;
	uint32_t memory[SK_MEMINFO_RMEM_ALLOC + 1] = { 0 };

	if (!IN6_IS_ADDR_UNSPECIFIED(&socket->peer))
		limit_bytes = MIN(limit_bytes, QUEUED_BYTES / udp->peer_socket_count);
	if (count == socket->receive_batch)
		getsockopt(socket->watcher.fd, SOL_SOCKET, SO_MEMINFO, memory,
			   &(socklen_t){ sizeof(memory) });
	return batch_bytes + (size_t)count * BOOKKEEPING_BYTES + memory[SK_MEMINFO_RMEM_ALLOC] >
	       limit_bytes;
}

/* Returns how many messages came. */
static uint32_t receive_batch(struct udp_socket *socket)
{
	struct mmsghdr *messages = socket->udp->received;
	int count = recvmmsg(socket->watcher.fd, messages, socket->receive_batch, 0, NULL);
	if (count <= 0)
		return 0;

	size_t total_bytes = 1;
	for (int i = 0; i < count; i++)
		total_bytes += messages[i].msg_len;

	bool must_mark = is_congested(socket, (uint32_t)count, total_bytes);
	for (int i = 0; i < count; i++)
		deliver(socket, &messages[i], must_mark);
	socket->last_used_ns = socket->udp->fabric->world->now_ns;
	socket->udp->moved_bytes += total_bytes;
	arrival_settle(socket->udp->fabric->world);
	udp_prepare_slots(socket->udp, (uint32_t)count);
	socket->receive_batch = MIN(UDP_BATCH_MESSAGES, BATCH_BYTES * (size_t)count / total_bytes);
	return (uint32_t)count;
}

static bool receive(struct udp_socket *socket)
{
	for (int batches = 0; batches < MAX_BATCHES; batches++) {
		uint32_t wanted = socket->receive_batch;
		uint32_t count = receive_batch(socket);

		if (count < wanted)
			return count || batches;
	}
	return true;
}

void udp_receive(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct udp_socket *socket = container_of(watcher, struct udp_socket, watcher);
	struct udp_socket **busy = socket->udp->busy;

	if (receive(socket) && busy[0] != socket) {
		busy[1] = busy[0];
		busy[0] = socket;
	}
}

uint32_t udp_pending_callbacks(const struct udp *udp)
{
	struct udp_socket *socket;
	uint32_t count = 0;

	LIST_FOREACH(socket, &udp->sockets, link)
		count += ev_is_pending(&socket->watcher) != 0;
	LIST_FOREACH(socket, &udp->peer_sockets, link)
		count += ev_is_pending(&socket->watcher) != 0;
	return count;
}

bool udp_receive_from_next_peer(struct udp *udp)
{
	struct udp_socket *socket;

	LIST_FOREACH(socket, &udp->peer_sockets, link) {
		if (ev_clear_pending(udp->loop, &socket->watcher)) {
			udp_receive(udp->loop, &socket->watcher, EV_READ);
			return true;
		}
	}
	return false;
}

bool udp_poll(struct udp *udp)
{
	bool received = false;

	/* With several peers, the next packet is as likely to come from any. */
	if (udp->peer_socket_count > 1) {
		ev_run(udp->loop, EVRUN_NOWAIT);
		return false;
	}
	for (size_t i = 0; i < ARRAY_SIZE(udp->busy) && udp->busy[i]; i++)
		received |= receive(udp->busy[i]);
	return received;
}
