#include "perfdata/recent.h"

#include "event/side_record.h"

static void drop_before(struct recent_records *recent, size_t position)
{
    while (recent->start < MIN(position, recent->wrap)) {
        struct record record = record_at(recent->data + recent->start, false);
        recent->start += record.size;
        if (record.type == PERF_RECORD_SAMPLE)
            recent->dropped_until = MAX(recent->dropped_until, record_time(recent->events, record));
        else
            history_add(recent->history, recent->events, record);
        recent->dropped_loss |= record.type == PERF_RECORD_LOST;
    }
}

static void wrap_around(struct recent_records *recent)
{
    drop_before(recent, recent->wrap);
    recent->wrap = recent->end;
    recent->start = recent->end = 0;
}

void recent_add(struct recent_records *recent, struct record record)
{
    if (!recent->data)
        recent->data = xmalloc(recent->size);
    if (recent->end + record.size > recent->size)
        wrap_around(recent);
    drop_before(recent, recent->end + record.size);
    memcpy(recent->data + recent->end, record.data, record.size);
    recent->end += record.size;
}

void recent_clear(struct recent_records *recent)
{
    wrap_around(recent);
    wrap_around(recent);
}

/* A wait keeps only its part of the stretch that the other samples cover. */
static void write_sample(const struct recent_records *recent, struct record record,
                         struct writer *writer)
{
    const struct event_desc *event =
        record.misc & MISC_STATE_MASK ? event_table_identify(recent->events, record) : NULL;
    struct sample sample;
    if (!event || !event->sample.period || !sample_decode(&sample, event, record) ||
        !sample_length(&sample) || sample.time - sample_length(&sample) >= recent->dropped_until) {
        writer_add(writer, record);
    } else if (sample.time > recent->dropped_until) {
        AUTO_FREE uint8_t *copy = xmemdup(record.data, record.size);
        memcpy(copy + event->sample.period, &(uint64_t){sample.time - recent->dropped_until}, 8);
        writer_add(writer, record_at(copy, false));
    }
}

static void write_records(const struct recent_records *recent, const uint8_t *data, size_t from,
                          size_t until, struct writer *writer)
{
    while (from < until) {
        struct record record = record_at(data + from, false);
        from += record.size;
        /* The kernel's totals, which have no time, would bring back the losses from before. */
        bool is_stale = record.type == PERF_RECORD_LOST_SAMPLES && recent->dropped_loss &&
                        !record_time(recent->events, record);
        if (record.type == PERF_RECORD_SAMPLE)
            write_sample(recent, record, writer);
        else if (!is_stale)
            writer_add(writer, record);
    }
}

void recent_write(struct recent_records *recent, struct writer *writer)
{
    struct bytes history = history_recall(recent->history, recent->events);
    write_records(recent, history.data, 0, history.size, writer);
    write_records(recent, recent->data, recent->start, recent->wrap, writer);
    write_records(recent, recent->data, 0, recent->end, writer);
}

void recent_deinit(struct recent_records *recent)
{
    free(TAKE(recent->data));
}
