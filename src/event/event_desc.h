/* The events of a recording: their attributes, and where each one's fields lie in a record. One
 * writer, or many readers. An event_desc never moves. */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "event/record.h"

/* Far above real use: all tracepoints of a kernel are about 3,000 events. */
#define MOST_EVENTS 65536

struct trace_format;

/* Byte offsets of the fields that have a fixed place; 0 for one that is absent. In a sample they
 * count from the record's start, and in any other record back from its end. */
struct field_plan {
    uint8_t ip, tid, time, addr, id, cpu, period;
    uint8_t size;
};

/* How long a thread is kept from its work after the time of a sample, and before that of the next,
 * in nanoseconds; 0 if it was not measured. Recordings hold this layout. */
struct event_cost {
    uint32_t plain;
    uint32_t stepped; /* at a probe whose instruction the kernel single-steps */
};

struct event_desc {
    struct perf_event_attr attr; /* in our byte order; `size` is the file's */
    uint32_t index;
    char *name;
    bool name_recorded; /* rather than derived from the attributes */
    VECTOR(uint64_t) ids;
    const struct trace_format *format; /* of a tracepoint, if the recording has it */
    uint32_t leader;                   /* the index of its group's leader, or its own */
    /* On a hybrid CPU: the first of the events that differ from it only in their core type, which
     * alone has their common name. Otherwise itself, and NULL. See core_types.h. */
    const struct event_desc *whole;
    char *whole_name;
    bool on_one_core_type;
    bool swap;
    /* stint made the call chains while recording, so its samples carry flags (sample.h). */
    bool flagged;
    /* Each sample stands for as many as its PERF_SAMPLE_WEIGHT says. */
    bool is_counted;
    unsigned lacks; /* of enum lack, if it was imported */
    /* It was imported, and each sample has the name of its command as its PERF_SAMPLE_AUX. */
    bool states_comms;
    /* perf's BPF program made its samples, so they need sample_unwrap_off_cpu. */
    bool is_bpf_off_cpu;
    /* A tracepoint whose samples have an id, a CPU and a period, and then only raw data. */
    bool forms_streaks;
    struct field_plan sample, trailer;
    struct event_cost cost;
    uint64_t usual_period; /* of a sample that states none */
};

struct event_table {
    VECTOR(struct event_desc *) list;
    bool swap;
    /* Whether records can be put in time order. If not, their order in the file stands in. */
    bool timed;
    /* Whether all events have the time in the same place, so that it can be read without the id. */
    bool same_time_place;
    /* Whether they also agree on all other fixed fields, with a thread and a time, in our byte
     * order. */
    bool uniform;
    bool reads_counters, has_read_records, may_have_aux_records, defers_chains;
    u64_table by_id;
    /* The kernel hands out ids in sequence, so most have a place here to themselves. */
    struct {
        uint64_t id;
        struct event_desc *event;
    } by_low_bits[256];
};

/* Copies an attribute of any size and byte order. */
void attr_load(struct perf_event_attr *attr, struct bytes stored, bool swap);
/* perf's name for an event that a recording does not name. The caller frees it. */
char *attr_name(const struct perf_event_attr *attr);

/* NULL past MOST_EVENTS. */
struct event_desc *event_table_add(struct event_table *table, const struct perf_event_attr *attr);
void event_table_add_id(struct event_table *table, struct event_desc *event, uint64_t id);
void event_table_deinit(struct event_table *table);
void event_desc_rename(struct event_desc *event, const char *name);

static inline struct event_desc *event_table_find(const struct event_table *table, uint64_t id)
{
    size_t place = id % ARRAY_SIZE(table->by_low_bits);
    if (LIKELY(table->by_low_bits[place].id == id))
        return table->by_low_bits[place].event;
    const struct u64_entry *entry = table_find(&table->by_id, &id);
    return entry ? entry->pointer : NULL;
}

/* The event that a record of the kernel's belongs to; NULL if its id is unknown. */
static ALWAYS_INLINE const struct event_desc *event_table_identify(const struct event_table *table,
                                                                   struct record record)
{
    if (UNLIKELY(!table->list.count))
        return NULL;
    const struct event_desc *first = table->list.items[0];
    bool is_sample = record.type == PERF_RECORD_SAMPLE;
    unsigned place = is_sample ? first->sample.id : first->trailer.id;
    if (table->list.count == 1 || !place)
        return first;
    if (UNLIKELY(place + 8 > record.size))
        return NULL;
    uint64_t id = load_u64(record.data + (is_sample ? place : record.size - place), table->swap);
    /* Records that a tool made up have the id 0. */
    return id ? event_table_find(table, id) : first;
}

/* Whether event_table_identify can tell the samples of this event from those of the first. */
bool event_table_tells_apart(const struct event_table *table, const struct event_desc *event);

/* Whether raw data is all that follows the fixed fields of its samples. */
static inline bool event_adds_only_raw(const struct event_desc *event)
{
    const uint64_t fixed = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                           PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                           PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
    return (event->attr.sample_type & ~fixed) == PERF_SAMPLE_RAW;
}

static inline bool event_has_stacks(const struct event_desc *event)
{
    return event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
           (event->is_bpf_off_cpu && event->attr.sample_type & PERF_SAMPLE_RAW);
}

/* Whether the kernel made its user call chains. */
static inline bool event_uses_frame_pointers(const struct event_desc *event)
{
    return event_has_stacks(event) && !event->flagged &&
           !(event->attr.sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK));
}

/* Whether its samples are sums over threads, as folded stacks are. */
static inline bool event_lacks_threads(const struct event_desc *event)
{
    return (event->is_counted || event->lacks) && !event->sample.tid;
}

/* Whether the event only carries other records, and never samples. */
static inline bool event_is_dummy(const struct event_desc *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* Whether its samples hold counters whose growth can be worked out. That takes their ids, and
 * records in the order in which they were written. */
static inline bool event_reads_growth(const struct event_desc *event)
{
    return event->attr.sample_type & PERF_SAMPLE_READ && event->attr.read_format & PERF_FORMAT_ID &&
           !event->attr.write_backward;
}

/* Whether it has samples of its own with raw data, unlike one that is only read by its leader. */
static inline bool event_has_fields(const struct event_desc *event)
{
    const struct perf_event_attr *attr = &event->attr;
    return attr->sample_type & PERF_SAMPLE_RAW &&
           (attr->sample_period || !(attr->sample_type & PERF_SAMPLE_READ));
}

/* Whether a tracepoint has samples of only some of its hits. The kernel ignores a fixed period if
 * the samples state their own. */
static inline bool event_skips_hits(const struct event_desc *event)
{
    return event->attr.freq || (event->attr.sample_period > 1 && !event->sample.period);
}

/* Whether it is cpu-clock or task-clock. */
static inline bool event_is_timer(const struct event_desc *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* Whether its periods are nanoseconds. */
bool event_counts_time(const struct event_desc *event);

#define WALL_EVENT_NAME "wall-clock"

/* Its samples add up to each thread's time on and off the CPU. */
static inline bool event_is_wall_clock(const struct event_desc *event)
{
    return event->flagged && !strncmp(event->name, WALL_EVENT_NAME, strlen(WALL_EVENT_NAME));
}

static inline bool events_have_wall_clock(const struct event_table *events)
{
    vector_for_each (event, &events->list) {
        if (event_is_wall_clock(*event))
            return true;
    }
    return false;
}
