#include "hca/id_table.h"

#include <errno.h>
#include <stdlib.h>

void id_table_init(struct id_table *table, uint32_t first_id, uint32_t last_id, uint32_t start)
{
	*table = (struct id_table){ .first_id = first_id,
				    .last_id = last_id,
				    .next_id = first_id + start % (last_id - first_id + 1) };
}

void id_table_destroy(struct id_table *table)
{
	free(table->slots);
}

/* Numbers that have different places in a table also have them in one twice its size. */
static int grow(struct id_table *table)
{
	uint32_t slot_count = table->slot_count ? table->slot_count * 2 : 16;
	struct id_slot *slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return ENOMEM;

	for (uint32_t i = 0; i < table->slot_count; i++)
		if (table->slots[i].object)
			slots[table->slots[i].id & (slot_count - 1)] = table->slots[i];
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	return 0;
}

int id_table_add(struct id_table *table, void *object, uint32_t *id)
{
	if (table->count > table->last_id - table->first_id)
		return ENOMEM;
	if (table->count >= table->slot_count / 2 && grow(table))
		return ENOMEM;

	struct id_slot *slot;
	do {
		*id = table->next_id;
		table->next_id = *id == table->last_id ? table->first_id : *id + 1;
		slot = &table->slots[*id & (table->slot_count - 1)];
	} while (slot->object);

	*slot = (struct id_slot){ object, *id };
	table->count++;
	return 0;
}

void id_table_remove(struct id_table *table, uint32_t id)
{
	if (!id_table_find(table, id))
		return;
	table->slots[id & (table->slot_count - 1)].object = NULL;
	table->count--;
}

void *id_table_next(const struct id_table *table, uint32_t *cursor)
{
	while (*cursor < table->slot_count) {
		void *object = table->slots[(*cursor)++].object;

		if (object)
			return object;
	}
	return NULL;
}
