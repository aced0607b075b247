/* Where a capture goes: one file, a pipe, or a series of files that can each be read alone. One
 * thread at a time. */
#pragma once

#include "perfdata/destination_lock.h"
#include "perfdata/kernel_symbols.h"
#include "perfdata/recent.h"

struct saver_options {
    const char *path;     /* "-" is standard output */
    int compression;      /* a zstd level, or 0 */
    bool is_asynchronous; /* it must not run on the thread that drains the rings */
    bool fills_cache;     /* the build-id cache may be given the kernel's symbols */
    uint64_t largest;     /* stop at this many bytes in all; 0 is no limit */
    /* Start another file after so many bytes or nanoseconds, or on request. Finished ones are named
     * PATH.YYYYMMDDhhmmsscc, and only the last `most_files` are kept, unless that is 0. */
    bool switches;
    uint64_t switch_bytes, switch_ns, most_files;
    /* Unless it is 0, only so many bytes of the latest records are kept, in memory. They are
     * written at the end, and as a finished part on request. With `switches`, no two parts share
     * any. */
    uint64_t recent_bytes;
    /* Told each finished file's name. May be NULL. */
    void (*switched)(const char *path);
};

static inline bool saver_makes_parts(const struct saver_options *options)
{
    return options->switches || options->recent_bytes;
}

struct saver {
    uint64_t samples, bytes, raw_bytes; /* of the finished files */
    bool full;                          /* `largest` has been reached */

    struct saver_options options;
    struct destination destination;
    struct destination_lock lock;
    struct output description;
    struct writer writer;
    struct recording_info info;
    struct history history;
    struct recent_records recent;
    struct kernel_symbols kernel_symbols;
    size_t symbols_written; /* bytes of their records, in the present file */
    string_list finished;
    uint64_t flush_due, switch_due;
    bool has_new_records;
};

/* Makes sure that the output can be written and that no other recorder is writing it, but leaves a
 * file of that name alone. */
MUST_CHECK struct error *saver_open(struct saver *saver, const struct saver_options *options);
/* Starts the file, unless the records stay in memory. One that had its name becomes PATH.old,
 * unless it has to be written in place. */
MUST_CHECK struct error *saver_start(struct saver *saver, struct bytes description);
/* Whole records. */
void saver_add(struct saver *saver, struct bytes records);
bool saver_is_switch_due(struct saver *saver, bool is_requested);
/* Says that every ring has been drained, and switches files, or flushes if that is due. Call it
 * several times a second. */
MUST_CHECK struct error *saver_end_round(struct saver *saver, bool switches);
MUST_CHECK struct error *saver_finish(struct saver *saver);
void saver_deinit(struct saver *saver);
