/* An open recording: a file, a pipe or a live capture. Its records come in windows. A file that can
 * be read in place is one window; a stream gives a window whenever its rounds allow. Within a
 * window the machine is complete and nothing changes, so workers need no locks. pipeline.h does the
 * rest. */
#pragma once

#include "base/output.h"
#include "machine/machine.h"
#include "perfdata/file.h"
#include "pipeline/scan/tally.h"
#include "pipeline/scan/thread_times.h"
#include "pipeline/stacks/catalog.h"

/* For a reader that passes a live capture on: it gets the extension records, in place of the
 * recording, on the thread that calls recording_advance. */
struct relay {
    void (*take)(void *context, struct record record);
    void *context;
};

struct recording {
    const char *name; /* for messages */
    struct catalog *catalog;
    struct recording_info info; /* a pipe may add events between windows */
    struct machine *machine;
    const struct tally *tally; /* complete once `finished` */
    /* Its processes run now, on this machine, and it may go on for any time. That is more than
     * being streamed, as pipes and imported text are too. */
    bool is_live;
    bool finished;
    bool has_losses;      /* recording_is_losing can be true in the present window */
    bool ends_with_tasks; /* each event is one task's, so none follows that task's exit record */
    /* If it is narrowed, a result has only these times of these threads. Set it before reading. */
    bool is_narrowed;
    struct thread_times kept;
    uint64_t shortest_span; /* that a result has; set it before reading too */
    struct relay relay;
    struct walk_exchange *exchange; /* of a capture; else NULL */
    struct runtime_set *runtimes;   /* the same */
    struct scanner *scanner;        /* the rest, for pipeline/ alone */
};

/* Reads as far as the first of the kernel's records, so that `info` has the events. */
MUST_CHECK struct error *recording_open(struct catalog *catalog, const char *path, bool force,
                                        struct recording **recording);
/* The same for a source that gives the records of a pipe, without its header. */
MUST_CHECK struct error *recording_open_live(struct catalog *catalog, struct record_source source,
                                             struct recording **recording);
void recording_destroy(struct recording *recording);
DEFINE_DESTROYP(recording)

/* Scans the next window and brings the machine up to its end. After the last, `finished` is set and
 * the catalog's warnings say what was lost, skipped or damaged. */
MUST_CHECK struct error *recording_advance(struct recording *recording);
/* From the start of its first sample, which may be a wait, to its last. Of a stream, that may be
 * empty until it is finished. */
struct interval recording_times(const struct recording *recording);
/* How many events the kernel had to drop so far. */
uint64_t recording_lost(const struct recording *recording);
/* Why the run that has been read failed or is incomplete, for the caller to free; else NULL. */
char *recording_failure(const struct recording *recording);

/* Whether some CPU may have been dropping events at this moment of the present window. */
bool recording_is_losing(const struct recording *recording, uint64_t moment);
/* The present window holds the moments before this. */
uint64_t recording_window_end(const struct recording *recording);
/* Whether a live recording has records that its next window would not have to wait for. */
bool recording_has_backlog(const struct recording *recording);
const struct perf_file *recording_file(const struct recording *recording);

/* The catalog's id of a thread, under the name that the machine gives it. Safe across threads. */
struct thread_id recording_thread(const struct recording *recording, int32_t pid, int32_t tid,
                                  const char *comm);
/* The same from a tid alone; false if the machine has never heard of it. */
bool recording_find_thread(const struct recording *recording, int32_t tid, uint64_t moment,
                           struct thread_id *thread);

/* Recordings that are read one after another, into one catalog. */
struct recording_set {
    struct catalog *catalog;
    const string_list *paths;
    bool force;
    void (*prepare)(struct recording_info *info); /* before each is used; may be NULL */
    struct error *(*narrow)(const void *narrowing, struct recording *recording, const char *path);
    const void *narrowing;
};

typedef struct error *recording_user(void *context, struct recording *recording);

/* Opens each in turn, and closes it after `use`. What it put in the catalog stays. */
MUST_CHECK struct error *recordings_for_each(struct recording_set set, recording_user *use,
                                             void *context);
