/* What a walk over record headers finds: where the kernel's records lie, as runs that are each in
 * time order; copies of the few records that change how others are read; and counts. */
#pragma once

#include "event/sample.h"
#include "event/side_record.h"
#include "perfdata/reader.h"
#include "pipeline/scan/tally.h"

/* Small, because a batch that wants part of a run has to load all of it. */
#define LARGEST_RUN ((uint32_t)16 << 10)
#define STORE_SPOOL UINT16_MAX

struct run {
    uint64_t position;
    uint64_t first, last; /* moments. Records before `first` have been dealt with. */
    /* A bit for each thread in it, by tid; all bits if it holds more than samples with a tid. */
    uint64_t threads;
    uint32_t size;
    uint16_t store; /* the index of a stream, or STORE_SPOOL */
    uint16_t cpu;   /* of its first record */
};

typedef VECTOR(struct run) run_list;

struct held_record {
    uint64_t moment, order;
    uint8_t *data; /* owned */
};

typedef VECTOR(struct held_record) held_list;

struct loss_report {
    uint64_t moment;
    uint64_t after; /* the moment of its ring's previous record, once that is known */
    uint16_t cpu;
};

struct scan {
    run_list runs;
    struct run open;        /* not yet in `runs`; empty if its size is 0 */
    held_list changes;      /* for the machine */
    held_list tool_records; /* and deferred chains, in the order of the stream */
    VECTOR(struct loss_report) losses;
    struct tally tally;
};

void scan_begin_run(struct scan *scan, const struct event_table *events, struct record record,
                    struct run run);
void scan_add_side_record(struct scan *scan, const struct event_table *events, struct record record,
                          uint64_t moment);

/* A time with the top bit set is made up, as in perf's off-CPU totals, and counts as none. */
static ALWAYS_INLINE void tally_note_last_time(struct tally *tally, uint64_t time)
{
    tally->last_time = (uint64_t)MAX((int64_t)tally->last_time, (int64_t)time);
}

static ALWAYS_INLINE uint64_t sample_thread_bit(struct record record, const struct field_plan *plan)
{
    return UINT64_C(1) << load_u32(record.data + plan->tid + 4, false) % 64;
}

void scan_note_wait(struct scan *scan, const struct event_table *events, struct record record);

/* Takes in one of the kernel's records, which can be read again at this place. Gives its moment. */
static ALWAYS_INLINE uint64_t scan_add(struct scan *scan, const struct event_table *events,
                                       struct record record, uint16_t store, uint64_t position)
{
    uint64_t time = record_time(events, record);
    uint64_t moment = LIKELY(events->timed) ? time : position;
    struct run *run = &scan->open;
    if (LIKELY(moment >= run->last && position == run->position + run->size &&
               run->size < LARGEST_RUN && run->size && record.type != PERF_RECORD_LOST)) {
        run->size += record.size;
        run->last = moment;
    } else {
        scan_begin_run(scan, events, record,
                       (struct run){position, moment, moment, 0, record.size, store});
    }
    const struct field_plan *plan = events->uniform ? &events->list.items[0]->sample : NULL;
    run->threads |= plan && record.type == PERF_RECORD_SAMPLE && record.size >= plan->size
                        ? sample_thread_bit(record, plan)
                        : UINT64_MAX;
    struct tally *tally = &scan->tally;
    if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
        /* 0 stands for none, and wraps to the largest value. */
        tally->first_time = MIN(tally->first_time - 1, time - 1) + 1;
        tally_note_last_time(tally, time);
        if (UNLIKELY(record.misc & MISC_STATE_MASK))
            scan_note_wait(scan, events, record);
        tally->by_type[PERF_RECORD_SAMPLE]++;
    } else {
        scan_add_side_record(scan, events, record, moment);
    }
    return moment;
}

/* After a sample of a `uniform` recording: takes in the samples from `at` on that carry on its run,
 * several times faster than one by one. Gives the place where it stopped. */
const uint8_t *scan_extend_run(struct scan *scan, const struct event_table *events,
                               const uint8_t *at, const uint8_t *limit);

/* Takes in any other record. What follows an AUXTRACE record is skipped in `reader`, which is NULL
 * for a record that was compressed. */
void scan_add_tool_record(struct scan *scan, struct record record, bool swap,
                          struct reader *reader);
/* Moves the open run to the list. */
void scan_close_run(struct scan *scan);
/* Moves everything that `from` found to the end of `into`. */
void scan_append(struct scan *into, struct scan *from);
void scan_deinit(struct scan *scan);
