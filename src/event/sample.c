#include "event/sample.h"

#define BRANCH_COUNTERS (1u << 19)
#define SAMPLE_TYPE_END (UINT64_C(1) << 25)

static struct words take_words(struct cursor *cursor, uint64_t count)
{
    const uint8_t *data = cursor_take_array(cursor, count, 8);
    return (struct words){data, data ? count : 0};
}

static struct counter_layout layout_of(uint64_t format, uint64_t group_size)
{
    size_t times =
        !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) + !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t has_id = !!(format & PERF_FORMAT_ID), extra = has_id + !!(format & FORMAT_LOST);
    if (format & PERF_FORMAT_GROUP)
        return (struct counter_layout){MIN(group_size, RECORD_LARGEST), 1 + times, 1 + extra,
                                       has_id};
    return (struct counter_layout){1, 0, 1 + times + extra, has_id ? 1 + times : 0};
}

struct counter_layout sample_counter_layout(const struct sample *sample)
{
    const struct event_desc *event = sample->layout;
    struct counter_layout layout =
        layout_of(event->attr.read_format, words_at(sample->counters, 0, event->swap));
    if (!event_reads_growth(event))
        layout.id_distance = 0;
    return layout;
}

static struct words take_counters(struct cursor *cursor, uint64_t format)
{
    struct cursor ahead = *cursor;
    struct counter_layout layout = layout_of(format, cursor_u64(&ahead));
    return take_words(cursor, layout.first + layout.count * layout.stride);
}

static struct words take_branches(struct cursor *cursor, uint64_t branch_type)
{
    uint64_t count = cursor_u64(cursor);
    if (count > RECORD_LARGEST)
        cursor_fail(cursor);
    if (branch_type & BRANCH_HW_INDEX)
        cursor_u64(cursor);
    struct words branches = take_words(cursor, count * 3);
    if (branch_type & BRANCH_COUNTERS)
        take_words(cursor, count);
    return branches;
}

uint64_t sample_branch_flags(const struct sample *sample, size_t index)
{
    uint64_t word = words_at(sample->branches, index + 2, sample->layout->swap);
    if (sample->layout->swap == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        return word;
    /* A big-endian machine hands out bit fields from the top of the word. */
    static const uint8_t widths[] = {1, 1, 1, 1, 16, 4, 2, 4, 3};
    uint64_t flags = 0;
    for (size_t i = 0, taken = 0; i < ARRAY_SIZE(widths); taken += widths[i++])
        flags |= word << taken >> (64 - widths[i]) << taken;
    return flags;
}

static struct words take_registers(struct cursor *cursor, uint64_t mask, uint64_t *abi)
{
    *abi = cursor_u64(cursor);
    return take_words(cursor, *abi ? (uint64_t)__builtin_popcountll(mask) : 0);
}

static struct bytes take_stack(struct cursor *cursor)
{
    uint64_t size = cursor_u64(cursor);
    const uint8_t *data = cursor_take(cursor, size);
    uint64_t valid = size ? cursor_u64(cursor) : 0;
    if (valid > size)
        cursor_fail(cursor);
    return (struct bytes){data, cursor->failed ? 0 : valid};
}

static void take_rare_fields(struct sample *sample, struct cursor *cursor)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    const uint64_t type = attr->sample_type;
    uint64_t abi;
    if (type & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = take_branches(cursor, attr->branch_sample_type);
    const uint8_t *dump = cursor->at;
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_registers = take_registers(cursor, attr->sample_regs_user, &sample->user_abi);
    if (type & PERF_SAMPLE_STACK_USER)
        sample->user_stack = take_stack(cursor);
    sample->user_dump = (struct bytes){dump, (size_t)(cursor->at - dump)};
    if (type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)) {
        uint64_t word = cursor_u64(cursor);
        sample->weight = type & PERF_SAMPLE_WEIGHT ? word : (uint32_t)word;
        sample->instruction_latency = (uint16_t)(word >> 32);
        sample->retire_latency = (uint16_t)(word >> 48);
    }
    if (type & PERF_SAMPLE_DATA_SRC)
        sample->data_source = cursor_u64(cursor);
    if (type & PERF_SAMPLE_TRANSACTION)
        sample->transaction = cursor_u64(cursor);
    if (type & PERF_SAMPLE_REGS_INTR)
        take_registers(cursor, attr->sample_regs_intr, &abi);
    if (type & PERF_SAMPLE_PHYS_ADDR)
        sample->physical_address = cursor_u64(cursor);
    if (type & PERF_SAMPLE_CGROUP)
        sample->cgroup = cursor_u64(cursor);
    take_words(cursor,
               !!(type & PERF_SAMPLE_DATA_PAGE_SIZE) + !!(type & PERF_SAMPLE_CODE_PAGE_SIZE));
    if (type & PERF_SAMPLE_AUX) {
        uint64_t size = cursor_u64(cursor);
        const uint8_t *data = cursor_take(cursor, size);
        sample->aux = (struct bytes){data, data ? size : 0};
    }
}

bool sample_decode_rest(struct sample *sample)
{
    const struct event_desc *event = sample->event;
    const uint64_t type = event->attr.sample_type;
    struct cursor cursor = cursor_make(sample->record.data + event->sample.size,
                                       sample->record.size - event->sample.size, event->swap);
    if (UNLIKELY(type & PERF_SAMPLE_READ))
        sample->counters = take_counters(&cursor, event->attr.read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_words(&cursor, cursor_u64(&cursor));
    if (type & PERF_SAMPLE_RAW) {
        uint32_t size = cursor_u32(&cursor);
        const uint8_t *data = cursor_take(&cursor, size);
        sample->raw = (struct bytes){data, data ? size : 0};
    }
    if (type & ~(uint64_t)(PERF_SAMPLE_IDENTIFIER | (PERF_SAMPLE_BRANCH_STACK - 1)))
        take_rare_fields(sample, &cursor);
    /* Bytes left over mean a wrong size or count, unless a field newer than this code follows. */
    return !cursor.failed && (cursor_left(&cursor) < 8 || type >= SAMPLE_TYPE_END);
}

bool sample_unwrap_off_cpu(struct sample *sample)
{
    /* Totals that perf adds at the end have made-up times, which only put them last. */
    if (sample->time >> 32 == UINT32_MAX)
        sample->time = 0;
    if (!sample_has(sample, PERF_SAMPLE_RAW))
        return true;
    /* The record is that of the task that ran the BPF program. The one that waited is inside. */
    struct cursor cursor = cursor_make(sample->raw.data, sample->raw.size, sample->event->swap);
    sample->pid = (int32_t)cursor_u32(&cursor);
    sample->tid = (int32_t)cursor_u32(&cursor);
    sample->period = cursor_u64(&cursor);
    sample->chain = take_words(&cursor, cursor_u64(&cursor));
    sample->cgroup = cursor_u64(&cursor);
    sample->ip = sample->chain.count > 1 ? words_at(sample->chain, 1, cursor.swap) : 0;
    sample->record.misc = PERF_RECORD_MISC_USER;
    return !cursor.failed;
}
