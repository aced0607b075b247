#include "text/spans/span_figures.h"

struct interval durations_by_power(const struct statistics *durations, uint64_t counts[POWERS])
{
    struct interval used = {POWERS, 0};
    memset(counts, 0, POWERS * sizeof *counts);
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        uint64_t count = statistics_bucket_count(durations, bucket),
                 start = histogram_bucket_start(bucket);
        unsigned power = start ? 64 - (unsigned)__builtin_clzll(start) : 0;
        counts[power] += count;
        if (count)
            used = (struct interval){MIN(used.from, power), power + 1};
    }
    return used;
}

uint64_t power_start(uint64_t power)
{
    return power >= POWERS ? UINT64_MAX : power ? UINT64_C(1) << (power - 1) : 0;
}

char *span_label(const struct profile_table *table, const struct entry *entry, size_t key)
{
    struct output text = OUTPUT_MEMORY;
    label_print(&table->query.keys.keys[key], entry->labels[key], table->frames, &text);
    return output_take_string(&text);
}

void span_walk_stack(const struct span_report *report, const struct span *span, bool root_first,
                     void (*visit)(void *context, const struct named_frame *frame), void *context)
{
    struct stack stack = catalog_stack(report->spans->profile->catalog, span->key.stack);
    AUTO_VECTOR frame_list frames = {0};
    if (stack.has_chain)
        frame_table_spell(&report->frames, stack, 0, &frames);
    if (root_first)
        frame_list_reverse(&frames);
    vector_for_each (frame, &frames)
        visit(context, frame_table_get(&report->frames, (struct frame_id){*frame}));
}

bool span_entry_is_shown(const struct profile_table *table, const struct entry *entry,
                         const struct span_style *style)
{
    return percent_of(entry->total.weight, table->whole.weight) >= style->report.least_percent;
}
