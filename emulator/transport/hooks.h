/*
 * What the transport asks of the layers above it. The protocol says what may be sent, but not when,
 * nor how much a link can take. Those choices are made behind these two tables, and none of them
 * changes what a program's requests do.
 */
#pragma once

#include "wire/route.h"

struct cq;
struct qp;
struct softhca_cqe;

/* Decides whose turn it is: see schedule/scheduler.h. A QP sends only in its turn. */
struct scheduler_hooks {
	/* The QP has something to do. One that waits for a turn already keeps its place. */
	void (*schedule)(struct qp *qp);
	/* The same, but its turn must follow those of all the QPs that wait now. */
	void (*schedule_last)(struct qp *qp);
	/* The QP owes an ACK for a whole message. The turn that sends it may be put off a little.
	 */
	void (*schedule_ack)(struct qp *qp);
	/* The last packet of an RDMA WRITE has been accepted. */
	void (*write_arrived)(struct qp *qp);
	/* A CQE of the QP's has been written. */
	void (*completed)(struct qp *qp, struct cq *cq, const struct softhca_cqe *cqe);
	/* The QP is reset or destroyed. */
	void (*forget)(struct qp *qp);
};

enum congestion_sign {
	CONGESTION_NOTIFIED, /* a queue is filling: see cnp.h */
	CONGESTION_LOSS,     /* the QP has to retransmit */
};

/*
 * What a link that can be overrun demands of a reliable QP: see fabric/window.h. Traffic is counted
 * in packets of `payload_bytes` each, and a READ request counts as the response that it asks for.
 */
struct flow_control {
	/* A QP's `timeout` attribute is raised to this. */
	uint8_t least_timeout;
	/* The QP has been given a path over this link, or loses it. It has nothing in flight. */
	void (*attach)(struct qp *qp);
	void (*detach)(struct qp *qp);
	/* The most packets that a READ request may ask for now. */
	uint64_t (*read_packets)(struct qp *qp);
	/* If this returns false, the QP is scheduled when there may be room. */
	bool (*take)(struct qp *qp, uint64_t packet_count, uint32_t payload_bytes);
	/* The peer has acknowledged that many. */
	void (*give_back)(struct qp *qp, uint64_t packet_count, uint32_t payload_bytes);
	/* `was_refused` says whether the turn ends because take() returned false. */
	void (*end_turn)(struct qp *qp, bool was_refused);
	/* Nothing of the QP's counts as in flight any more. */
	void (*leave)(struct qp *qp);
	/* Less should be in flight to the QP's peer. */
	void (*slow_down)(struct qp *qp, enum congestion_sign sign);
	/* Whether the QP may send a CNP now. If so, it does. */
	bool (*may_send_cnp)(struct qp *qp);
};

struct fabric_hooks {
	/* Of the link that the route takes. NULL if that loses nothing and answers at once. */
	struct flow_control *(*flow_control_of)(struct fabric_hooks *hooks,
						const struct route *route);
};
