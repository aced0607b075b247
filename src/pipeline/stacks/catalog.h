/* Turns what samples refer to into small integers: names, threads, code locations and stacks. One
 * catalog serves any number of recordings. All of it is safe across threads, and what it returns
 * lives as long as it does.
 *
 * Ids are dense from 0, but depend on which thread came first: never let one decide an order. */
#pragma once

#include <stdatomic.h>

#include "base/interner.h"
#include "event/sample.h"
#include "image/image.h"

struct name_id {
    uint32_t index;
};

struct thread_id {
    uint32_t index;
};

struct location_id {
    uint32_t index;
};

struct stack_id {
    uint32_t index;
};

/* A thread under one of its names. */
struct thread {
    int32_t pid, tid;
    struct name_id comm;
    struct name_id host, file; /* of its recording */
};

/* A frame that stands for something other than code. */
enum marker {
    MARKER_NONE,
    MARKER_TRUNCATED, /* the root of a stack that lacks its own; `offset` is the stack_fault */
    MARKER_OFF_CPU,
    MARKER_RUNNABLE,
    MARKER_WOKEN_BY, /* between a waiter's frames and its waker's */
    MARKER_OVERFLOW, /* the whole of any new stack, once the catalog is full */
};

struct location {
    struct image *image; /* NULL for a marker, or where nothing was mapped */
    uint64_t offset;     /* without an image, the address */
    uint16_t mode;       /* PERF_RECORD_MISC_KERNEL, _USER and so on */
    uint16_t marker;
    /* 1 where the recording has a return address and `offset` was stepped back into the call. */
    uint32_t stepped_back;
};

struct stack {
    struct location_id own;           /* the sample's instruction, which takes its Self time */
    const struct location_id *frames; /* leaf first; just `own` if the sample has no chain */
    size_t depth;
    bool has_chain;
};

struct catalog {
    struct image_store *images;
    struct image_options image_options;
    struct warnings *warnings;
    struct progress progress;
    /* Past this many bytes of distinct stacks, new ones count as MARKER_OVERFLOW. */
    size_t stack_budget;
    /* Set it if functions will be named. The kernel takes 50 ms to list its symbols, and that then
     * starts at the first kernel address, beside the rest of the work. */
    bool loads_kernel_early;
    /* Set these if every location will be named, with this enum frame_detail, and no other
     * recording follows. Loading one binary cannot be split, so the worker that first meets it then
     * does that while the others read on. */
    bool loads_binaries_early;
    unsigned early_detail;
    const struct store_selection *selection; /* for inputs that are stores; may be NULL */

    /* What recordings said of the causes from STACK_FIRST_EXPLAINED on; else NULL. */
    const char *fault_explanations[MOST_STACK_FAULTS];

    struct interner names, threads, locations, stacks;
    struct interner binaries_met;
    atomic_size_t stack_bytes;
    atomic_bool kernel_seen, loader_is_busy;
    struct image *kernel;
    atomic_bool loader_runs; /* `loader` is set, and has not been joined */
    pthread_t loader;
    VECTOR(struct image_store *) local_stores;
    size_t recordings;
};

MUST_CHECK struct error *catalog_create(const struct image_options *options,
                                        struct warnings *warnings, struct catalog **catalog);
void catalog_destroy(struct catalog *catalog);
DEFINE_DESTROYP(catalog)

/* A store for the JIT code of one more recording, whose pids may repeat another's. Not safe across
 * threads. */
MUST_CHECK struct error *catalog_add_local_store(struct catalog *catalog,
                                                 struct image_store **store);

/* For `loads_kernel_early`. */
void catalog_note_kernel(struct catalog *catalog, struct image *kernel);
/* Waits for that load, before the store is told of another recording. No worker may be running. */
void catalog_settle(struct catalog *catalog);

/* The empty name has the id 0. */
struct name_id catalog_add_name(struct catalog *catalog, const char *text);
struct thread_id catalog_add_thread(struct catalog *catalog, const struct thread *thread);
struct location_id catalog_add_location(struct catalog *catalog, const struct location *location);
struct location_id catalog_add_marker(struct catalog *catalog, enum marker marker, uint64_t detail);
/* `locations` is the sample's own, then its chain. */
struct stack_id catalog_add_stack(struct catalog *catalog, const struct location_id *locations,
                                  size_t count);
/* The same for many, each given as the bytes of such an array. */
void catalog_add_stacks(struct catalog *catalog, struct interned *stacks, size_t count);

static inline const char *catalog_name(const struct catalog *catalog, struct name_id id)
{
    return interner_string(&catalog->names, id.index);
}

static inline const struct thread *catalog_thread(const struct catalog *catalog,
                                                  struct thread_id id)
{
    return (const struct thread *)interner_bytes(&catalog->threads, id.index).data;
}

static inline const struct location *catalog_location(const struct catalog *catalog,
                                                      struct location_id id)
{
    return (const struct location *)interner_bytes(&catalog->locations, id.index).data;
}

/* For a loop over many stacks, which would miss the cache twice at each: at its entry, and then at
 * its frames. `next` is due in a few steps, and `later` in twice as many. */
static inline void catalog_fetch_stacks(const struct catalog *catalog, struct stack_id next,
                                        struct stack_id later)
{
    __builtin_prefetch(interner_entry(&catalog->stacks, later.index));
    struct bytes bytes = interner_bytes(&catalog->stacks, next.index);
    __builtin_prefetch(bytes.data);
    __builtin_prefetch(bytes.data + bytes.size - 1);
}

static inline struct stack catalog_stack(const struct catalog *catalog, struct stack_id id)
{
    struct bytes bytes = interner_bytes(&catalog->stacks, id.index);
    const struct location_id *all = (const struct location_id *)bytes.data;
    size_t chain = bytes.size / sizeof *all - 1;
    return (struct stack){all[0], all + (chain > 0), MAX(chain, 1), chain > 0};
}
