/* What a live view remembers: a profile of bounded size, in a catalog of its own. Each refresh
 * makes a new one from the last and from what has come since, so a finished one never changes and
 * may be read on any thread. It borrows the live profile's images, and the names of its events and
 * fields. */
#pragma once

#include "analysis/profile/profile.h"

struct retained {
    struct catalog catalog;
    struct profile profile;
};

struct retained_options {
    /* As in perf top, an eighth of the old samples go at each refresh. Not for spans. */
    bool fades;
    /* Past this many old rows, the lighter half lose their thread and their callers. */
    size_t most_rows;
    uint64_t serial; /* differs for each refresh */
};

/* `earlier` may be NULL. It must not move afterwards. */
void retained_init(struct retained *retained, const struct retained *earlier,
                   const struct profile *recent, struct retained_options options);
void retained_deinit(struct retained *retained);
