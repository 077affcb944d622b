/* A client's and a server's connection manager, with the steps of a connection between them. */
#pragma once

#include "cm/connection.h"
#include "harness/network.h"
#include "harness/test.h"

#define SERVICE_PORT 7471
#define RETRY_NS (UINT64_C(4096) << CM_RESPONSE_TIMEOUT)
#define PATIENCE_NS (600 * NS_PER_S)
#define KIND_COUNT (CM_SIDR_REP + 1)

struct end {
	struct node *node;
	struct cm *cm;
	struct cm_channel channel;
};

struct world {
	struct network *network;
	struct end client;
	struct end server;
	uint32_t sent[KIND_COUNT];
	uint32_t to_lose[KIND_COUNT];
	struct packet last_packet; /* its payload is `last_mad` */
	uint8_t last_mad[MAD_BYTES];
};

struct pair {
	struct cm_id *client;
	struct cm_id *server;
};

extern const struct rdma_ucm_conn_param parameters;

/* A host that has no alias, and a route to everywhere. */
extern struct cm_network open_network;

void ignore_change(struct cm_channel *channel);
struct world *world_create(uint64_t seed);

/* Fails the test unless all that is left goes by itself. */
void world_destroy(struct world *world);

struct rdma_ucm_event_resp expect(struct world *world, struct end *end, enum cm_event_type type,
				  int status);
void expect_quiet(struct world *world);
struct cm_id *make_id(struct end *end, enum ibv_qp_type type);
struct cm_endpoint service_of(const struct world *world);
struct cm_id *listen_for(struct world *world, enum ibv_qp_type type, uint32_t backlog);
struct cm_id *resolve(struct world *world, enum ibv_qp_type type, struct cm_endpoint destination);
struct cm_id *request_for(struct world *world, enum ibv_qp_type type, uint32_t qpn);
struct cm_id *request(struct world *world, enum ibv_qp_type type);
struct cm_id *take_request(struct world *world);
struct pair reply(struct world *world);
void confirm(struct world *world, struct cm_id *client);
struct pair establish(struct world *world);
void disconnect(struct world *world, struct pair pair);
void reject(struct world *world);

/* A world with a listener for RC. */
int world_set_up(void **state);

int world_tear_down(void **state);
struct cm_id *listener_of(const struct world *world);

/* A packet that was lost on its way, for a test to change and send. */
struct packet intercept(struct world *world, enum cm_kind kind, struct cm_message *message);

void send_as(struct world *world, struct packet packet, const struct cm_message *message);

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, world_set_up, world_tear_down)
