/* One sample, as a borrowed view of its record. */
#pragma once

#include "event/event_desc.h"

#define NO_CPU UINT32_MAX

/* `count` 64-bit words, unaligned and in the recording's byte order. */
struct words {
    const uint8_t *data;
    size_t count;
};

/* Why a stack lacks its outer frames. Recordings hold these values. */
enum stack_fault {
    STACK_WHOLE,
    STACK_SHORT_COPY,
    STACK_MISSING_RULES,
    STACK_BAD_FRAME,
    STACK_TOO_DEEP,
    STACK_FELL_BEHIND, /* the frame-pointer chain stands in, because unwinding could not keep up */
    STACK_KERNEL_LIMIT,
    STACK_ABSENT_PAGE, /* the kernel stops copying at a page that is not in memory */
    /* From here on a recording explains each cause itself, with EXTENSION_STACK_FAULT. None is a
     * multiple of 8, so that a reader that knows only the three low bits still sees a fault. */
    STACK_FIRST_EXPLAINED = 9,
    STACK_IMPORT_LIMIT = STACK_FIRST_EXPLAINED,
    STACK_NO_ROOM,      /* for the copy that the kernel's walker needed to send */
    STACK_WALK_LOST,    /* the sample came without its walk */
    STACK_OUTSIDE_COPY, /* the walker's copy did not reach as far as the stack did */
    STACK_SIGNAL_STACK, /* a handler ran on a stack of its own, and only that was copied */
    STACK_RUNTIME, /* a language's runtime was between two frames, or could not be read any more */
    STACK_FAULT_COUNT,
};

#define MOST_STACK_FAULTS 64
_Static_assert(STACK_ABSENT_PAGE < 8 && STACK_FAULT_COUNT <= 16, "skip the next multiple of 8");

/* What the thread was doing for the sample's period. Recordings hold these values. */
enum thread_state {
    STATE_RUNNING,
    STATE_OFF_CPU,
    STATE_RUNNABLE,
    STATE_ELAPSED, /* a stretch of time whose chain says what it was, such as [lost] */
};

/* A sample of an event that is `flagged` holds both in bits of `misc` that the kernel leaves 0. */
#define MISC_FAULT_LOW_SHIFT 6
#define MISC_FAULT_HIGH_SHIFT 3
#define MISC_STATE_SHIFT 9
#define MISC_STATE_MASK (3u << MISC_STATE_SHIFT)

/* In any event's sample: it stands for what a thread was already doing when the capture began. */
#define MISC_FOUND (1u << 12)

_Static_assert(STACK_FAULT_COUNT <= MOST_STACK_FAULTS, "a fault has six bits");

static inline unsigned misc_fault(uint16_t misc)
{
    return (misc >> MISC_FAULT_LOW_SHIFT & 7) | (misc >> MISC_FAULT_HIGH_SHIFT & 7) << 3;
}

static inline uint16_t misc_with_fault(uint16_t misc, unsigned fault)
{
    misc &= (uint16_t) ~(7u << MISC_FAULT_LOW_SHIFT | 7u << MISC_FAULT_HIGH_SHIFT);
    return (uint16_t)(misc | (fault & 7) << MISC_FAULT_LOW_SHIFT |
                      (fault >> 3) << MISC_FAULT_HIGH_SHIFT);
}

struct sample {
    const struct event_desc *event;
    /* The event whose record this is: `event`, unless that was read along with its leader. */
    const struct event_desc *layout;
    struct record record;
    /* Its place in the recording's order: its time, or its position where records have no time. */
    uint64_t moment;
    uint64_t time, ip, addr, period;
    int32_t pid, tid; /* -1 when not recorded */
    uint32_t cpu;
    struct bytes raw;
    struct words chain;

