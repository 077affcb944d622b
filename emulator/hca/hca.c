#include "hca/hca.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "transport/transport.h"

/* QPs 0 and 1 are for management, and the last number stands for multicast. */
#define FIRST_QPN 0x10
#define LAST_QPN (QPN_MULTICAST - 1)
/* Low indexes stay unused, so that a small number is never a valid key by chance. */
#define FIRST_KEY_INDEX 0x100
#define LAST_KEY_INDEX 0xfffffe

int hca_create(uint64_t random, struct hca **created)
{
	struct hca *hca = calloc(1, sizeof(*hca));
	if (!hca)
		return ENOMEM;

	int error = transport_create(hca, &hca->transport);
	if (error) {
		free(hca);
		return error;
	}
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		hca->limits[limit] = limit_table[limit].highest;
	id_table_init(&hca->qps, FIRST_QPN, LAST_QPN, (uint32_t)random);
	id_table_init(&hca->regions, FIRST_KEY_INDEX, LAST_KEY_INDEX, random >> 32);
	id_table_init(&hca->srqs, 1, QPN_MASK, random >> 16);
	TAILQ_INIT(&hca->unpublished_cqs);
	*created = hca;
	return 0;
}

void hca_destroy(struct hca *hca)
{
	id_table_destroy(&hca->srqs);
	id_table_destroy(&hca->regions);
	id_table_destroy(&hca->qps);
	transport_destroy(hca->transport);
	free(hca);
}

struct device *hca_add_device(struct hca *hca, const char *name, uint32_t mtu_bytes)
{
	if (hca->device_count == MAX_DEVICES)
		return NULL;

	struct device *device = &hca->devices[hca->device_count];
	device->hca = hca;
	device->index = hca->device_count++;
	device->mtu_bytes = mtu_bytes;
	snprintf(device->name, sizeof(device->name), "%s", name);
	return device;
}

struct device *hca_device_named(struct hca *hca, const char *name)
{
	for (uint32_t i = 0; i < hca->device_count; i++)
		if (!strncmp(hca->devices[i].name, name, SOFTHCA_NAME_BYTES))
			return &hca->devices[i];
	return NULL;
}

struct device *hca_device_at(struct hca *hca, const struct in6_addr *address)
{
	for (uint32_t i = 0; i < hca->device_count; i++)
		if (device_address_index(&hca->devices[i], address) >= 0)
			return &hca->devices[i];
	return NULL;
}

uint16_t hca_lid_at(struct hca *hca, const struct in6_addr *address)
{
	const struct device *device = hca_device_at(hca, address);

	return device ? device_lid(device) : lid_of_address(address);
}
