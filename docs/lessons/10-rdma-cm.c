/* Lesson 10: a client finds a server by its IP address, and librdmacm moves both QPs. */
#include <arpa/inet.h>

#include <rdma/rdma_cma.h>

#include "lesson.h"

#define RESOLVE_TIMEOUT_MS 2000

/* The end's context and QP belong to the id. */
struct side {
	struct end end;
	struct rdma_cm_id *listener; /* the server's */
	struct rdma_cm_id *id;
};

/* Both sides share one, so that this one thread never waits for a side while the other fails. */
static struct rdma_event_channel *events;

static bool side_open(struct side *side, struct rdma_cm_id **id)
{
	return check_errno("rdma_create_id", rdma_create_id(events, id, side, RDMA_PS_TCP));
}

static bool side_close(struct side *side)
{
	if (side->end.qp)
		rdma_destroy_qp(side->id);

	bool ok = end_free(&side->end);
	if (side->id)
		ok &= check_errno("rdma_destroy_id", rdma_destroy_id(side->id));
	if (side->listener)
		ok &= check_errno("rdma_destroy_id", rdma_destroy_id(side->listener));
	return ok;
}

static bool expect(enum rdma_cm_event_type wanted)
{
	struct rdma_cm_event *event;

	if (!check_errno("rdma_get_cm_event", rdma_get_cm_event(events, &event)))
		return false;

	/* A request brings a new id, which has the listener's context. */
	struct side *side = event->id->context;
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		side->id = event->id;

	bool ok = event->event == wanted;
	if (ok)
		printf("%s: %s\n", side->end.name, rdma_event_str(event->event));
	else
		fprintf(stderr, "%s: %s, status %d\n", side->end.name, rdma_event_str(event->event),
			event->status);
	return check_errno("rdma_ack_cm_event", rdma_ack_cm_event(event)) && ok;
}

/* Only now is it known which device the connection uses. */
static bool make_qp(struct side *side)
{
	side->end.context = side->id->verbs;
	if (!end_allocate(&side->end))
		return false;

	struct ibv_qp_init_attr shape = qp_shape(side->end.cq, IBV_QPT_RC);
	if (!check_errno("rdma_create_qp", rdma_create_qp(side->id, side->end.pd, &shape)))
		return false;
	side->end.qp = side->id->qp;
	return true;
}

/* Port 0 asks for a free one, which is put into `address`. */
static bool start_listening(struct side *server, struct sockaddr_in *address)
{
	if (!side_open(server, &server->listener) ||
	    !check_errno("rdma_bind_addr",
			 rdma_bind_addr(server->listener, (struct sockaddr *)address)))
		return false;
	address->sin_port = rdma_get_src_port(server->listener);
	return variant_is("no-listen") ||
	       check_errno("rdma_listen", rdma_listen(server->listener, 1));
}

static bool request(struct side *client, struct sockaddr_in *address)
{
	struct rdma_conn_param wishes = { .retry_count = 7, .rnr_retry_count = 3 };

	return side_open(client, &client->id) &&
	       check_errno("rdma_resolve_addr",
			   rdma_resolve_addr(client->id, NULL, (struct sockaddr *)address,
					     RESOLVE_TIMEOUT_MS)) &&
	       expect(RDMA_CM_EVENT_ADDR_RESOLVED) &&
	       check_errno("rdma_resolve_route",
			   rdma_resolve_route(client->id, RESOLVE_TIMEOUT_MS)) &&
	       expect(RDMA_CM_EVENT_ROUTE_RESOLVED) && make_qp(client) &&
	       check_errno("rdma_connect", rdma_connect(client->id, &wishes));
}

static bool answer(struct side *server)
{
	struct rdma_conn_param wishes = { .rnr_retry_count = 3 };

	if (!expect(RDMA_CM_EVENT_CONNECT_REQUEST))
		return false;
	if (variant_is("reject"))
		return check_errno("rdma_reject", rdma_reject(server->id, NULL, 0));

	/* The client may send as soon as it is accepted, so the receive comes first. */
	return make_qp(server) && end_receive(&server->end, 1, BUFFER_BYTES) &&
	       check_errno("rdma_accept", rdma_accept(server->id, &wishes));
}

static bool say_hello(struct end *client, struct end *server)
{
	struct ibv_wc wc;

	if (!end_send(client, 2, snprintf(client->buffer, BUFFER_BYTES, "hello")) ||
	    !end_wait(server, &wc))
		return false;
	printf("server received: %.*s\n", (int)wc.byte_len, server->buffer);
	return true;
}

static bool hang_up(struct side *client, struct side *server)
{
	return check_errno("rdma_disconnect", rdma_disconnect(client->id)) &&
	       expect(RDMA_CM_EVENT_DISCONNECTED) &&
	       check_errno("rdma_disconnect", rdma_disconnect(server->id)) &&
	       expect(RDMA_CM_EVENT_DISCONNECTED);
}

int main(int argc, char **argv)
{
	struct side client = { .end.name = "client" }, server = { .end.name = "server" };
	struct sockaddr_in address = { .sin_family = AF_INET };

	if (argc < 2 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1) {
		fputs("give the IPv4 address of an RDMA device of this machine\n", stderr);
		return 2;
	}
	lesson_start(argc - 1, argv + 1, (const char *[]){ "no-listen", "reject", NULL });

	events = rdma_create_event_channel();
	if (!events) {
		failed("rdma_create_event_channel", errno);
		return EXIT_FAILURE;
	}

	bool ok = start_listening(&server, &address) && request(&client, &address) &&
		  answer(&server) && expect(RDMA_CM_EVENT_ESTABLISHED) &&
		  expect(RDMA_CM_EVENT_ESTABLISHED) && say_hello(&client.end, &server.end) &&
		  hang_up(&client, &server);
	ok &= side_close(&client);
	ok &= side_close(&server);
	rdma_destroy_event_channel(events);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
