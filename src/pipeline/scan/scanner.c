#include "pipeline/scan/scanner.h"

#include "pipeline/scan/file_scan.h"
#include "pipeline/scan/scan_warnings.h"
#include "pipeline/scan/tool_records.h"

#define WINDOW_SIZE ((uint64_t)16 << 20)

static bool is_compressed(struct record record)
{
    return record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;
}

static void open_reader(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    const struct stream *stream = &scanner->file.streams.items[scanner->stream];
    reader_deinit(&scanner->reader);
    reader_init(&scanner->reader, stream, &recording->info.events, stream->start, UINT64_MAX);
    decompressor_deinit(&scanner->decompressor);
    scanner->gaps_seen = 0;
}

static struct error *read_description(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    open_reader(recording);
    for (struct record record; reader_next(&scanner->reader, &record);) {
        if (record_is_captured(record.type)) {
            reader_unread(&scanner->reader, record);
            break;
        }
        scan_add_tool_record(&scanner->scan, record, scanner->reader.swap, &scanner->reader);
        TRY(tool_records_apply(recording));
    }
    return NULL;
}

struct error *scanner_start(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    struct perf_file *file = &scanner->file;
    struct stream *stream = &file->streams.items[0];
    struct warnings *warnings = recording->catalog->warnings;
    TRY(read_description(recording));
    scanner->is_described = true;
    if (stream->sealed && !scanner->has_preamble) {
        warnings_add_damage(warnings, "damaged",
                            "%s: its description, in bytes 0 to %" PRIu64
                            ", is damaged or cut off; "
                            "the copy that it has for perf, which has no checksum, stands in",
                            file->name, reader_position(&scanner->reader));
        TRY(perf_file_read_sections(file, &recording->info, warnings));
    }
    recording_info_bind_formats(&recording->info);
    if (!recording->info.events.list.count)
        return error_create("it describes no events, so its start is damaged or cut off; copy or "
                            "record it again");
    return NULL;
}

/* A sample holds the totals of its counters. Their growth is the period, and needs the sample
 * before it, so the scanner writes that in place of each total. */
static void turn_totals_to_growth(struct recording *recording, struct record record)
{
    const struct event_desc *event = event_table_identify(&recording->info.events, record);
    struct sample sample;
    if (!event || !(event->attr.sample_type & PERF_SAMPLE_READ) ||
        !sample_decode(&sample, event, record))
        return;
    struct counter_layout layout = sample_counter_layout(&sample);
    for (size_t i = 0, at = layout.first; layout.id_distance && i < layout.count;
         i++, at += layout.stride) {
        struct counter_key key = {words_at(sample.counters, at + layout.id_distance, event->swap),
                                  event->attr.inherit ? (uint32_t)sample.tid : 0};
        struct counter_value *counter = table_get(&recording->scanner->counters, &key);
        uint64_t total = words_at(sample.counters, at, event->swap);
        uint64_t growth = total >= counter->value ? total - counter->value : total;
        counter->value = total;
        growth = load_u64(&growth, event->swap);
        memcpy((uint8_t *)sample.counters.data + 8 * at, &growth, sizeof growth);
    }
}

static void spool_record(struct recording *recording, struct record record)
{
    struct scanner *scanner = recording->scanner;
    const struct event_table *events = &recording->info.events;
    uint64_t position;
    record.data =
        memcpy(spool_append(&scanner->spool, record.size, &position), record.data, record.size);
    if (UNLIKELY(events->reads_counters) && record.type == PERF_RECORD_SAMPLE &&
        !recording->relay.take)
        turn_totals_to_growth(recording, record);
    uint64_t moment = scan_add(&scanner->scan, events, record, STORE_SPOOL, position);
    spool_note_moment(&scanner->spool, moment);
    scanner->latest_moment = MAX(scanner->latest_moment, moment);
}

/* Everything from before the previous round has arrived when a round ends. */
static void end_round(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    scanner->until = MAX(scanner->until, scanner->latest_at_round);
    scanner->latest_at_round = scanner->latest_moment + 1;
}

