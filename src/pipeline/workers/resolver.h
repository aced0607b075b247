/* A worker's caches for addresses and stacks. resolver.c and chain.c implement worker.h with it. */
#pragma once

#include "pipeline/workers/worker.h"
#include "runtime/language_walk.h"
#include "unwind/exchange.h"

/* Deeper stacks get the root [truncated]. A record of 64 KB holds about twice as many frames. */
#define MOST_UNWOUND_FRAMES 4096

struct place_key {
    uint64_t address;
    uint64_t where; /* the address space, the mode, and whether it is a return address */
};

struct cached_place {
    struct place_key key;
    struct interval valid;
    struct location_id location;
};

struct cached_code {
    struct place_key key;
    struct interval valid;
    const struct mapping *mapping;
};

struct stack_key {
    struct digest digest; /* of the chain, mixed with the sample's own address */
    uint64_t where;       /* the address space, the event and the sample's flags */
};

struct cached_stack {
    struct stack_key key;
    struct interval valid;
    struct stack_id stack;
};

struct stack_resolver {
    TABLE(struct cached_place) places;
    struct cached_place recent_callers[2048]; /* in front of `places` */
    TABLE(struct cached_stack) stacks;
    u64_table joined; /* by the stacks of a waiter and its waker: both in one, plus 1 */
    u64_table images_met;
    TABLE(struct cached_code) code;
    struct cached_code recent_code[256]; /* in front of `code`, by the low bits of the page */
    VECTOR(uint64_t) addresses;
    VECTOR(struct location_id) locations;
    struct unwinder *unwinder;
    struct language_walker language;
    byte_list copied_bytes;
};

/* Each cache starts again past this many entries, so that memory stays bounded. */
#define MOST_CACHED ((size_t)1 << 19)

#define MOST_STACKS_AT_ONCE 32

/* worker_stack of each sample, or without `with_chains` worker_own_stack, but sooner. */
void worker_stacks(struct worker *worker, const struct sample *samples, size_t count,
                   bool with_chains, struct stack_id *stacks);

void stack_resolver_forget(struct stack_resolver *resolver);
void stack_resolver_destroy(struct stack_resolver *resolver);
