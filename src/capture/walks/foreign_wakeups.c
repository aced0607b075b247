#include "capture/walks/foreign_wakeups.h"

#include "perfdata/encode.h"
#include "tracepoint/format.h"

struct error *foreign_wakeups_init(struct foreign_wakeups *wakeups, const event_spec_list *specs,
                                   const struct event_table *events)
{
    wakeups->formats = trace_formats_create();
    for (size_t i = 0; i < specs->count; i++) {
        const struct event_spec *spec = &specs->items[i];
        enum wake_kind kind = wake_kind_of(spec);
        if (kind == WAKE_KINDS || wakeups->events[kind].event)
            continue;
        AUTO_OUTPUT struct output data = OUTPUT_MEMORY;
        TRY(tracing_data_build(&(string_list){.items = (char *[]){spec->tracepoint}, .count = 1},
                               &data));
        TRY(trace_formats_add_tracing_data(wakeups->formats, output_contents(&data)));
        const struct trace_format *format = trace_formats_find(wakeups->formats, spec->attr.config);
        const struct trace_field *woken = format ? trace_format_field(format, "pid") : NULL;
        const struct trace_field *waker = format ? trace_format_field(format, "common_pid") : NULL;
        if (woken && waker)
            wakeups->events[kind] = (struct wake_event){.event = events->list.items[i],
                                                        .attr = &spec->attr,
                                                        .format = format,
                                                        .woken = woken,
                                                        .waker = waker};
    }
    return NULL;
}

static struct seen_wake *seen_on(struct wake_event *wake, uint32_t cpu)
{
    vector_extend(&wake->seen, (size_t)cpu + 1);
    return &wake->seen.items[cpu];
}

void foreign_wakeups_note_sample(struct foreign_wakeups *wakeups, enum wake_kind kind,
                                 const struct sample *sample)
{
    struct wake_event *wake = &wakeups->events[kind];
    if (wake->event == sample->event)
        *seen_on(wake, sample->cpu) =
            (struct seen_wake){(int32_t)trace_field_integer(wake->woken, sample->raw, 0),
                               (int32_t)trace_field_integer(wake->waker, sample->raw, 0), true};
}

static void put_field(const struct trace_format *format, const char *name, const void *value,
                      size_t size, uint8_t *raw)
{
    const struct trace_field *field = trace_format_field(format, name);
    if (field && field->place == TRACE_FIELD_INLINE &&
        field->offset + field->size <= FOREIGN_FIELDS_SIZE)
        memcpy(raw + field->offset, value, MIN(size, field->size));
}

static void fill_raw_data(const struct trace_format *format, const struct wake_message *message,
                          uint8_t *raw)
{
    const struct {
        const char *name;
        int32_t value;
    } numbers[] = {{"common_type", (int32_t)format->id},
                   {"common_pid", message->waker},
                   {"pid", message->woken},
                   {"prio", message->priority},
                   {"target_cpu", message->cpu}};
    put_field(format, "comm", message->name, sizeof message->name, raw);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        put_field(format, numbers[i].name, &numbers[i].value, sizeof numbers[i].value, raw);
    memcpy(raw + FOREIGN_FIELDS_SIZE, message->waker_name, FOREIGN_NAME_SIZE - 1);
}

void foreign_wakeups_take(struct foreign_wakeups *wakeups, const struct sample *carrier,
                          struct output *records)
{
    struct wake_message message = {0};
    memcpy(&message, carrier->raw.data, MIN(carrier->raw.size, sizeof message));
    struct wake_event *wake = message.wake < WAKE_KINDS ? &wakeups->events[message.wake] : NULL;
    if (!wake || !wake->event || message.count > WAKE_MOST_FRAMES)
        return;
    struct seen_wake *seen = seen_on(wake, carrier->cpu);
    bool is_repeat = seen->is_fresh && seen->woken == message.woken && seen->waker == message.waker;
    seen->is_fresh = false;
    if (is_repeat)
        return;
    uint8_t raw[FOREIGN_FIELDS_SIZE + FOREIGN_NAME_SIZE] = {0};
    fill_raw_data(wake->format, &message, raw);
    uint64_t chain[1 + WAKE_MOST_FRAMES] = {PERF_CONTEXT_KERNEL};
    memcpy(chain + 1, message.frames, 8 * (size_t)message.count);
    encode_sample(records, wake->attr,
                  &(struct made_up_sample){
                      .misc = PERF_RECORD_MISC_KERNEL,
                      .id = wake->event->ids.items[0],
                      .ip = message.count ? chain[1] : carrier->ip,
                      .pid = carrier->pid,
                      .tid = carrier->tid,
                      .time = carrier->time,
                      .cpu = carrier->cpu,
                      .period = 1,
                      .chain = {(const uint8_t *)chain, message.count ? 1u + message.count : 0},
                      .raw = {raw, sizeof raw}});
}

void foreign_wakeups_deinit(struct foreign_wakeups *wakeups)
{
    for (size_t i = 0; i < WAKE_KINDS; i++)
        vector_deinit(&wakeups->events[i].seen);
    trace_formats_destroyp(&wakeups->formats);
}
