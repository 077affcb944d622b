#include "transport/burst.h"

void burst_begin(struct burst *burst, struct device *device)
{
	burst->device = device;
	burst->qp = NULL;
	burst->count = burst->share_first = 0;
	burst->staged_bytes = burst->share_start_bytes = 0;
}

void burst_add(struct burst *burst, uint32_t payload_bytes)
{
	struct packet *packet = &burst->packets[burst->count++];

	packet->payload = burst_next_payload(burst);
	packet->payload_bytes = payload_bytes;
	burst->staged_bytes += payload_bytes;
	if (opcode_info(packet->opcode)->position & POSITION_LAST)
		dma_end_message(&burst->dma);
}

const struct packet *burst_gather(struct burst *burst)
{
	const struct packet *cut = NULL;
	uint32_t failed;

	/* A packet that was begun but not added may have left copies. Those may fail. */
	if (!dma_run(&burst->dma, &failed) && burst->dma.tags[failed] < burst->count) {
		burst->count = burst->dma.tags[failed];
		cut = &burst->packets[burst->count];
	}
	burst->share_first = burst->count;
	burst->share_start_bytes = burst->staged_bytes;
	return cut;
}
