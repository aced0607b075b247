#include "pipeline/scan/scan_warnings.h"

#include "pipeline/scan/scanner.h"

#define MOST_GAPS_NAMED 8
#define NOTABLE_KERNEL_PERCENT 10
/* The kernel tells user from system time by ticks, so less than a few is noise. */
#define NOTABLE_KERNEL_TIME (20 * NS_PER_MS)

static void warn_of_gaps(const gap_list *gaps, const char *name, struct warnings *warnings)
{
    for (size_t i = 0; i < MIN(gaps->count, MOST_GAPS_NAMED); i++) {
        const struct gap *gap = &gaps->items[i];
        if (gap->cut)
            warnings_add_damage(warnings, "truncated",
                                "%s ends in %" PRIu64 " bytes, from byte %" PRIu64
                                ", that are not a whole record; they are left out",
                                name, gap->until - gap->from, gap->from);
        else if (gap->from == gap->until)
            warnings_add_damage(warnings, "damaged", "%s: data is missing at byte %" PRIu64, name,
                                gap->from);
        else
            warnings_add_damage(warnings, "damaged",
                                "%s: bytes %" PRIu64 " to %" PRIu64
                                " are damaged; the records in them are left out",
                                name, gap->from, gap->until);
    }
    if (gaps->count > MOST_GAPS_NAMED)
        warnings_add_damage(warnings, "damaged", "%s: %zu more damaged regions are left out", name,
                            gaps->count - MOST_GAPS_NAMED);
}

static void warn_of_seals(const struct recording *recording, const char *name)
{
    const struct scanner *scanner = recording->scanner;
    const struct reader *reader = &scanner->reader;
    struct warnings *warnings = recording->catalog->warnings;
    uint64_t found = scanner->scan.tally.by_type[PERF_RECORD_SAMPLE];
    if (!(reader->seal.flags & SEAL_IS_LAST) || reader_position(reader) < reader->block_end) {
        warnings_add_damage(warnings, "unfinished",
                            "%s is unfinished or truncated: it stops at byte %" PRIu64
                            " without its ending, so later samples are missing; its recorder was "
                            "killed or still runs, or the copy is short",
                            name, reader_position(reader));
    } else if (scanner->has_ending) {
        perf_file_check_ending(&scanner->file, &scanner->ending, reader_position(reader), warnings);
    }
    if (found < reader->seal.samples_before)
        warnings_add_damage(warnings, "damaged",
                            "%s: %" PRIu64 " of its %" PRIu64
                            " samples were in damaged regions; names that were recorded there are "
                            "missing too",
                            name, reader->seal.samples_before - found, reader->seal.samples_before);
}

/* A pipe states no length, but every recorder writes something after the description. */
static bool stops_early(const struct recording *recording)
{
    const uint64_t *counts = recording->scanner->scan.tally.by_type;
    for (uint32_t type = 0; type < RECORD_TOOL_END; type++) {
        if (counts[type] && (record_is_captured(type) || type == RECORD_STAT))
            return false;
    }
    return recording->scanner->file.is_pipe_format && !recording->is_live;
}

void scan_warn_of_stream(const struct recording *recording)
{
    const struct scanner *scanner = recording->scanner;
    struct warnings *warnings = recording->catalog->warnings;
    AUTO_FREE char *name = scanner->stream
                               ? xasprintf("%s, stream %zu", recording->name, scanner->stream)
                               : xstrdup(recording->name);
    warn_of_gaps(&scanner->reader.gaps, name, warnings);
    if (scanner->decompressor.failed || decompressor_is_mid_record(&scanner->decompressor))
        warnings_add_damage(
            warnings, "damaged",
            "%s: some of its compressed data is damaged or cut off, and is left out", name);
    if (scanner->reader.sealed)
        warn_of_seals(recording, name);
    else if (stops_early(recording))
        warnings_add_damage(warnings, "unfinished",
                            "%s stops at byte %" PRIu64 ", before its first record; its recorder "
                            "failed, or the copy is short",
                            name, reader_position(&scanner->reader));
}

void scan_warn_of_recording(const struct recording *recording)
{
    const struct tally *tally = &recording->scanner->scan.tally;
    struct warnings *warnings = recording->catalog->warnings;
    const char *name = recording->name;
    uint64_t lost = recording_lost(recording), samples = tally->by_type[PERF_RECORD_SAMPLE];
    if (lost)
        warnings_add(warnings, "lost",
                     "%s: the kernel lost %" PRIu64
                     " events (%.2f%%) while recording, so counts are "
                     "too low; record with larger buffers (-m) or fewer events (-F, -c, --filter)",
                     name, lost, 100.0 * (double)lost / (double)(lost + samples));
    if (tally->by_type[PERF_RECORD_THROTTLE])
        warnings_add(warnings, "throttled",
                     "%s: the kernel throttled sampling %" PRIu64
                     " times, so the busiest moments have too few samples; record with a lower -F",
                     name, tally->by_type[PERF_RECORD_THROTTLE]);
    double kernel_time = (double)recording->info.unseen_kernel_time;
    double kernel_share = 100 * kernel_time / (kernel_time + (double)recording->info.user_time + 1);
    if (kernel_share >= NOTABLE_KERNEL_PERCENT && kernel_time >= NOTABLE_KERNEL_TIME)
        warnings_add(
            warnings, "kernel_time",
            "%s: %.0f%% of the CPU time was spent in the kernel, which its user could not sample, "
            "so shares are of the rest; record as root, or set kernel.perf_event_paranoid to 1",
            name, kernel_share);
    if (tally->cut_maps)
        warnings_add(warnings, "unreadable_maps",
                     "%s: perf ran out of time listing the mappings of %" PRIu64
                     " processes, so some of their samples have no names; record with stint, or "
                     "with a larger --proc-map-timeout",
                     name, tally->cut_maps);
    if (samples)
        recording_info_warn(&recording->info, name, warnings);
    if (recording->info.is_split && recording->scanner->file.streams.count == 1)
        warnings_add_damage(warnings, "truncated",
                            "%s is only the first file of a recording, whose samples are in the "
                            "files data.0, data.1 and so on; name the whole folder with -i",
                            name);
    if (tally->unknown)
        warnings_add(warnings, "unknown_records",
                     "%s: skipped %" PRIu64 " records of unknown types", name, tally->unknown);
    if (tally->aux_bytes || tally->by_type[RECORD_AUXTRACE_INFO])
        warnings_add(warnings, "aux",
                     "%s: skipped %" PRIu64
                     " bytes of AUX data (a hardware trace), which stint does "
                     "not decode; use perf for it",
                     name, tally->aux_bytes);
    if (tally->malformed)
        warnings_add_damage(warnings, "damaged", "%s: %" PRIu64 " malformed records are left out",
                            name, tally->malformed);
    vector_for_each (event, &recording->info.events.list) {
        if ((*event)->attr.type == PERF_TYPE_TRACEPOINT && !(*event)->format &&
            (*event)->attr.sample_type & PERF_SAMPLE_RAW)
            warnings_add(warnings, "no_format",
                         "%s lacks the format of %s, so its fields cannot be shown", name,
                         (*event)->name);
    }
}

void scan_warn_if_sampled(const struct recording *recording, const struct event_desc *event)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT && event_skips_hits(event))
        warnings_add(recording->catalog->warnings, "sampled",
                     "%s has only a sample of %s, so counts are too low and a duration may run to "
                     "the end of a later call; record without -F and -c",
                     recording->name, event->name);
}
