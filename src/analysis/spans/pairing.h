/* The one engine that pairs begins with ends. An ordered consumer turns samples into marks on the
 * workers, and feeds them here from its commit. A mark is a struct of the caller's that starts with
 * `struct mark`, so it can carry anything. One thread at a time. */
#pragma once

#include "pipeline/workers/worker.h"

/* When so many are open at once, they are all given up as unmatched. */
#define MOST_OPEN_SPANS ((size_t)1 << 20)
#define MOST_STAGES 6
#define ANY_TAG UINT32_MAX

enum mark_role {
    MARK_BEGIN,
    MARK_STAGE,
    MARK_END,
    MARK_CANCEL, /* gives up what is open under the key, as when its thread exits */
    MARK_LOSS,   /* events were lost before now: gives up everything */
};

enum mark_flag {
    /* A begin whose key is already open. Without this, it displaces the other. */
    MARK_NESTS = 1,
    MARK_REPEATS = 2,       /* the same, but it is dropped and the other stays */
    MARK_SURVIVES_EXEC = 4, /* a begin: its end may have another incarnation */
};

struct mark {
    uint64_t key;
    uint64_t time;
    uint32_t tag;         /* a begin and its end must agree, unless either has ANY_TAG */
    uint32_t incarnation; /* the same: the task's, or 0 for a span that belongs to no task */
    uint16_t cpu;
    uint16_t rule; /* keys of different rules are different */
    uint8_t role, flags;
    uint8_t stage;      /* of a MARK_STAGE, from 0 */
    uint8_t most_depth; /* of a MARK_NESTS: deeper begins will have no end. 0 is no limit. */
};

enum unmatched_cause {
    UNMATCHED_NO_PARTNER,
    UNMATCHED_CANCELLED,
    UNMATCHED_LOSS,
    UNMATCHED_LIMIT,
    UNMATCHED_STILL_OPEN,
};

struct pairing_options {
    size_t mark_size; /* a multiple of 8 */
    bool with_stages;
    /* Where it lost events; may be NULL. A loss is reported only after it is over, so a span that
     * changed CPUs and ended during one is not trusted either. */
    const struct recording *recording;
    void *context;
    /* `stage_times` is NULL without stages, and has 0 for one that was not seen. */
    void (*paired)(void *context, const struct mark *begin, const struct mark *end,
                   const uint64_t *stage_times);
    /* A begin or an end. */
    void (*unmatched)(void *context, const struct mark *mark, enum unmatched_cause cause);
};

struct pairing_key {
    uint64_t key, rule;
};

struct open_key {
    struct pairing_key key;
    uint32_t top; /* the slot of the innermost open begin, plus 1 */
    uint32_t depth;
};

struct pairing {
    struct pairing_options options;
    TABLE(struct open_key) keys;
    VECTOR(uint8_t) slots;
    size_t slot_size, open;
    uint32_t free_slot; /* plus 1 */
};

void pairing_init(struct pairing *pairing, const struct pairing_options *options);
/* `marks` is an array of the caller's structs, in time order: usually the worker's `output`. */
void pairing_feed(struct pairing *pairing, const void *marks, size_t size);
/* The innermost begin that is open under a key, or NULL. Valid until the next call. The caller
 * may change its own part. */
struct mark *pairing_find(const struct pairing *pairing, uint16_t rule, uint64_t key);
/* Gives up all that is open under each key whose innermost begin `is_hopeless`. */
void pairing_give_up_if(struct pairing *pairing,
                        bool (*is_hopeless)(void *context, const struct mark *mark), void *context);
/* `visit` may change the caller's part of each open begin. */
void pairing_for_each_open(struct pairing *pairing, void (*visit)(void *context, struct mark *mark),
                           void *context);
/* Gives up what is still open, the oldest first. */
void pairing_finish(struct pairing *pairing);
void pairing_deinit(struct pairing *pairing);

/* Room for one more mark in the worker's output. The caller fills all of it. */
static inline void *worker_add_mark(struct worker *worker, size_t mark_size)
{
    void *mark = output_reserve(&worker->output, mark_size);
    worker->output.size += mark_size;
    return mark;
}

/* Whether a side record calls for a MARK_LOSS. */
static inline bool side_record_is_loss(const struct side_record *side)
{
    /* A recorder marks a pause with a LOST_SAMPLES record that counts none. */
    return side->time && (side->record.type == PERF_RECORD_LOST_SAMPLES ||
                          (side->record.type == PERF_RECORD_LOST && side->lost.count));
}
