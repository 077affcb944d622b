/*
 * Gives out numbers (QPNs, key indexes, handles) and finds their objects in one step.
 *
 * Numbers count up and wrap, so one is reused as late as can be, and a stale one finds nothing.
 * An object sits at its number modulo the table's size; a number whose place is taken is skipped.
 */
#pragma once

#include "softhca/util.h"

struct id_slot {
	void *object;
	uint32_t id;
};

struct id_table {
	struct id_slot *slots;
	uint32_t slot_count; /* 0, or a power of two */
	uint32_t count;
	uint32_t first_id;
	uint32_t last_id;
	uint32_t next_id;
};

/* Numbers run from `first_id` to `last_id`; `start` picks where among them they begin. */
void id_table_init(struct id_table *table, uint32_t first_id, uint32_t last_id, uint32_t start);
void id_table_destroy(struct id_table *table);
int id_table_add(struct id_table *table, void *object, uint32_t *id);
void id_table_remove(struct id_table *table, uint32_t id);

static inline void *id_table_find(const struct id_table *table, uint32_t id)
{
	if (!table->slot_count)
		return NULL;

	const struct id_slot *slot = &table->slots[id & (table->slot_count - 1)];
	return slot->id == id ? slot->object : NULL;
}

/* Walks the objects, from a cursor of 0 until NULL. Objects may be removed on the way. */
void *id_table_next(const struct id_table *table, uint32_t *cursor);
