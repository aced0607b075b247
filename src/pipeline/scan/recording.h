/* An open recording: a file, a pipe or a live capture. Its records come in windows. A file that can
 * be read in place is one window; a stream gives a window whenever its rounds allow. Within a
 * window the machine is complete and nothing changes, so workers need no locks. pipeline.h does the
 * rest. */
#pragma once

#include "base/output.h"
#include "machine/machine.h"
#include "perfdata/decompressor.h"
#include "perfdata/file.h"
#include "pipeline/scan/losses.h"
#include "pipeline/scan/spool.h"
#include "pipeline/stacks/catalog.h"

struct counter_key {
    uint64_t id, tid;
};

struct counter_value {
    struct counter_key key;
    uint64_t value;
};

struct deferred_chain {
    struct counter_key key; /* the cookie and the thread */
    struct words chain;
};

/* For a reader that passes a live capture on: it gets the extension records, in place of the
 * recording, on the thread that calls recording_advance. */
struct relay {
    void (*take)(void *context, struct record record);
    void *context;
};

struct recording {
    struct catalog *catalog;
    struct perf_file file;
    struct recording_info info; /* a pipe may add events between windows */
    struct machine *machine;
    struct image_store *local_images;
    struct scan scan; /* its tally is complete once `finished` */
    bool is_live, finished;
    struct relay relay;
    /* The present window holds the moments before this. */
    uint64_t until;
    uint64_t machine_changes; /* grows whenever answers about the machine may have changed */

    /* The rest is the scanner's and the pipeline's. */
    size_t stream;
    struct reader reader;
    struct spool spool;
    struct losses losses;
    struct decompressor decompressor;
    size_t gaps_seen;
    uint64_t latest_moment, latest_at_round, next_order;
    struct output preamble;
    bool has_preamble, has_ending;
    bool is_described; /* its events may be in use, so they can no longer be replaced */
    struct ending ending;
    TABLE(struct counter_value) counters;
    TABLE(struct deferred_chain) deferred;
};

/* Reads as far as the first of the kernel's records, so that `info` has the events. */
MUST_CHECK struct error *recording_open(struct catalog *catalog, const char *path, bool force,
                                        struct recording **recording);
/* The same for a source that gives the records of a pipe, without its header. */
MUST_CHECK struct error *recording_open_live(struct catalog *catalog, struct live_source source,
                                             struct recording **recording);
void recording_destroy(struct recording *recording);
DEFINE_DESTROYP(recording)

/* Scans the next window and brings the machine up to its end. After the last, `finished` is set and
 * the catalog's warnings say what was lost, skipped or damaged. */
MUST_CHECK struct error *recording_advance(struct recording *recording);
/* How many events the kernel had to drop so far. */
uint64_t recording_lost(const struct recording *recording);

/* Whether some CPU may have been dropping events at this moment of the present window. */
static inline bool recording_is_losing(const struct recording *recording, uint64_t moment)
{
    return recording->losses.times.count && losses_cover(&recording->losses, moment);
}
