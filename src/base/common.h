/* Integer types and the few macros that every file uses. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
/* Keeps what is rare from crowding the code that every sample takes. */
#define OUT_OF_LINE __attribute__((noinline))
#define UNUSED __attribute__((unused))

/* Calls function(&variable) when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))

/* For `void NAME_destroy(struct NAME *)`, defines NAME_destroyp for use with CLEANUP. */
#define DEFINE_DESTROYP(name)                                                                      \
    static inline void name##_destroyp(struct name **object)                                       \
    {                                                                                              \
        if (*object)                                                                               \
            name##_destroy(*object);                                                               \
    }

/* The value of a pointer variable, which becomes NULL so that its CLEANUP does nothing. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

/* These three evaluate their arguments twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MS UINT64_C(1000000)

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Bytes that belong to someone else. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* The moments from `from` up to, but without, `until`. */
struct interval {
    uint64_t from, until;
};

#define INTERVAL_ALWAYS ((struct interval){0, UINT64_MAX})
#define LATEST_MOMENT (UINT64_MAX - 1) /* that an interval can hold */

static inline bool interval_holds(struct interval interval, uint64_t moment)
{
    return moment >= interval.from && moment < interval.until;
}

static inline void interval_narrow(struct interval *interval, struct interval other)
{
    interval->from = MAX(interval->from, other.from);
    interval->until = MIN(interval->until, other.until);
}
