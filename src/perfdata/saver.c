#include "perfdata/saver.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/parallel.h"

#define FLUSH_INTERVAL (200 * NS_PER_MS)

struct error *saver_open(struct saver *saver, const struct saver_options *options)
{
    *saver = (struct saver){.options = *options, .description = OUTPUT_MEMORY};
    TRY(destination_open(&saver->destination, options->path, STDOUT_FILENO));
    if (isatty(saver->destination.output.fd))
        return error_usage(
            "a recording is binary, and %s is a terminal; redirect it, or name a file with -o",
            saver->destination.output.name);
    const char *flag = options->switches       ? "--switch-output"
                       : options->recent_bytes ? "--overwrite"
                                               : NULL;
    if (flag && saver->destination.kind == DESTINATION_STREAM)
        return error_usage("%s needs a file; name one with -o", flag);
    if (flag && saver->destination.kind == DESTINATION_FILE_IN_PLACE)
        return error_create("%s cannot rename %s, which is a mount point or in a "
                            "folder that cannot be written; choose another name with -o",
                            flag, options->path);
    if (!destination_lock_take(&saver->lock, &saver->destination))
        return error_create(
            "another stint is recording to %s; wait for it, or choose another name with -o",
            options->path);
    return NULL;
}

static struct error *start_file(struct saver *saver)
{
    struct destination *destination = &saver->destination;
    struct stat status;
    if (destination->kind == DESTINATION_NEW_FILE && !lstat(destination->path, &status) &&
        status.st_size) {
        AUTO_FREE char *old = xasprintf("%s.old", destination->path);
        if (rename(destination->path, old))
            return error_advise(
                error_system(errno, "cannot rename %s to %s", destination->path, old),
                "choose another name with -o");
    }
    TRY(destination_publish(destination));
    saver->symbols_written = 0;
    TRY(writer_init(&saver->writer, &destination->output, destination->kind == DESTINATION_STREAM,
                    output_contents(&saver->description), saver->options.compression));
    return writer_flush(&saver->writer);
}

struct error *saver_start(struct saver *saver, struct bytes description)
{
    output_bytes(&saver->description, description.data, description.size);
    recording_info_init(&saver->info, false);
    TRY(recording_info_add_records(&saver->info, description));
    TRY(kernel_symbols_init(&saver->kernel_symbols, &saver->info, saver->options.fills_cache));
    saver->recent = (struct recent_records){.size = saver->options.recent_bytes,
                                            .history = &saver->history,
                                            .events = &saver->info.events};
    saver->switch_due = monotonic_ns() + saver->options.switch_ns;
    return saver->recent.size ? NULL : start_file(saver);
}

static bool is_full(struct saver *saver)
{
    uint64_t largest = saver->options.largest;
    saver->full |= largest && saver->bytes + writer_size(&saver->writer) >= largest;
    return saver->full;
}

static void write_records(struct saver *saver, struct bytes records, bool remember)
{
    for (size_t at = 0; at < records.size;) {
        struct record record = record_at(records.data + at, false);
        at += record.size;
        if (UNLIKELY(saver->options.largest) && record.type == PERF_RECORD_SAMPLE && is_full(saver))
            continue;
        kernel_symbols_note(&saver->kernel_symbols, record);
        if (saver->recent.size) {
            recent_add(&saver->recent, record);
            continue;
        }
        writer_add(&saver->writer, record);
        if (remember && record.type != PERF_RECORD_SAMPLE)
            history_add(&saver->history, &saver->info.events, record);
    }
}

/* Those that the file lacks. They go before the end of a round, and so reach a reader in time. */
static void write_kernel_symbols(struct saver *saver, struct writer *writer, bool waits)
{
    struct bytes records = kernel_symbols_records(&saver->kernel_symbols, waits);
    while (saver->symbols_written < records.size) {
        struct record record = record_at(records.data + saver->symbols_written, false);
        writer_add(writer, record);
        saver->symbols_written += record.size;
    }
}

void saver_add(struct saver *saver, struct bytes records)
{
    write_records(saver, records, saver->options.switches);
    saver->has_new_records |= records.size > 0;
}

/* perf's name for a finished part, moved on by hundredths of a second until it is free. */
static char *part_name(const struct saver *saver)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (uint64_t hundredths = (uint64_t)now.tv_sec * 100 + (uint64_t)now.tv_nsec / 10000000;;
         hundredths++) {
        time_t seconds = (time_t)(hundredths / 100);
        struct tm local;
        char date[32];
        strftime(date, sizeof date, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
        AUTO_FREE char *name =
            xasprintf("%s.%s%02u", saver->destination.path, date, (unsigned)(hundredths % 100));
        bool in_order = !saver->finished.count ||
                        strcmp(name, *vector_last(&saver->finished)) > 0 ||
                        hundredths / 100 > (uint64_t)now.tv_sec + 60;
        if (in_order && !file_exists(name))
            return TAKE(name);
    }
}

