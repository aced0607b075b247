/* A hash table of fixed-size entries, each a struct that begins with its key. The key is a whole
 * number of 64-bit words with no padding. Entries lie in one array in order of insertion and move
 * when the table grows or one is removed. A zeroed table is empty. One writer, or many readers.
 *
 *     struct count { uint64_t key; uint64_t total; };
 *     TABLE(struct count) counts = {0};
 *     table_get(&counts, &key)->total++;
 *     vector_for_each(count, &counts) ...
 */
#pragma once

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

struct table_slot {
    uint32_t hash;
    uint32_t position; /* index + 1; 0 when free */
};

struct table_core {
    void *items;
    size_t count, capacity;
    struct table_slot *slots;
    size_t mask;
};

#define TABLE(type)                                                                                \
    union {                                                                                        \
        struct table_core core;                                                                    \
        struct {                                                                                   \
            type *items;                                                                           \
            size_t count;                                                                          \
        };                                                                                         \
    }

#define TABLE_CALL(function, table, key_pointer)                                                   \
    function(&(table)->core, (const __typeof__((table)->items->key) *){key_pointer},               \
             sizeof((table)->items->key), sizeof(*(table)->items))

/* The entry with this key, or NULL. */
#define table_find(table, key) ((__typeof__((table)->items))TABLE_CALL(table_core_find, table, key))
/* The entry with this key. A new one is last in `items`, and zero apart from its key. */
#define table_get(table, key) ((__typeof__((table)->items))TABLE_CALL(table_core_get, table, key))
/* The last entry takes the place of the removed one. */
#define table_remove(table, key) TABLE_CALL(table_core_remove, table, key)
#define table_clear(table) table_core_clear(&(table)->core)
#define table_deinit(table) table_core_deinit(&(table)->core)

/* For a local table whose entries own nothing. */
#define AUTO_TABLE CLEANUP(table_core_deinit)

void *table_core_insert(struct table_core *table, const void *key, size_t key_size,
                        size_t entry_size);
void table_core_remove(struct table_core *table, const void *key, size_t key_size,
                       size_t entry_size);
void table_core_clear(struct table_core *table);
void table_core_deinit(void *table);

static ALWAYS_INLINE uint32_t table_hash(const void *key, size_t key_size)
{
    uint64_t hash = 0;
    /* Unrolled, it reads a key that was just put together from registers, not back from memory. */
#pragma GCC unroll 4
    for (size_t at = 0; at < key_size; at += 8) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, 8);
        hash = hash_u64(hash ^ word);
    }
    return (uint32_t)hash;
}

static ALWAYS_INLINE void *table_core_find(const struct table_core *table, const void *key,
                                           size_t key_size, size_t entry_size)
{
    if (UNLIKELY(!table->slots))
        return NULL;
    uint32_t hash = table_hash(key, key_size);
    for (size_t at = hash & table->mask; table->slots[at].position; at = (at + 1) & table->mask) {
        if (table->slots[at].hash != hash)
            continue;
        char *entry = (char *)table->items + (table->slots[at].position - 1) * entry_size;
        if (LIKELY(!memcmp(entry, key, key_size)))
            return entry;
    }
    return NULL;
}

static ALWAYS_INLINE __attribute__((returns_nonnull)) void *
table_core_get(struct table_core *table, const void *key, size_t key_size, size_t entry_size)
{
    void *entry = table_core_find(table, key, key_size, entry_size);
    return LIKELY(entry) ? entry : table_core_insert(table, key, key_size, entry_size);
}

/* A look-up in a large table misses the cache twice, first at the slot and then at the entry. A
 * caller with several keys in hand fetches all their slots, then all their entries, and only then
 * looks them up, so that the misses overlap. Neither step changes anything. */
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

/* The commonest table: a number to a number or a pointer. */
struct u64_entry {
    uint64_t key;
    union {
        uint64_t value;
        void *pointer;
    };
};
typedef TABLE(struct u64_entry) u64_table;

static inline struct u64_entry *u64_table_get(u64_table *table, uint64_t key)
{
    return table_get(table, &key);
}

static inline struct u64_entry *u64_table_find(const u64_table *table, uint64_t key)
{
    return table_find(table, &key);
}
