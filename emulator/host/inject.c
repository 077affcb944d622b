#include "host/inject.h"

#include <errno.h>

#include "cm/cm.h"
#include "hca/incident.h"
#include "host/emulator.h"
#include "host/sysfs.h"

static_assert(sizeof(struct fault) <= sizeof(((struct softhca_command *)0)->room),
	      "a command carries one fault");

int inject_incident(struct call *call)
{
	const struct softhca_inject *request = &call->command->inject;
	struct emulator *emulator = call->client->emulator;
	struct hca *hca = emulator->hca;
	struct cm *cm = cm_host_core(emulator->cm_host);
	const struct device *only = hca_device_named(hca, request->device);
	struct user_context *context;
	uint32_t victims = 0;

	if (request->incident >= INCIDENT_COUNT)
		return EINVAL;
	if (request->device[0] && !only)
		return ENODEV;

	LIST_FOREACH(context, &emulator->contexts, link)
		fabric_catch_up(&emulator->fabric, &context->core);
	for (struct device *device = hca->devices; device < hca->devices + hca->device_count;
	     device++) {
		if (only && device != only)
			continue;
		victims += incident_strike(device, request->incident, request->qpn, request->pid);
		/* A program that reads the event goes on to read sysfs. */
		sysfs_write_ports(&emulator->folder, hca);
		incident_announce(device);
		if (request->incident == INCIDENT_DEVICE_FATAL)
			cm_report_device_removal(cm, device);
		if (request->incident == INCIDENT_GID_CHANGE)
			cm_report_address_change(cm, device);
	}
	return victims ? 0 : ENOENT;
}

int inject_fault(struct call *call)
{
	struct emulator *emulator = call->client->emulator;
	struct faults *faults = &emulator->fabric.faults;
	struct fault_list list = faults->list;
	uint32_t count = call->command->handle;
	struct fault fault;

	memcpy(&fault, call->command->room, sizeof(fault));
	if (count > MAX_FAULTS || count > list.count + 1 || fault.delay_ns > FAULT_MAX_DELAY_NS)
		return EINVAL;
	if (fault.device[0] && !hca_device_named(emulator->hca, fault.device))
		return ENODEV;

	list.count = count;
	if (count)
		list.faults[count - 1] = fault;
	faults_set(faults, &list);
	call->reply->seed = faults->seed;
	return 0;
}
