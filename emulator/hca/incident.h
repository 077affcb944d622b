/* What `softhca inject` makes happen to a device or its objects, with the consequences. */
#pragma once

#include "hca/context.h"

enum incident {
	INCIDENT_PORT_DOWN,
	INCIDENT_PORT_UP,
	INCIDENT_DEVICE_FATAL,
	INCIDENT_GID_CHANGE,
	INCIDENT_LID_CHANGE,
	INCIDENT_PKEY_CHANGE,
	INCIDENT_SM_CHANGE,
	INCIDENT_CLIENT_REREGISTER,
	/* These three strike objects, not the device. */
	INCIDENT_QP_ERROR,
	INCIDENT_CQ_ERROR,
	INCIDENT_SRQ_ERROR,
	INCIDENT_COUNT
};

extern const char *const incident_names[INCIDENT_COUNT];

/* `qpn` narrows it to that QP, or its CQs or SRQ, and `pid` to one process. Returns the victims. */
uint32_t incident_strike(struct device *device, enum incident incident, uint32_t qpn, uint32_t pid);
/* Raises the event of an incident that has changed the port, if there is one. */
void incident_announce(struct device *device);
