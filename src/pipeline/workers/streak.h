/* A streak is the tracepoint samples that directly follow one, and differ from it only in their
 * event, address, time and raw data. They need no decoding and few checks, so a consumer that only
 * counts can take them in a loop of its own. */
#pragma once

#include "event/sample.h"
#include "perfdata/view.h"

struct streak {
    const struct sample *first; /* which the consumer has just been given */
    const struct event_table *events;
    struct field_plan plan;
    const uint8_t *at, *end;
    struct interval times; /* the consumer may narrow them */
};

struct streak_sample {
    const struct event_desc *event;
    uint64_t time;
    struct bytes raw;
};

/* False at the end of the streak. */
static ALWAYS_INLINE bool streak_peek(const struct streak *streak, struct streak_sample *sample)
{
    const struct field_plan plan = streak->plan;
    const uint8_t *at = streak->at;
    const ptrdiff_t head = plan.size + (ptrdiff_t)sizeof(uint32_t), left = streak->end - at;
    if (UNLIKELY(left < head))
        return false;
    sample->raw = (struct bytes){at + head, load_u32(at + plan.size, false)};
    sample->time = load_u64(at + plan.time, false);
    uint64_t id = load_u64(at + plan.id, false);
    ptrdiff_t size = record_at(at, false).size;
    const uint8_t *first = streak->first->record.data;
    uint64_t differences = (load_u32(at, false) ^ load_u32(first, false)) |
                           (load_u16(at + 4, false) ^ load_u16(first + 4, false)) |
                           (load_u64(at + plan.tid, false) ^ load_u64(first + plan.tid, false)) |
                           (load_u32(at + plan.cpu, false) ^ streak->first->cpu) |
                           (load_u64(at + plan.period, false) ^ streak->first->period) |
                           (uint64_t)(size ^ (head + (ptrdiff_t)sample->raw.size));
    if (UNLIKELY(differences) || UNLIKELY(size > left) || UNLIKELY(!id) ||
        UNLIKELY(!interval_holds(streak->times, sample->time)))
        return false;
    sample->event = event_table_find(streak->events, id);
    return LIKELY(sample->event) && LIKELY(sample->event->forms_streaks);
}

/* Moves past a sample that the consumer has taken. The others come to it in the usual way. */
static ALWAYS_INLINE void streak_pass(struct streak *streak, const struct streak_sample *sample)
{
    streak->at = sample->raw.data + sample->raw.size;
    view_fetch_ahead(streak->at, sample->raw.size);
}