/* Takes `name`. */
static void note_part(struct saver *saver, char *name)
{
    string_list *finished = &saver->finished;
    vector_push(finished, name);
    if (saver->options.switched)
        saver->options.switched(name);
    if (saver->options.most_files && finished->count > saver->options.most_files) {
        unlink(finished->items[0]);
        free(finished->items[0]);
        memmove(finished->items, finished->items + 1, --finished->count * sizeof *finished->items);
    }
}

static struct error *put_part_aside(struct saver *saver)
{
    AUTO_FREE char *name = part_name(saver);
    if (rename(saver->destination.path, name))
        return error_system(errno, "cannot rename %s", saver->destination.path);
    note_part(saver, TAKE(name));
    return NULL;
}

static struct error *finish_file(struct saver *saver, struct writer *writer,
                                 struct destination *destination)
{
    write_kernel_symbols(saver, writer, true);
    TRY(writer_finish(writer));
    saver->samples += writer->samples;
    saver->raw_bytes += writer->raw_bytes;
    saver->bytes += writer_size(writer);
    return destination_finish(destination);
}

/* The part takes its name only when it is whole. */
static struct error *write_recent_part(struct saver *saver)
{
    AUTO_FREE char *name = part_name(saver);
    CLEANUP(destination_deinit) struct destination destination = {0};
    CLEANUP(writer_deinit) struct writer writer = {0};
    TRY(destination_open(&destination, name, STDOUT_FILENO));
    TRY(writer_init(&writer, &destination.output, false, output_contents(&saver->description),
                    saver->options.compression));
    saver->symbols_written = 0;
    write_kernel_symbols(saver, &writer, true);
    recent_write(&saver->recent, &writer);
    TRY(finish_file(saver, &writer, &destination));
    note_part(saver, TAKE(name));
    if (saver->options.switches)
        recent_clear(&saver->recent);
    return NULL;
}

struct error *saver_finish(struct saver *saver)
{
    if (saver->recent.size && saver->options.switches)
        return write_recent_part(saver);
    if (saver->recent.size) {
        saver->samples = saver->bytes = saver->raw_bytes = 0;
        TRY(start_file(saver));
        write_kernel_symbols(saver, &saver->writer, true);
        recent_write(&saver->recent, &saver->writer);
    }
    TRY(finish_file(saver, &saver->writer, &saver->destination));
    return saver->options.switches ? put_part_aside(saver) : NULL;
}

static struct error *switch_file(struct saver *saver)
{
    saver->switch_due = monotonic_ns() + saver->options.switch_ns;
    if (saver->recent.size)
        return write_recent_part(saver);
    TRY(saver_finish(saver));
    writer_deinit(&saver->writer);
    destination_deinit(&saver->destination);
    TRY(destination_open(&saver->destination, saver->options.path, STDOUT_FILENO));
    TRY(start_file(saver));
    write_records(saver, history_recall(&saver->history, &saver->info.events), false);
    return NULL;
}

bool saver_is_switch_due(struct saver *saver, bool is_requested)
{
    const struct saver_options *options = &saver->options;
    bool is_large = options->switch_bytes && writer_size(&saver->writer) >= options->switch_bytes &&
                    saver->writer.samples;
    return !is_full(saver) && saver_makes_parts(options) &&
           (is_requested || is_large ||
            (options->switch_ns && monotonic_ns() >= saver->switch_due));
}

struct error *saver_end_round(struct saver *saver, bool switches)
{
    static const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, RECORD_HEADER_SIZE};
    if (!saver->recent.size)
        write_kernel_symbols(saver, &saver->writer, false);
    if (saver->has_new_records)
        write_records(saver, (struct bytes){(const uint8_t *)&round, sizeof round}, false);
    saver->has_new_records = false;
    if (switches)
        return switch_file(saver);
    uint64_t now = monotonic_ns();
    if (saver->recent.size || (now < saver->flush_due && !saver->destination.output.failure))
        return NULL;
    saver->flush_due = now + FLUSH_INTERVAL;
    return writer_flush(&saver->writer);
}

void saver_deinit(struct saver *saver)
{
    writer_deinit(&saver->writer);
    destination_deinit(&saver->destination);
    destination_lock_release(&saver->lock);
    output_deinit(&saver->description);
    kernel_symbols_deinit(&saver->kernel_symbols);
    recording_info_deinit(&saver->info);
    recent_deinit(&saver->recent);
    history_deinit(&saver->history);
    string_list_deinit(&saver->finished);
}
