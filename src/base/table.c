#include "base/table.h"

#include <assert.h>

static void place(struct table_core *table, struct table_slot slot)
{
    size_t at = slot.hash & table->mask;
    while (table->slots[at].position)
        at = (at + 1) & table->mask;
    table->slots[at] = slot;
}

static void grow(struct table_core *table, size_t entry_size)
{
    struct table_slot *old = table->slots;
    size_t old_size = table->capacity * 2;
    if (table->capacity >= (size_t)1 << 30)
        memory_exhausted(table->capacity * entry_size);
    table->capacity = table->capacity ? table->capacity * 2 : 8;
    table->items = xreallocarray(table->items, table->capacity, entry_size);
    table->slots = xcalloc(table->capacity * 2, sizeof *table->slots);
    table->mask = table->capacity * 2 - 1;
    for (size_t i = 0; i < old_size; i++) {
        if (old[i].position)
            place(table, old[i]);
    }
    free(old);
}

void *table_core_insert(struct table_core *table, const void *key, size_t key_size,
                        size_t entry_size)
{
    assert(key_size % 8 == 0);
    if (table->count == table->capacity)
        grow(table, entry_size);
    char *entry = (char *)table->items + table->count++ * entry_size;
    memcpy(entry, key, key_size);
    memset(entry + key_size, 0, entry_size - key_size);
    place(table, (struct table_slot){table_hash(key, key_size), (uint32_t)table->count});
    return entry;
}

static size_t slot_of(const struct table_core *table, size_t index, size_t key_size,
                      size_t entry_size)
{
    size_t at = table_hash((char *)table->items + index * entry_size, key_size) & table->mask;
    while (table->slots[at].position != index + 1)
        at = (at + 1) & table->mask;
    return at;
}

void table_core_remove(struct table_core *table, const void *key, size_t key_size,
                       size_t entry_size)
{
    char *entry = table_core_find(table, key, key_size, entry_size);
    if (!entry)
        return;
    size_t index = (size_t)(entry - (char *)table->items) / entry_size;
    size_t hole = slot_of(table, index, key_size, entry_size);
    /* Later slots of the same cluster move back, unless that would put them before their home. */
    for (size_t at = (hole + 1) & table->mask; table->slots[at].position;
         at = (at + 1) & table->mask) {
        if (((at - table->slots[at].hash) & table->mask) >= ((at - hole) & table->mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].position = 0;
    size_t last = --table->count;
    if (index != last) {
        table->slots[slot_of(table, last, key_size, entry_size)].position = (uint32_t)index + 1;
        memcpy(entry, (char *)table->items + last * entry_size, entry_size);
    }
}

void table_core_clear(struct table_core *table)
{
    if (table->count)
        memset(table->slots, 0, (table->mask + 1) * sizeof *table->slots);
    table->count = 0;
}

void table_core_deinit(void *table)
{
    struct table_core *core = table;
    free(core->items);
    free(core->slots);
    *core = (struct table_core){0};
}
