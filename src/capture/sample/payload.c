#include "capture/sample/payload.h"

#include "event/sample.h"
#include "tracepoint/format.h"

#define MOST_FIELDS 64

/* Any other copy counts as data, so that those of a later kernel stay out too. */
static bool names_something(const char *field)
{
    static const char *const words[] = {"name",    "path", "file", "special",     "root",
                                        "put_old", "type", "_key", "description", "argv"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strstr(field, words[i]))
            return true;
    }
    return false;
}

static uint64_t find_data_fields(const struct trace_format *format)
{
    uint64_t found = 0;
    if (!trace_format_matches(format, "syscalls:*"))
        return 0;
    for (size_t i = 0; i < MIN(format->field_count, MOST_FIELDS); i++) {
        const struct trace_field *field = &format->fields[i];
        if (field->place != TRACE_FIELD_INLINE && !names_something(field->name))
            found |= UINT64_C(1) << i;
    }
    return found;
}

void payload_filter_init(struct payload_filter *filter, const struct event_table *events)
{
    *filter = (struct payload_filter){0};
    vector_for_each (event, &events->list)
        vector_push(&filter->fields, find_data_fields((*event)->format));
}

void payload_filter_deinit(struct payload_filter *filter)
{
    vector_deinit(&filter->fields);
}

/* The field itself is a word with the size of its contents above their offset. */
static void erase_field(const struct trace_field *field, uint8_t *raw, size_t size)
{
    struct bytes contents = trace_field_extent(field, (struct bytes){raw, size});
    if (!contents.size)
        return;
    memset(raw + (contents.data - raw), 0, contents.size);
    uint32_t offset = load_u32(raw + field->offset, false) & UINT16_MAX;
    memcpy(raw + field->offset, &offset, sizeof offset);
}

void payload_erase(const struct payload_filter *filter, const struct event_desc *event,
                   uint8_t *record)
{
    struct sample sample;
    if (!sample_decode(&sample, event, record_at(record, false)) || !sample.raw.size)
        return;
    for (uint64_t left = filter->fields.items[event->index]; left; left &= left - 1)
        erase_field(&event->format->fields[__builtin_ctzll(left)],
                    record + (sample.raw.data - record), sample.raw.size);
}
