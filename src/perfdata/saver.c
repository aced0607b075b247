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
    if (options->switches && saver->destination.kind == DESTINATION_STREAM)
        return error_usage("--switch-output needs a file; name one with -o");
    if (options->switches && saver->destination.kind == DESTINATION_FILE_IN_PLACE)
        return error_create("--switch-output cannot rename %s, which is a mount point or in a "
                            "folder that cannot be written; choose another name with -o",
                            options->path);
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
    TRY(writer_init(&saver->writer, &destination->output, destination->kind == DESTINATION_STREAM,
                    output_contents(&saver->description), saver->options.compression));
    saver->switch_due = monotonic_ns() + saver->options.switch_ns;
    return writer_flush(&saver->writer);
}

struct error *saver_start(struct saver *saver, struct bytes description)
{
    output_bytes(&saver->description, description.data, description.size);
    return start_file(saver);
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
        writer_add(&saver->writer, record);
        if (remember && record.type != PERF_RECORD_SAMPLE)
            history_add(&saver->history, &saver->writer.sections.info.events, record);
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

static struct error *put_part_aside(struct saver *saver)
{
    string_list *finished = &saver->finished;
    vector_push(finished, part_name(saver));
    if (rename(saver->destination.path, *vector_last(finished)))
        return error_system(errno, "cannot rename %s", saver->destination.path);
    if (saver->options.switched)
        saver->options.switched(*vector_last(finished));
    if (saver->options.most_files && finished->count > saver->options.most_files) {
        unlink(finished->items[0]);
        free(finished->items[0]);
        memmove(finished->items, finished->items + 1, --finished->count * sizeof *finished->items);
    }
    return NULL;
}

struct error *saver_finish(struct saver *saver)
{
    TRY(writer_finish(&saver->writer));
    saver->samples += saver->writer.samples;
    saver->raw_bytes += saver->writer.raw_bytes;
    saver->bytes += writer_size(&saver->writer);
    TRY(destination_finish(&saver->destination));
    return saver->options.switches ? put_part_aside(saver) : NULL;
}

static struct error *switch_file(struct saver *saver)
{
    TRY(saver_finish(saver));
    writer_deinit(&saver->writer);
    destination_deinit(&saver->destination);
    TRY(destination_open(&saver->destination, saver->options.path, STDOUT_FILENO));
    TRY(start_file(saver));
    write_records(saver, history_recall(&saver->history, &saver->writer.sections.info.events),
                  false);
    return NULL;
}

bool saver_is_switch_due(struct saver *saver, bool is_requested)
{
    const struct saver_options *options = &saver->options;
    bool is_large = options->switch_bytes && writer_size(&saver->writer) >= options->switch_bytes &&
                    saver->writer.samples;
    return !is_full(saver) && options->switches &&
           (is_requested || is_large ||
            (options->switch_ns && monotonic_ns() >= saver->switch_due));
}

struct error *saver_end_round(struct saver *saver, bool switches)
{
    static const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, RECORD_HEADER_SIZE};
    if (saver->has_new_records)
        writer_add(&saver->writer, record_at((const uint8_t *)&round, false));
    saver->has_new_records = false;
    if (switches)
        return switch_file(saver);
    uint64_t now = monotonic_ns();
    if (now < saver->flush_due && !saver->destination.output.failure)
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
    history_deinit(&saver->history);
    string_list_deinit(&saver->finished);
}