static struct error *take_record(struct recording *recording, struct record record,
                                 struct reader *reader)
{
    if (LIKELY(record_is_from_kernel(record.type))) {
        spool_record(recording, record);
        return NULL;
    }
    if (record.type == RECORD_FINISHED_ROUND)
        end_round(recording);
    scan_add_tool_record(&recording->scanner->scan, record, recording->scanner->reader.swap,
                         reader);
    return tool_records_apply(recording);
}

static void show_to_tap(const struct scanner *scanner, struct record record, struct record outer)
{
    if (UNLIKELY(scanner->tap.take))
        scanner->tap.take(scanner->tap.context, record,
                          reader_position(&scanner->reader) - outer.size);
}

static struct error *take_compressed(struct recording *recording, struct record outer,
                                     uint64_t *taken)
{
    struct scanner *scanner = recording->scanner;
    struct decompressor *decompressor = &scanner->decompressor;
    if (scanner->gaps_seen != scanner->reader.gaps.count)
        decompressor_restart(decompressor);
    scanner->gaps_seen = scanner->reader.gaps.count;
    scanner->scan.tally.by_type[outer.type]++;
    decompressor_feed(decompressor, outer, scanner->reader.swap);
    for (struct record record; decompressor_next(decompressor, &record); *taken += record.size) {
        show_to_tap(scanner, record, outer);
        TRY(take_record(recording, record, NULL));
    }
    if (decompressor->too_large)
        return error_create(
            "its compressed data expands past the limit (%" PRIu64
            " MB from one record, or %d times overall), which no real recording does",
            LARGEST_DECOMPRESSED >> 20, LARGEST_COMPRESSION_RATIO);
    return NULL;
}

/* Sets `*ended` unless it stopped at the end of a window. */
static struct error *spool_stream(struct recording *recording, bool *ended)
{
    struct scanner *scanner = recording->scanner;
    const struct event_table *events = &recording->info.events;
    /* A sample may wait any time for its deferred chain, and a folder's streams have no rounds. */
    bool has_windows = scanner->file.streams.count == 1 && !events->defers_chains;
    uint64_t taken = 0;
    for (struct record record; reader_next(&scanner->reader, &record); taken += record.size) {
        show_to_tap(scanner, record, record);
        TRY(is_compressed(record) ? take_compressed(recording, record, &taken)
                                  : take_record(recording, record, &scanner->reader));
        if (UNLIKELY(scanner->spool.error))
            return TAKE(scanner->spool.error);
        bool at_round = record.type == RECORD_FINISHED_ROUND;
        if (!has_windows || (events->timed && !at_round))
            continue;
        if (!events->timed)
            scanner->until = scanner->latest_moment + 1;
        if (taken >= WINDOW_SIZE || (at_round && reader_would_wait(&scanner->reader)))
            return NULL;
    }
    *ended = true;
    return NULL;
}

static bool can_scan_in_place(const struct recording *recording)
{
    const struct scanner *scanner = recording->scanner;
    return scanner->reader.stream->seekable && !recording->info.compressed &&
           !recording->info.events.reads_counters && !scanner->spool.chunks.count &&
           !scanner->tap.take &&
           /* Later records of perf's pipe may describe more events. */
           (!scanner->file.is_pipe_format || scanner->has_preamble);
}

struct error *scanner_advance(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    while (!recording->finished) {
        bool ended =
            can_scan_in_place(recording) &&
            scan_file_in_place(&scanner->scan, &scanner->reader, (uint16_t)scanner->stream);
        if (!ended)
            TRY(spool_stream(recording, &ended));
        scan_close_run(&scanner->scan);
        TRY(tool_records_apply(recording));
        recording_info_bind_formats(&recording->info);
        if (!ended)
            return NULL;
        if (scanner->reader.failure)
            return error_system(scanner->reader.failure, "cannot read it");
        scan_warn_of_stream(recording);
        recording->finished = ++scanner->stream == scanner->file.streams.count;
        if (!recording->finished)
            open_reader(recording);
    }
    scanner->until = UINT64_MAX;
    const uint64_t *counts = scanner->scan.tally.by_type;
    if (counts[RECORD_STAT_CONFIG] && !counts[PERF_RECORD_SAMPLE] && !scanner->accepts_counts)
        return error_create(
            "it is from 'perf stat record', and holds counts but no samples; read it "
            "with 'perf stat report', or take samples with 'stint record'");
    scan_warn_of_recording(recording);
    return NULL;
}
