#include "cm/channel.h"

#include <errno.h>
#include <stdlib.h>

#include "cm/id.h"
#include "cm/membership.h"

#define MAX_WAITING_EVENTS (1 << 17)

#define NAMED(type) [CM_EVENT_##type] = "RDMA_CM_EVENT_" #type

static const char *const event_names[] = {
	NAMED(ADDR_RESOLVED),  NAMED(ADDR_ERROR),      NAMED(ROUTE_RESOLVED),
	NAMED(ROUTE_ERROR),    NAMED(CONNECT_REQUEST), NAMED(CONNECT_RESPONSE),
	NAMED(CONNECT_ERROR),  NAMED(UNREACHABLE),     NAMED(REJECTED),
	NAMED(ESTABLISHED),    NAMED(DISCONNECTED),    NAMED(DEVICE_REMOVAL),
	NAMED(MULTICAST_JOIN), NAMED(MULTICAST_ERROR), NAMED(ADDR_CHANGE),
	NAMED(TIMEWAIT_EXIT),
};

void cm_channel_open(struct cm_channel *channel, struct cm *cm,
		     void (*changed)(struct cm_channel *channel))
{
	*channel = (struct cm_channel){ .cm = cm, .changed = changed };
	TAILQ_INIT(&channel->events);
	channel->spare = malloc(sizeof(*channel->spare));
}

void cm_channel_close(struct cm_channel *channel)
{
	struct cm_id *next;

	for (struct cm_id *id = LIST_FIRST(&channel->ids); id; id = next) {
		next = LIST_NEXT(id, channel_link);
		cm_id_destroy(id);
	}
	free(channel->spare);
	channel->spare = NULL;
}

static struct cm_event *allocate_event(struct cm_channel *channel)
{
	struct cm_event *event = malloc(sizeof(*event));

	if (!event) {
		event = channel->spare;
		channel->spare = NULL;
	}
	return event;
}

static void free_event(struct cm_channel *channel, struct cm_event *event)
{
	if (channel->spare)
		free(event);
	else
		channel->spare = event;
}

static void enqueue(struct cm_channel *channel, struct cm_event *event)
{
	TAILQ_INSERT_TAIL(&channel->events, event, link);
	channel->event_count++;
	event->id->waiting_events++;
	event->id->waiting_requests += event->new_id != NULL;
	channel->changed(channel);
}

static void dequeue(struct cm_channel *channel, struct cm_event *event)
{
	TAILQ_REMOVE(&channel->events, event, link);
	channel->event_count--;
	event->id->waiting_events--;
	event->id->waiting_requests -= event->new_id != NULL;
	channel->changed(channel);
}

bool cm_channel_post(const struct cm_event *event)
{
	struct cm_id *id = event->id;

	if (!id->cookie || id->channel->event_count >= MAX_WAITING_EVENTS)
		return false;

	struct cm_event *copy = allocate_event(id->channel);
	if (!copy)
		return false;
	*copy = *event;
	enqueue(id->channel, copy);
	OBSERVE(id->cm->hca, OBSERVED_CM_EVENT, .cm_id = event->new_id ? event->new_id : id,
		.name = event_names[event->report.event], .found = event->report.event,
		.error = (int)event->report.status);
	return true;
}

bool cm_channel_report(struct cm_id *id, enum cm_event_type type, int status)
{
	return cm_channel_post(&(struct cm_event){
		.id = id, .report = { .event = type, .status = (uint32_t)status } });
}

int cm_channel_take(struct cm_channel *channel, struct rdma_ucm_event_resp *report)
{
	struct cm_event *event = TAILQ_FIRST(&channel->events);
	if (!event)
		return EAGAIN;

	dequeue(channel, event);
	*report = event->report;
	report->uid = event->id->cookie;
	report->id = event->id->handle;
	event->id->events_reported++;
	if (event->new_id) {
		report->id = event->new_id->handle;
		cm_channel_adopt(channel, event->new_id);
	}
	if (event->membership) {
		report->uid = event->membership->cookie;
		report->id = event->membership->handle;
		event->membership->events_reported++;
	}
	free_event(channel, event);
	return 0;
}

static struct cm_event *first_event(const struct cm_id *id)
{
	return id->waiting_events ? TAILQ_FIRST(&id->channel->events) : NULL;
}

void cm_channel_withdraw(struct cm_id *id, const struct cm_membership *membership)
{
	for (struct cm_event *event = first_event(id), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->id != id || (membership && event->membership != membership))
			continue;
		dequeue(id->channel, event);
		if (event->new_id)
			cm_id_free(event->new_id);
		free_event(id->channel, event);
	}
}

void cm_channel_adopt(struct cm_channel *channel, struct cm_id *id)
{
	if (id->channel == channel)
		return;
	for (struct cm_event *event = first_event(id), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->id != id)
			continue;
		dequeue(id->channel, event);
		enqueue(channel, event);
	}
	if (id->channel)
		LIST_REMOVE(id, channel_link);
	LIST_INSERT_HEAD(&channel->ids, id, channel_link);
	id->channel = channel;
}
