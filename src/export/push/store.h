/* A kind of store is one of these in a file of its own, and one line in stores.def. */
#pragma once

#include "export/push/spool.h"
#include "export/push/sums.h"
#include "import/remote/address.h"

/* The seconds of silence after which a store counts as down. */
#define STORE_PATIENCE 20

/* One event of one host, over one stretch of time. */
struct pushed_profile {
    const char *service;
    const string_list *labels; /* the user's, as KEY=VALUE */
    struct interval time;      /* in nanoseconds since 1970 */
    const struct pushed_row *rows;
    size_t row_count; /* at least 1 */
};

enum delivery_verdict {
    DELIVERY_STORED,
    DELIVERY_DEFERRED,    /* it may be sent again */
    DELIVERY_REFUSED,     /* for what it holds, so it would be refused again */
    DELIVERY_UNCONFIRMED, /* it may have been stored, and a second copy would count */
};

struct profile_store {
    const struct store_kind *kind;
    struct store_address address;
    struct http_client *http;
};

struct store_kind {
    const char *name;
    bool ignores_repeats;
    /* Refuses an address or a service that this kind cannot take. `service` may be NULL. */
    struct error *(*check)(const struct store_address *address, const char *service);
    /* Fills the parcel from the first rows, and says how many it took. `part` counts the earlier
     * parcels of the same profile. Equal profiles give equal parcels. */
    size_t (*pack)(const struct pushed_profile *profile, size_t part, struct parcel *parcel);
    /* Whether the store is there. It is asked at the start, and after each failure. */
    struct error *(*greet)(const struct profile_store *store);
    /* Gives an error unless the verdict is DELIVERY_STORED. */
    struct error *(*send)(const struct profile_store *store, const struct parcel *parcel,
                          enum delivery_verdict *verdict);
};

#define STORE(name) extern const struct store_kind name##_store;
#include "export/push/stores.def"
#undef STORE

/* Sends nothing. Call profile_store_deinit even after an error. */
MUST_CHECK struct error *profile_store_open(struct profile_store *store, const char *address,
                                            const struct http_options *http);
void profile_store_deinit(struct profile_store *store);