    /* Only set when sample_type has the field, so that the common kinds of sample stay cheap. */
    struct words counters; /* PERF_SAMPLE_READ, whole */
    struct words branches; /* three words each */
    struct words user_registers;
    uint64_t user_abi;
    struct bytes user_stack; /* the part that the kernel could read */
    struct bytes user_dump;  /* the registers and the stack as stored, with their size words */
    struct bytes aux;
    uint64_t weight, data_source, transaction, physical_address, cgroup;
    uint16_t instruction_latency, retire_latency; /* the rest of PERF_SAMPLE_WEIGHT_STRUCT */
};

static inline uint64_t words_at(struct words words, size_t index, bool swap)
{
    return load_u64(words.data + 8 * index, swap);
}

static inline bool sample_has(const struct sample *sample, uint64_t fields)
{
    return (sample->layout->attr.sample_type & fields) == fields;
}

static inline bool sample_was_found(const struct sample *sample)
{
    return sample->record.misc & MISC_FOUND;
}

/* How many samples it stands for. */
static inline uint64_t sample_count(const struct sample *sample)
{
    return UNLIKELY(sample->layout->is_counted) ? sample->weight : 1;
}

static inline enum thread_state sample_state(const struct sample *sample)
{
    return sample->layout->flagged ? (sample->record.misc & MISC_STATE_MASK) >> MISC_STATE_SHIFT
                                   : STATE_RUNNING;
}

/* The time that it covers, which ends at its own. A timer's sample is a point: what it shows held
 * only then. */
static inline uint64_t sample_length(const struct sample *sample)
{
    return sample_state(sample) == STATE_RUNNING ? 0 : MIN(sample->period, sample->time);
}

bool sample_decode_rest(struct sample *sample);

/* sample_decode for a caller that has the event's plan and byte order at hand. */
static ALWAYS_INLINE bool sample_decode_by(struct sample *sample, const struct event_desc *event,
                                           struct record record, const struct field_plan plan,
                                           const bool swap)
{
    const uint8_t *data = record.data;
    if (UNLIKELY(record.size < plan.size))
        return false;
    sample->event = sample->layout = event;
    sample->record = record;
    sample->ip = plan.ip ? load_u64(data + plan.ip, swap) : 0;
    sample->pid = plan.tid ? (int32_t)load_u32(data + plan.tid, swap) : -1;
    sample->tid = plan.tid ? (int32_t)load_u32(data + plan.tid + 4, swap) : -1;
    sample->time = plan.time ? load_u64(data + plan.time, swap) : 0;
    sample->addr = plan.addr ? load_u64(data + plan.addr, swap) : 0;
    sample->cpu = plan.cpu ? load_u32(data + plan.cpu, swap) : NO_CPU;
    sample->period = plan.period ? load_u64(data + plan.period, swap) : event->usual_period;
    sample->raw = (struct bytes){0};
    sample->chain = (struct words){0};

    size_t left = record.size - plan.size;
    if (event_adds_only_raw(event) && left >= 4 && load_u32(data + plan.size, swap) == left - 4) {
        sample->raw = (struct bytes){data + plan.size + 4, left - 4};
        return true;
    }
    return sample_decode_rest(sample);
}

/* False if the record does not have the event's layout. `moment` is left to the caller. */
static ALWAYS_INLINE bool sample_decode(struct sample *sample, const struct event_desc *event,
                                        struct record record)
{
    return sample_decode_by(sample, event, record, event->sample, event->swap);
}

/* After decoding a sample of an event that `is_bpf_off_cpu`. False if it is malformed. */
bool sample_unwrap_off_cpu(struct sample *sample);

/* Whether it sums up many waits of a thread, and so has no time of its own. */
static inline bool sample_is_total(const struct sample *sample)
{
    return sample->event->is_bpf_off_cpu && !sample->time;
}

/* The flags of the branch whose words start at `index`, laid out as on a little-endian machine. */
uint64_t sample_branch_flags(const struct sample *sample, size_t index);

/* Where the values lie among a sample's `counters`, as indexes of words. */
struct counter_layout {
    size_t count, first, stride;
    size_t id_distance; /* from a value to its id; 0 unless the event reads growth */
};

struct counter_layout sample_counter_layout(const struct sample *sample);
