/* Takes parcels through the spool to a store, and accounts for each sample. It works on its
 * caller's thread, or after courier_start on one of its own, so that no store holds a capture up.
 */
#pragma once

#include "export/push/store.h"

/* What became of a parcel. */
enum fate {
    FATE_STORED,
    FATE_WAITING, /* known only at the end */
    FATE_EVICTED,
    FATE_UNWRITTEN,
    FATE_DAMAGED,
    FATE_REFUSED,
    FATE_UNCONFIRMED,
    FATE_COUNT,
};

/* Such as "12 samples in 2 profiles dropped from the full spool". The caller frees it. */
char *fate_describe(enum fate fate, struct parcel_count count);

/* Strings are borrowed. */
struct courier_options {
    const char *spool; /* NULL for the default */
    uint64_t spool_size;
    /* Tells of trouble when it happens, on any thread. */
    void (*notify)(const char *message);
};

struct courier;

/* Borrows the store. */
MUST_CHECK struct error *courier_create(const struct profile_store *store,
                                        const struct courier_options *options,
                                        struct courier **courier);
void courier_destroy(struct courier *courier);
DEFINE_DESTROYP(courier)

/* A second call does nothing. */
MUST_CHECK struct error *courier_start(struct courier *courier);
void courier_post(struct courier *courier, const struct parcel *parcel);
/* Sends what is left: for a short while if it was started, and else for as long as the store takes
 * it. The error says why some still waits. */
MUST_CHECK struct error *courier_finish(struct courier *courier,
                                        struct parcel_count totals[FATE_COUNT]);
