/* Typed growable arrays. A zeroed one is empty. The macros evaluate `vector` more than once. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__(*(vector)->items))

#define vector_reserve(vector, wanted)                                                             \
    ((void)(UNLIKELY((size_t)(wanted) > (vector)->capacity) &&                                     \
            ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (wanted),         \
                                           VECTOR_ITEM_SIZE(vector)))))

/* Variadic so that the value may be a compound literal. */
#define vector_push(vector, ...)                                                                   \
    do {                                                                                           \
        __typeof__(*(vector)->items) pushed_ = __VA_ARGS__;                                        \
        vector_reserve(vector, (vector)->count + 1);                                               \
        (vector)->items[(vector)->count++] = pushed_;                                              \
    } while (0)

/* Lengthens the vector to at least `wanted` items; the new ones are zero. */
#define vector_extend(vector, wanted)                                                              \
    do {                                                                                           \
        size_t wanted_ = (wanted);                                                                 \
        if (wanted_ > (vector)->count) {                                                           \
            vector_reserve(vector, wanted_);                                                       \
            memset((vector)->items + (vector)->count, 0,                                           \
                   (wanted_ - (vector)->count) * VECTOR_ITEM_SIZE(vector));                        \
            (vector)->count = wanted_;                                                             \
        }                                                                                          \
    } while (0)

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

/* `item` points at each in turn. The vector must not grow meanwhile. */
#define vector_for_each(item, vector)                                                              \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare)              \
         : (void)0)

#define vector_sort_with(vector, compare, context)                                                 \
    ((vector)->count > 1                                                                           \
         ? qsort_r((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare, context)   \
         : (void)0)

/* Sorts, and keeps one of each set of equal items. merge(kept, item) gets each of the others. */
#define vector_sort_unique(vector, compare, merge)                                                 \
    do {                                                                                           \
        vector_sort(vector, compare);                                                              \
        size_t kept_ = 0;                                                                          \
        vector_for_each (item_, vector) {                                                          \
            if (kept_ && !compare(&(vector)->items[kept_ - 1], item_))                             \
                merge(&(vector)->items[kept_ - 1], item_);                                         \
            else                                                                                   \
                (vector)->items[kept_++] = *item_;                                                 \
        }                                                                                          \
        (vector)->count = kept_;                                                                   \
    } while (0)

/* The `merge` that drops the others. */
static inline void merge_nothing(UNUSED void *kept, UNUSED const void *item)
{
}

#define vector_deinit(vector)                                                                      \
    (free((vector)->items), (vector)->items = NULL,                                                \
     (void)((vector)->count = (vector)->capacity = 0))

/* For a local vector whose items own nothing. `items` is the first member. */
#define AUTO_VECTOR CLEANUP(freep)

/* Strings that the list owns. */
typedef VECTOR(char *) string_list;
typedef VECTOR(int) int_list;
typedef VECTOR(struct interval) interval_list;

void string_list_deinit(string_list *list);
void string_list_add(string_list *list, const char *text);
/* Adds the non-empty parts of `text` between any of `separators`, without their outer blanks. */
void string_list_split(string_list *list, const char *text, const char *separators);
bool string_list_contains(const string_list *list, const char *text);
void string_list_sort(string_list *list);
/* The caller frees the result. */
char *string_list_join(const string_list *list, const char *separator);
bool int_list_contains(const int_list *list, int value);
/* Ascending, without repeats. */
void int_list_sort_unique(int_list *list);
