#include "text/description.h"

#include <time.h>

#include "analysis/profile/query.h"
#include "base/escape.h"
#include "event/lacks.h"

struct header_line {
    const char *label, *key;
    const char *text;
    uint64_t number;
    const char *unit;
};

#define HEADER_LINES(info)                                                                         \
    {                                                                                              \
        {"hostname", "hostname", (info)->hostname},                                                \
            {"os release", "os_release", (info)->os_release},                                      \
            {"perf version", "tool_version", (info)->tool_version},                                \
            {"arch", "arch", (info)->arch_name},                                                   \
            {"nrcpus online", "cpus_online", NULL, (info)->cpus_online, ""},                       \
            {"nrcpus avail", "cpus_available", NULL, (info)->cpus_available, ""},                  \
            {"cpudesc", "cpu", (info)->cpu_description}, {"cpuid", "cpu_id", (info)->cpu_id},      \
            {"total memory", "memory_kb", NULL, (info)->memory_kb, " kB"},                         \
    }

/* The times of the first and the last sample; both 0 if they are not known yet. */
static struct interval sample_times(const struct recording *recording)
{
    if (recording->finished)
        return (struct interval){recording->tally->first_time, recording->tally->last_time};
    return (struct interval){recording->info.first_time, recording->info.last_time};
}

static void print_file_lines(struct output *output, const struct perf_file *file)
{
    struct tm local;
    char date[64];
    time_t modified = (time_t)file->modified;
    if (modified && localtime_r(&modified, &local) &&
        strftime(date, sizeof date, "%a %b %e %T %Y", &local))
        output_printf(output, "# captured on    : %s\n", date);
    struct file_section data = file->header.data;
    if (!file->is_pipe_format)
        output_printf(output,
                      "# header version : 1\n# data offset    : %" PRIu64
                      "\n# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
                      data.offset, data.size, data.offset + data.size);
}

static void print_event_line(struct output *output, const struct event_desc *event)
{
    output_string(output, "# event : name = ");
    escape_text(output, event->name);
    output_string(output, ", ");
    vector_for_each (id, &event->ids)
        output_printf(output, "%s %" PRIu64, id == event->ids.items ? ", id = {" : ",", *id);
    output_string(output, event->ids.count ? " }, " : "");
    attr_print(output, &event->attr, " = ");
    output_char(output, '\n');
}

static void print_time(struct output *output, const char *which, uint64_t time)
{
    output_printf(output, "# time of %s sample : %" PRIu64 ".%06" PRIu64 "\n", which,
                  time / NS_PER_SECOND, time % NS_PER_SECOND / 1000);
}

void header_print(struct output *output, const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    const struct header_line lines[] = HEADER_LINES(info);
    output_string(output, "# ========\n");
    print_file_lines(output, recording_file(recording));
    for (const struct header_line *line = lines; line < lines + ARRAY_SIZE(lines); line++) {
        if (!line->text && !line->number)
            continue;
        output_printf(output, "# %s : ", line->label);
        if (line->text)
            escape_text(output, line->text);
        else
            output_printf(output, "%" PRIu64 "%s", line->number, line->unit);
        output_char(output, '\n');
    }
    if (info->command_line.count) {
        AUTO_FREE char *words = string_list_join(&info->command_line, " ");
        output_string(output, "# cmdline : ");
        escape_text(output, words);
        output_string(output, " \n");
    }
    vector_for_each (event, &info->events.list)
        print_event_line(output, *event);
    struct interval times = sample_times(recording);
    if (times.until) {
        print_time(output, "first", times.from);
        print_time(output, "last", times.until);
        output_printf(output, "# sample duration : %10.3f ms\n",
                      (double)(times.until - times.from) / 1e6);
    }
    output_string(output, "# ========\n#\n");
}

void header_json(struct json *json, const char *key, const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    const struct header_line lines[] = HEADER_LINES(info);
    json_begin_object(json, key);
    json_string(json, "file", recording->name);
    for (const struct header_line *line = lines; line < lines + ARRAY_SIZE(lines); line++) {
        if (line->text)
            json_string(json, line->key, line->text);
        else if (line->number)
            json_unsigned(json, line->key, line->number);
    }
    json_begin_array(json, "command_line");
    vector_for_each (word, &info->command_line)
        json_string(json, NULL, *word);
    json_end_array(json);
    if (info->command_end.fate == COMMAND_EXITED)
        json_unsigned(json, "exit_status", info->command_end.number);
    if (info->command_end.fate == COMMAND_KILLED)
        json_unsigned(json, "exit_signal", info->command_end.number);
    json_begin_array(json, "events");
    vector_for_each (event, &info->events.list)
        json_string(json, NULL, (*event)->name);
    json_end_array(json);
    struct interval times = sample_times(recording);
    if (times.until) {
        json_unsigned(json, "first_sample_ns", times.from);
        json_unsigned(json, "last_sample_ns", times.until);
    }
    json_end_object(json);
}

static uint64_t count_records(const struct tally *tally)
{
    uint64_t total = tally->unknown;
    for (size_t type = 0; type < ARRAY_SIZE(tally->by_type); type++)
        total += tally->by_type[type];
    return total;
}

static void print_count(struct output *output, const char *name, uint64_t count, uint64_t total)
{
    output_printf(output, "%16s events: %10" PRIu64 "  (%4.1f%%)\n", name, count,
                  percent_of(count, total));
}

void record_counts_print(struct output *output, const struct recording *recording,
                         const uint64_t *samples)
{
    const struct tally *tally = recording->tally;
    uint64_t total = count_records(tally), all_samples = 0;
    output_printf(output, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", total);
    for (uint32_t type = 0; type < ARRAY_SIZE(tally->by_type); type++) {
        if (tally->by_type[type])
            print_count(output, record_type_name(type), tally->by_type[type], total);
    }
    if (tally->unknown)
        print_count(output, "UNKNOWN", tally->unknown, total);
    vector_for_each (event, &recording->info.events.list)
        all_samples += samples[(*event)->index];
    vector_for_each (event, &recording->info.events.list) {
        if (!samples[(*event)->index])
            continue;
        escape_text(output, (*event)->name);
        output_string(output, " stats:\n");
        print_count(output, "SAMPLE", samples[(*event)->index], all_samples);
    }
}

void record_counts_json(struct json *json, const struct recording *recording,
                        const uint64_t *samples)
{
    const struct tally *tally = recording->tally;
    json_begin_object(json, "records");
    json_unsigned(json, "TOTAL", count_records(tally));
    for (uint32_t type = 0; type < ARRAY_SIZE(tally->by_type); type++) {
        if (tally->by_type[type])
            json_unsigned(json, record_type_name(type), tally->by_type[type]);
    }
    json_unsigned(json, "UNKNOWN", tally->unknown);
    json_end_object(json);
    json_begin_array(json, "events");
    vector_for_each (event, &recording->info.events.list) {
        json_begin_object(json, NULL);
        json_string(json, "name", (*event)->name);
        json_unsigned(json, "samples", samples[(*event)->index]);
        json_end_object(json);
    }
    json_end_array(json);
    if (losses_are_known(events_lack(&recording->info.events), recording_lost(recording)))
        json_unsigned(json, "lost", recording_lost(recording));
}
