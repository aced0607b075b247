/* Sorting and searching arrays whose items begin with a 64-bit address. */
#pragma once

#include <string.h>

#include "base/memory.h"
#include "base/search.h"

#define RADIX_BITS 11

static ALWAYS_INLINE uint64_t address_of_item(const void *items, size_t index, size_t item_size)
{
    uint64_t address;
    memcpy(&address, (const char *)items + index * item_size, sizeof address);
    return address;
}

/* Stable, and linear in time. Returns the sorted array, having freed `items` if it is another.
 * Inline so that each item size gets its own copying code. */
static ALWAYS_INLINE void *address_sort(void *items, size_t count, size_t item_size)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t before = address_of_item(items, i - 1, item_size);
        uint64_t address = address_of_item(items, i, item_size);
        differing |= before ^ address;
        sorted &= before <= address;
    }
    if (sorted)
        return items;
    char *from = items, *to = xreallocarray(NULL, count, item_size);
    const uint64_t mask = (1u << RADIX_BITS) - 1;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        differing &= ~(mask << shift);
        uint32_t places[(1u << RADIX_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(address_of_item(from, i, item_size) >> shift & mask) + 1]++;
        for (size_t digit = 1; digit <= mask; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++) {
            size_t place = places[address_of_item(from, i, item_size) >> shift & mask]++;
            memcpy(to + place * item_size, from + i * item_size, item_size);
        }
        char *spare = from;
        from = to;
        to = spare;
    }
    free(to);
    return from;
}

/* How many of the sorted items have an address of at most `address`. */
static ALWAYS_INLINE size_t address_rank(const void *items, size_t count, size_t item_size,
                                         uint64_t address)
{
    return COUNT_LEADING(i, count, address_of_item(items, i, item_size) <= address);
}

#define vector_sort_by_address(vector)                                                             \
    ((vector)->items = address_sort((vector)->items, (vector)->count, sizeof(*(vector)->items)),   \
     (void)((vector)->capacity = (vector)->count))

#define vector_address_rank(vector, address)                                                       \
    address_rank((vector)->items, (vector)->count, sizeof(*(vector)->items), address)
