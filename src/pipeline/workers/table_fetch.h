/* A look-up in a large table misses the cache twice, first at the slot and then at the entry. A
 * caller with several keys in hand fetches all their slots, then all their entries, and only then
 * looks them up, so that the misses overlap. Neither step changes anything. */
#pragma once

#include "base/table.h"

#define table_fetch_slot(table, key) TABLE_CALL(table_core_fetch_slot, table, key)
#define table_fetch_entry(table, key) TABLE_CALL(table_core_fetch_entry, table, key)

static ALWAYS_INLINE void table_core_fetch_slot(const struct table_core *table, const void *key,
                                                size_t key_size, UNUSED size_t entry_size)
{
    if (table->slots)
        __builtin_prefetch(&table->slots[table_hash(key, key_size) & table->mask]);
}

static ALWAYS_INLINE void table_core_fetch_entry(const struct table_core *table, const void *key,
                                                 size_t key_size, size_t entry_size)
{
    if (!table->slots)
        return;
    uint32_t hash = table_hash(key, key_size);
    /* It is nearly always in one of two slots, and choosing between those needs no branch. */
    size_t at = (hash + (table->slots[hash & table->mask].hash != hash)) & table->mask;
    size_t position = table->slots[at].position;
    const char *entry = (const char *)table->items + (position - (position != 0)) * entry_size;
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + entry_size - 1);
}
