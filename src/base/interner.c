#include "base/interner.h"

#define TRIES_BEFORE_SLEEP 1000

/* The slot that holds this string, or the free one where it belongs. */
static struct table_slot *probe(const struct interner *interner, uint32_t hash, const void *data,
                                size_t size)
{
    for (size_t at = hash & interner->mask;; at = (at + 1) & interner->mask) {
        struct table_slot *slot = &interner->slots[at];
        if (!slot->position)
            return slot;
        if (slot->hash != hash)
            continue;
        struct bytes held = interner_bytes(interner, slot->position - 1);
        if (held.size == size && (!size || !memcmp(held.data, data, size)))
            return slot;
    }
}

static void grow(struct interner *interner)
{
    size_t old_size = interner->slots ? interner->mask + 1 : 0;
    size_t size = old_size ? old_size * 2 : 64;
    if (size > UINT32_MAX)
        memory_exhausted(size * sizeof(struct table_slot));
    struct table_slot *slots = xcalloc(size, sizeof *slots);
    for (size_t i = 0; i < old_size; i++) {
        if (!interner->slots[i].position)
            continue;
        size_t at = interner->slots[i].hash & (size - 1);
        while (slots[at].position)
            at = (at + 1) & (size - 1);
        slots[at] = interner->slots[i];
    }
    free(interner->slots);
    interner->slots = slots;
    interner->mask = size - 1;
}

static uint32_t add(struct interner *interner, uint32_t hash, const void *data, size_t size)
{
    if ((size_t)interner->count * 2 >= interner->mask)
        grow(interner);
    struct table_slot *slot = probe(interner, hash, data, size);
    if (slot->position)
        return slot->position - 1;

    uint32_t id = interner->count++;
    uint64_t place = (uint64_t)id + (1u << INTERNER_FIRST_SEGMENT_BITS);
    if (!(place & (place - 1))) {
        int segment = __builtin_ctzll(place) - INTERNER_FIRST_SEGMENT_BITS;
        interner->segments[segment] = xreallocarray(NULL, place, sizeof(struct bytes));
    }
    const char *copy = arena_substring(&interner->arena, data, size);
    *interner_entry(interner, id) = (struct bytes){(const uint8_t *)copy, size};
    *slot = (struct table_slot){hash, id + 1};
    return id;
}

uint32_t interner_add(struct interner *interner, const void *data, size_t size)
{
    return add(interner, (uint32_t)hash_bytes(data, size), data, size);
}

uint32_t interner_add_shared(struct interner *interner, const void *data, size_t size)
{
    bool added;
    return interner_add_shared_noting(interner, data, size, &added);
}

uint32_t interner_add_shared_noting(struct interner *interner, const void *data, size_t size,
                                    bool *added)
{
    struct interned string = {.bytes = {data, size}};
    interner_add_all_shared(interner, &string, 1);
    *added = string.added;
    return string.id;
}

/* The lock is held for a few microseconds at most: sleeping on it costs far more than waiting. */
static void lock_patiently(struct interner *interner)
{
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
        if (!pthread_mutex_trylock(&interner->lock))
            return;
    }
    pthread_mutex_lock(&interner->lock);
}

/* The entry that a string will be compared with first, if any. */
static const struct bytes *likely_entry(const struct interner *interner, uint32_t hash)
{
    const struct table_slot *slot = &interner->slots[hash & interner->mask];
    return slot->position && slot->hash == hash ? interner_entry(interner, slot->position - 1)
                                                : NULL;
}

static void fetch_all(const struct interner *interner, const struct interned *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&interner->slots[strings[i].hash & interner->mask], 1);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(likely_entry(interner, strings[i].hash));
    for (size_t i = 0; i < count; i++) {
        const struct bytes *entry = likely_entry(interner, strings[i].hash);
        for (size_t at = 0; entry && at < entry->size; at += 64)
            __builtin_prefetch(entry->data + at);
    }
}

void interner_add_all_shared(struct interner *interner, struct interned *strings, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        strings[i].hash = (uint32_t)hash_bytes(strings[i].bytes.data, strings[i].bytes.size);
    lock_patiently(interner);
    if (count > 1 && interner->slots)
        fetch_all(interner, strings, count);
    for (struct interned *string = strings; string < strings + count; string++) {
        uint32_t before = interner->count;
        string->id = add(interner, string->hash, string->bytes.data, string->bytes.size);
        string->added = string->id == before;
    }
    pthread_mutex_unlock(&interner->lock);
}

bool interner_find(const struct interner *interner, const void *data, size_t size, uint32_t *id)
{
    if (!interner->slots)
        return false;
    const struct table_slot *slot = probe(interner, (uint32_t)hash_bytes(data, size), data, size);
    if (slot->position)
        *id = slot->position - 1;
    return slot->position != 0;
}

void interner_deinit(struct interner *interner)
{
    for (size_t i = 0; i < ARRAY_SIZE(interner->segments); i++)
        free(interner->segments[i]);
    free(interner->slots);
    arena_deinit(&interner->arena);
    *interner = (struct interner){0};
}
