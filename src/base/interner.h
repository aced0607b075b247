/* Gives each distinct byte string a dense id from 0, and one copy that never moves. The copy is
 * aligned to 8 bytes and followed by a terminator. A zeroed interner is empty.
 *
 * interner_add needs one thread at a time; interner_add_shared takes the interner's lock. Reading
 * an id that was handed out is safe while other threads add. */
#pragma once

#include <pthread.h>
#include <string.h>

#include "base/arena.h"
#include "base/table.h"

#define INTERNER_FIRST_SEGMENT_BITS 6

struct interner {
    /* Segment k holds twice as many entries as segment k - 1, so that none is ever moved. */
    struct bytes *segments[32 - INTERNER_FIRST_SEGMENT_BITS + 1];
    uint32_t count;
    struct table_slot *slots;
    size_t mask;
    struct arena arena;
    pthread_mutex_t lock;
};

uint32_t interner_add(struct interner *interner, const void *data, size_t size);
uint32_t interner_add_shared(struct interner *interner, const void *data, size_t size);
/* The same, saying whether the string is new. */
uint32_t interner_add_shared_noting(struct interner *interner, const void *data, size_t size,
                                    bool *added);

struct interned {
    struct bytes bytes;
    uint32_t hash, id; /* these three are results */
    bool added;
};

/* The same for many. It takes the lock once, and their misses of the cache overlap. */
void interner_add_all_shared(struct interner *interner, struct interned *strings, size_t count);
bool interner_find(const struct interner *interner, const void *data, size_t size, uint32_t *id);
void interner_deinit(struct interner *interner);

static inline struct bytes *interner_entry(const struct interner *interner, uint32_t id)
{
    uint64_t place = (uint64_t)id + (1u << INTERNER_FIRST_SEGMENT_BITS);
    int top = 63 - __builtin_clzll(place);
    return &interner->segments[top - INTERNER_FIRST_SEGMENT_BITS][place - (UINT64_C(1) << top)];
}

static inline struct bytes interner_bytes(const struct interner *interner, uint32_t id)
{
    return *interner_entry(interner, id);
}

static inline const char *interner_string(const struct interner *interner, uint32_t id)
{
    return (const char *)interner_entry(interner, id)->data;
}

static inline uint32_t interner_add_string(struct interner *interner, const char *text)
{
    return interner_add(interner, text, strlen(text));
}
