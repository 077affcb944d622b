/* Multicast groups: which UD QPs of a device get a copy of a packet sent to a multicast GID. */
#pragma once

#include "hca/qp.h"

struct group_member {
	struct qp *qp;
	LIST_ENTRY(group_member) link;
};

struct group {
	struct in6_addr gid;
	struct in6_addr address; /* the IP group, in the family of the device's primary address */
	uint32_t member_count;
	LIST_HEAD(, group_member) members;
	LIST_ENTRY(group) link;
};

/* Turns a route to a multicast GID into one to an IP group. */
void multicast_route(const struct device *device, struct route *route);

/* Attaching twice is the same as attaching once. */
int multicast_attach(const struct caller *caller, struct qp *qp, const union ibv_gid *gid,
		     uint16_t lid);
int multicast_detach(const struct caller *caller, struct qp *qp, const union ibv_gid *gid);
void multicast_detach_all(struct qp *qp);

static inline bool group_receives(const struct group *group, const struct in6_addr *destination)
{
	return address_equal(destination, &group->address) ||
	       address_equal(destination, &group->gid);
}
