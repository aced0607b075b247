#include "pipeline/scan/scan.h"

#include "base/output.h"
#include "machine/machine.h"

#define LOST_SAMPLES_BY_FILTER (1u << 15)
#define LARGEST_TRACING_DATA ((uint32_t)256 << 20)

void scan_close_run(struct scan *scan)
{
    if (scan->open.size)
        vector_push(&scan->runs, scan->open);
    scan->open.size = 0;
}

static uint16_t cpu_of(const struct event_table *events, struct record record)
{
    const struct event_desc *event = event_table_identify(events, record);
    bool is_sample = record.type == PERF_RECORD_SAMPLE;
    unsigned place = !event ? 0 : is_sample ? event->sample.cpu : event->trailer.cpu;
    if (!place || place + 8 > record.size)
        return UINT16_MAX;
    return (uint16_t)load_u32(record.data + (is_sample ? place : record.size - place),
                              events->swap);
}

void scan_begin_run(struct scan *scan, const struct event_table *events, struct record record,
                    struct run run)
{
    scan_close_run(scan);
    run.cpu = cpu_of(events, record);
    scan->open = run;
}

const uint8_t *scan_extend_run(struct scan *scan, const struct event_table *events,
                               const uint8_t *at, const uint8_t *limit)
{
    const struct field_plan plan = events->list.items[0]->sample;
    const uint8_t *start = at;
    const ptrdiff_t room = (ptrdiff_t)LARGEST_RUN - scan->open.size;
    uint64_t last = scan->open.last, threads = 0, count = 0;
    /* A run that starts at time 0 would hide the first real time from the tally. */
    for (; last && limit - at >= plan.size && at - start < room; count++) {
        struct record record = record_at(at, false);
        uint64_t time = load_u64(at + plan.time, false);
        if (record.type != PERF_RECORD_SAMPLE || record.size < plan.size || record.size % 8 ||
            record.size > limit - at || time < last || time >> 63 || record.misc & MISC_STATE_MASK)
            break;
        last = time;
        threads |= sample_thread_bit(record, &plan);
        view_fetch_ahead(at, record.size);
        at += record.size;
    }
    scan->open.size += (uint32_t)(at - start);
    scan->open.last = last;
    scan->open.threads |= threads;
    tally_note_last_time(&scan->tally, last);
    scan->tally.by_type[PERF_RECORD_SAMPLE] += count;
    return at;
}

void scan_note_wait(struct scan *scan, const struct event_table *events, struct record record)
{
    const struct event_desc *event = event_table_identify(events, record);
    struct sample sample;
    if (event && sample_decode(&sample, event, record) && sample_length(&sample))
        scan->tally.first_wait =
            MIN(scan->tally.first_wait - 1, sample.time - sample_length(&sample) - 1) + 1;
}

static void hold(held_list *list, struct record record, uint64_t moment)
{
    vector_push(list, (struct held_record){moment, 0, xmemdup(record.data, record.size)});
}

void scan_add_side_record(struct scan *scan, const struct event_table *events, struct record record,
                          uint64_t moment)
{
    struct tally *tally = &scan->tally;
    tally->by_type[record.type]++;
    /* The kernel writes these only on request, and one flipped bit makes one of a sample. */
    if ((record.type == PERF_RECORD_READ && !events->has_read_records) ||
        (record.type == PERF_RECORD_AUX && !events->may_have_aux_records))
        tally->malformed++;
    bool is_loss = record.type == PERF_RECORD_LOST || record.type == PERF_RECORD_LOST_SAMPLES;
    if (!is_loss && !machine_wants(record.type) && record.type != RECORD_CALLCHAIN_DEFERRED)
        return;
    struct side_record side;
    if (!side_record_decode(&side, events, record) || !side_record_is_possible(&side)) {
        tally->malformed++;
    } else if (record.type == PERF_RECORD_LOST) {
        tally->lost_records += side.lost.count;
        vector_push(&scan->losses, (struct loss_report){moment, 0, (uint16_t)side.cpu});
    } else if (is_loss) {
        tally->lost_samples += record.misc & LOST_SAMPLES_BY_FILTER ? 0 : side.lost.count;
    } else {
        tally->cut_maps += (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2) &&
                           record.misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT;
        hold(machine_wants(record.type) ? &scan->changes : &scan->tool_records, record, moment);
    }
}

