/* What every cmocka program needs, and a seeded generator for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"

#define TEST(name) static void name(UNUSED void **state)

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        struct error *error_ = (call);                                                             \
        if (error_)                                                                                \
            fail_msg("%s", error_->message);                                                       \
    } while (0)

/* The call fails, with a message that holds `part`. */
#define assert_fails(call, part)                                                                   \
    do {                                                                                           \
        struct error *error_ = (call);                                                             \
        assert_non_null(error_);                                                                   \
        if (error_ && !strstr(error_->message, part))                                              \
            fail_msg("'%s' lacks '%s'", error_->message, part);                                    \
        error_destroy(error_);                                                                     \
    } while (0)

static inline uint64_t random_next(uint64_t *seed)
{
    return hash_u64(*seed += UINT64_C(0x2545f4914f6cdd1d));
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}
