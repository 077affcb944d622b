#include "hca/observation.h"

void observers_add(struct observers *observers, struct observer *observer)
{
	LIST_INSERT_HEAD(&observers->list, observer, link);
	observers->kinds |= observer->kinds;
}

void observers_update(struct observers *observers)
{
	const struct observer *observer;

	observers->kinds = 0;
	LIST_FOREACH(observer, &observers->list, link)
		observers->kinds |= observer->kinds;
}

void observers_tell(struct observers *observers, const struct observation *observation)
{
	struct observer *observer;

	LIST_FOREACH(observer, &observers->list, link)
		if (observer->kinds & BIT(observation->kind))
			observer->observe(observer, observation);
}
