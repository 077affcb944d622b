/* Receiving unreliable datagrams: one packet each, from anyone who knows the Q_Key. */
#pragma once

#include "hca/multicast.h"

/* `group` is the multicast group through which it came, or NULL. */
void ud_receive(struct qp *qp, const struct packet *packet, const struct group *group);
