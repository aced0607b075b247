/* The kernel's records other than samples, as borrowed views. */
#pragma once

#include "event/sample.h"

struct mmap_record {
    uint64_t start, size, file_offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    struct bytes build_id;
    uint32_t protection, flags;
    const char *path;
};

struct side_record {
    const struct event_desc *event; /* NULL if its id is unknown */
    struct record record;
    uint64_t moment, time;
    int32_t pid, tid; /* the task that was running; -1 when not recorded */
    uint32_t cpu;
    /* The task that it is about: for COMM, MMAP, MMAP2, FORK and EXIT; and the other task of a
     * SWITCH_CPU_WIDE. */
    int32_t subject_pid, subject_tid;
    union {
        const char *comm;        /* COMM */
        struct mmap_record mmap; /* MMAP, MMAP2 */
        struct {
            int32_t pid, tid;
        } parent; /* FORK, EXIT */
        struct {
            uint64_t id, count;
        } lost; /* LOST, LOST_SAMPLES */
        struct {
            uint64_t address;
            uint32_t size;
            bool removed;
            const char *name;
        } symbol; /* KSYMBOL */
        struct {
            uint64_t id;
            const char *path;
        } cgroup; /* CGROUP */
        struct {
            uint64_t cookie;
            struct words chain;
        } deferred; /* CALLCHAIN_DEFERRED */
    };
};

/* False if the record is too short for its type. `moment` is left to the caller. */
bool side_record_decode(struct side_record *side, const struct event_table *events,
                        struct record record);
/* False if a decoded record has a value that no kernel writes. */
bool side_record_is_possible(const struct side_record *side);

/* Whether no file is behind it, so that any code in it was generated. */
bool mapping_is_anonymous(const struct mmap_record *mmap);
/* Whether it is a file in memory, mapped as a JIT maps one to run what it writes there. */
bool mapping_is_code_buffer(const struct mmap_record *mmap);

/* The time of any of the kernel's records, without decoding it; 0 if it has none. */
static ALWAYS_INLINE uint64_t record_time(const struct event_table *events, struct record record)
{
    bool is_sample = record.type == PERF_RECORD_SAMPLE;
    const struct event_desc *event = is_sample && events->same_time_place
                                         ? events->list.items[0]
                                         : event_table_identify(events, record);
    unsigned place = UNLIKELY(!event) ? 0 : is_sample ? event->sample.time : event->trailer.time;
    if (UNLIKELY(!place || place + 8 > record.size))
        return 0;
    uint64_t time = load_u64(record.data + (is_sample ? place : record.size - place), events->swap);
    return LIKELY(time != UINT64_MAX) ? time : 0;
}