/* What is held is the record and then its payload, whose size goes in place of the moment. */
static void hold_tracing_data(struct scan *scan, struct record record, uint32_t size,
                              struct reader *reader)
{
    AUTO_OUTPUT struct output copy = OUTPUT_MEMORY;
    output_bytes(&copy, record.data, record.size);
    if (size > LARGEST_TRACING_DATA)
        scan->tally.malformed++;
    else if (reader_take_payload(reader, size, &copy))
        vector_push(&scan->tool_records,
                    (struct held_record){size, 0, (uint8_t *)output_take_string(&copy)});
}

void scan_add_tool_record(struct scan *scan, struct record record, bool swap, struct reader *reader)
{
    if (!record_is_known(record.type)) {
        scan->tally.unknown++;
        return;
    }
    struct cursor body = record_body(record, swap);
    struct extension extension = extension_of(record, swap);
    scan->tally.by_type[record.type] += !extension.version;
    switch (record.type) {
    case RECORD_AUXTRACE: {
        uint64_t size = cursor_u64(&body);
        if (reader && reader_take_payload(reader, size, NULL))
            scan->tally.aux_bytes += size;
        break;
    }
    case RECORD_TRACING_DATA:
        if (reader)
            hold_tracing_data(scan, record, cursor_u32(&body), reader);
        break;
    case EXTENSION_RECORD:
        if (extension.version && extension.kind != EXTENSION_SEAL)
            hold(&scan->tool_records, record, 0);
        if (extension.kind == EXTENSION_COMMAND_LINE &&
            cursor_left(&extension.payload) >= sizeof(struct command_line_head))
            hold(&scan->changes, record,
                 load_u64(extension.payload.at + offsetof(struct command_line_head, time), swap));
        break;
    case RECORD_ATTR:
    case RECORD_BUILD_ID:
    case RECORD_EVENT_UPDATE:
    case RECORD_FEATURE:
        hold(&scan->tool_records, record, 0);
        break;
    default:
        break;
    }
}

static void add_tally(struct tally *into, const struct tally *from)
{
    for (size_t type = 0; type < ARRAY_SIZE(into->by_type); type++)
        into->by_type[type] += from->by_type[type];
    into->unknown += from->unknown;
    into->malformed += from->malformed;
    into->lost_records += from->lost_records;
    into->lost_samples += from->lost_samples;
    into->aux_bytes += from->aux_bytes;
    into->cut_maps += from->cut_maps;
    into->first_time = MIN(into->first_time - 1, from->first_time - 1) + 1;
    into->first_wait = MIN(into->first_wait - 1, from->first_wait - 1) + 1;
    into->last_time = MAX(into->last_time, from->last_time);
}

void scan_append(struct scan *into, struct scan *from)
{
    scan_close_run(into);
    scan_close_run(from);
    vector_for_each (run, &from->runs)
        vector_push(&into->runs, *run);
    vector_for_each (held, &from->changes)
        vector_push(&into->changes, *held);
    vector_for_each (held, &from->tool_records)
        vector_push(&into->tool_records, *held);
    vector_for_each (report, &from->losses)
        vector_push(&into->losses, *report);
    add_tally(&into->tally, &from->tally);
    from->changes.count = from->tool_records.count = 0;
    scan_deinit(from);
}

void scan_deinit(struct scan *scan)
{
    vector_for_each (held, &scan->changes)
        free(held->data);
    vector_for_each (held, &scan->tool_records)
        free(held->data);
    vector_deinit(&scan->runs);
    vector_deinit(&scan->changes);
    vector_deinit(&scan->tool_records);
    vector_deinit(&scan->losses);
    *scan = (struct scan){0};
}
