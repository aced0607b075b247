/* One event's own samples by location, arranged by function: what annotations are made from. It
 * borrows the profile's catalog and the frame table. Once counted, it is safe across threads. */
#pragma once

#include "analysis/profile/query.h"

struct hot_spot {
    struct location_id location;
    struct amount amount; /* zero where the location is only ever a caller */
};

struct hot_function {
    struct frame_id function;
    struct amount amount;   /* with what was inlined into it */
    struct hot_spot *spots; /* in the order of their locations */
    size_t spot_count;
};

struct hot_spots {
    const struct catalog *catalog;
    const struct frame_table *frames;
    struct profile_event event;
    struct amount whole;                   /* before the filter */
    VECTOR(struct hot_function *) sampled; /* inlined ones too; the heaviest first */

    struct hot_function *functions; /* by frame_id */
    struct hot_spot *spots;
    VECTOR(struct hot_spot *) sampled_spots;
};

/* It starts with no samples. */
void hot_spots_init(struct hot_spots *spots, const struct catalog *catalog,
                    const struct frame_table *frames);
/* Replaces its samples with an event's. Of `query` only `filter`, `accepts` and `rows` count. */
void hot_spots_count(struct hot_spots *spots, const struct profile *profile, uint32_t event,
                     const struct query *query);
void hot_spots_deinit(struct hot_spots *spots);

/* The function of any frame of the table. */
const struct hot_function *hot_spots_of(const struct hot_spots *spots, struct frame_id frame);
