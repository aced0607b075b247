/* Hash functions. xxHash is compiled in hash.c alone, because its inline form is slow to build. */
#pragma once

#include "base/common.h"

/* Wide enough to stand for its input without a comparison. */
struct digest {
    uint64_t low, high;
};

/* XXH3, 64 bits. Recordings hold these values as checksums, so the function never changes. */
uint64_t hash_bytes(const void *data, size_t size);
struct digest digest_bytes(const void *data, size_t size);

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product =
        (unsigned __int128)(a ^ UINT64_C(0x9e3779b97f4a7c15)) * (b ^ UINT64_C(0xd6e8feb86659fd93));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_u64(uint64_t value)
{
    return hash_mix(value, 0);
}
