/* The folder in which parcels wait for their store. It has a bound on its size, and any number of
 * threads and processes may use it at once. docs/format.md describes its files. */
#pragma once

#include "base/output.h"
#include "base/vector.h"

#define PARCEL_PIECES 2

/* A profile or a part of one, as its store takes it. */
struct parcel {
    uint64_t time; /* of its start, in nanoseconds since 1970 */
    uint64_t samples;
    struct output pieces[PARCEL_PIECES]; /* in memory; their meaning is the store's */
};

#define PARCEL_EMPTY ((struct parcel){.pieces = {OUTPUT_MEMORY, OUTPUT_MEMORY}})
void parcel_deinit(struct parcel *parcel);

struct parcel_count {
    uint64_t parcels, samples;
};

static inline void parcel_count_add(struct parcel_count *count, struct parcel_count more)
{
    count->parcels += more.parcels;
    count->samples += more.samples;
}

struct parcel_spool {
    char *folder;
    uint64_t bound; /* in bytes */
};

/* Each `identity` has a folder of its own under `root`, which may be NULL for the default. */
MUST_CHECK struct error *parcel_spool_open(struct parcel_spool *spool, const char *root,
                                           const char *identity, uint64_t bound);
void parcel_spool_deinit(struct parcel_spool *spool);

/* Makes room by removing the oldest parcels, which it adds to `evicted`. */
MUST_CHECK struct error *parcel_spool_add(const struct parcel_spool *spool,
                                          const struct parcel *parcel,
                                          struct parcel_count *evicted);
/* The names of the parcels, oldest first. */
MUST_CHECK struct error *parcel_spool_list(const struct parcel_spool *spool, string_list *names);
uint64_t parcel_samples(const char *name);

/* A parcel that nobody else can send or evict until parcel_claim_deinit. */
struct parcel_claim {
    int fd;
    char *path;
    struct parcel parcel;
    bool is_damaged;
    bool is_in_doubt; /* it was marked, and whoever did that never came back */
};

/* False if it is gone, or someone else has it. Call parcel_claim_deinit in either case. */
bool parcel_claim(struct parcel_claim *claim, const struct parcel_spool *spool, const char *name);
/* Notes on the disk, durably, whether the store may have it. */
MUST_CHECK struct error *parcel_claim_mark(struct parcel_claim *claim, bool is_in_doubt);
MUST_CHECK struct error *parcel_claim_remove(struct parcel_claim *claim);
void parcel_claim_deinit(struct parcel_claim *claim);
