/* The serial walk over a recording's streams, and the state of a recording that only pipeline/
 * sees. */
#pragma once

#include "base/output.h"
#include "perfdata/decompressor.h"
#include "pipeline/scan/losses.h"
#include "pipeline/scan/recording.h"
#include "pipeline/scan/spool.h"
#include "pipeline/scan/tap.h"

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

struct numbered_frame {
    uint64_t key;
    struct named_place place;
};

struct scanner {
    struct perf_file file;
    struct name_id host, file_name;
    struct image_store *local_images;
    struct scan scan;
    uint64_t until;           /* the present window holds the moments before this */
    uint64_t machine_changes; /* grows whenever answers about the machine may have changed */
    size_t stream;
    struct reader reader;
    struct spool spool;
    struct losses losses;
    struct decompressor decompressor;
    size_t gaps_seen, recorded_warnings;
    uint64_t latest_moment, latest_at_round, next_order;
    struct output preamble;
    bool has_preamble, has_ending;
    bool is_described; /* its events may be in use, so they can no longer be replaced */
    bool accepts_counts;
    struct record_tap tap;
    struct ending ending;
    TABLE(struct counter_value) counters;
    TABLE(struct deferred_chain) deferred;
    TABLE(struct numbered_frame) named_frames;
    struct output kernel_symbols; /* records that wait for the kernel's mappings */
};

/* Reads the records that describe the recording. */
MUST_CHECK struct error *scanner_start(struct recording *recording);
/* Scans until a window is complete, and sets `until`, and `finished` after the last. */
MUST_CHECK struct error *scanner_advance(struct recording *recording);
