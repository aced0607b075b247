#include "cli/options/input.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "cli/process/meter.h"
#include "pipeline/stacks/name_pattern.h"

#define LARGEST_LIST ((size_t)16 << 20)

#define INPUT(field) offsetof(struct input_options, field)
#define FILTER(field) offsetof(struct filter, field)

const struct option input_option_rows[] = {
    {OPTION_LIST, 'i', "input", "FILE", INPUT(paths),
     "The recording to read; - is standard input. The default is perf.data."},
    {OPTION_FLAG, 'f', "force", NULL, INPUT(force),
     "Use recordings and JIT maps that belong to other users."},
    {0},
};

const struct option symbol_option_rows[] = {
    {OPTION_STRING, 0, "symfs", "DIR", INPUT(images.symfs), "Look for binaries under this folder."},
    {OPTION_STRING, 'k', "vmlinux", "FILE", INPUT(images.vmlinux),
     "Take kernel symbols and lines from this file."},
    {OPTION_STRING, 0, "kallsyms", "FILE", INPUT(images.kallsyms),
     "Take kernel symbols from this copy of /proc/kallsyms."},
    {OPTION_STRING, 0, "buildid-dir", "DIR", INPUT(images.cache_folder),
     "The build-id cache. The default is ~/.debug."},
    {OPTION_STRING, 0, "archive", "FILE", INPUT(images.archive),
     "Take binaries from this archive, made by 'stint archive'."},
    {OPTION_FLAG, 0, "no-demangle", NULL, INPUT(images.no_demangle),
     "Show C++ and Rust names as the linker has them."},
    {OPTION_FLAG, 0, "no-native", NULL, INPUT(images.no_native),
     "Where a stack has Python, Java or JavaScript frames, show only those."},
    {0},
};

struct error *option_parse_least_duration(void *field, const char *value)
{
    return parse_duration(value, NS_PER_MS, field)
               ? NULL
               : error_usage("'%s' is not a time in milliseconds, or such as 50us", value);
}

const struct option narrowing_option_rows[] = {
    {OPTION_STRING, 0, "during", "NAME", INPUT(narrowing.during),
     "Only the time inside the spans of this name, such as a function's calls. BEGIN..END names "
     "two events instead."},
    {OPTION_CALLBACK, 0, "duration", "MS", INPUT(narrowing.least_duration),
     "Only the time inside calls that are at least this long.", option_parse_least_duration},
    {OPTION_FLAG, 0, "critical-path", NULL, INPUT(narrowing.critical_path),
     "Only the time that bounds the run, found by following wakers back from its end."},
    {0},
};

/* As in perf, file://PATH stands for the lines of that file. */
struct error *filter_parse_names(void *field, const char *value)
{
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, value, ",");
    /* A C++ name may itself hold commas. */
    if (words.count > 1 && strchr(value, '<'))
        string_list_add(field, value);
    vector_for_each (word, &words) {
        const char *path = after_prefix(*word, "file://");
        AUTO_FREE char *lines = NULL;
        if (path)
            TRY(file_read(path, LARGEST_LIST, &lines, NULL));
        string_list_split(field, path ? lines : *word, "\r\n");
    }
    return NULL;
}

static struct error *parse_time(void *field, const char *value)
{
    AUTO_VECTOR interval_list ranges = {0};
    *(const char **)field = value;
    return time_ranges_parse(value, (struct interval){0, NS_PER_SECOND}, &ranges);
}

const struct option filter_option_rows[] = {
    {OPTION_WORDS, 'c', "comms", "NAMES", FILTER(comms), "Only these commands.",
     filter_parse_names},
    {OPTION_WORDS, 'd', "dsos", "NAMES", FILTER(objects), "Only samples in these objects.",
     filter_parse_names},
    {OPTION_WORDS, 'S', "symbols", "NAMES", FILTER(symbols), "Only samples in these functions.",
     filter_parse_names},
    {OPTION_RANGES, 0, "pid", "PID", FILTER(pids), "Only these processes."},
    {OPTION_RANGES, 0, "tid", "TID", FILTER(tids), "Only these threads."},
    {OPTION_RANGES, 'C', "cpu", "LIST", FILTER(cpus), "Only these CPUs, as in 0,2-3."},
    {OPTION_CALLBACK, 0, "time", "RANGE", FILTER(time),
     "Only this time: START,STOP in seconds (either may be left out), or a share such as 10%/2 or "
     "0%-10%.",
     parse_time},
    {0},
};

static struct error *parse_pattern(void *field, const char *value)
{
    TRY(name_pattern_check(value));
    string_list_add(field, value);
    return NULL;
}

const struct option frame_option_rows[] = {
    {OPTION_LIST, 0, "focus", "PATTERN", FILTER(focus),
     "Only stacks with a frame whose function or object matches this regular expression.",
     parse_pattern},
    {OPTION_LIST, 0, "ignore", "PATTERN", FILTER(ignore), "Leave out stacks with such a frame.",
     parse_pattern},
    {OPTION_STRING, 0, "symbol-filter", "TEXT", FILTER(symbol_part),
     "Only functions whose names hold this text. Under --children they keep what they call."},
    {0},
};

const struct option weight_option_rows[] = {
    {OPTION_STRING, 0, "weight", "FIELD", FILTER(weight),
     "Weigh each sample by this field of its tracepoint or probe, or by a product such as n*size. "
     "Events that lack it are left out."},
    {0},
};

void inputs_hide_progress(struct inputs *inputs)
{
    meter_erase(inputs->meter);
    inputs->catalog->progress.report = NULL;
}

/* perf takes any pipe for the input. One that is closed and empty was not meant as that. */
static const char *default_path(void)
{
    struct stat status;
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    bool piped = !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode) &&
                 poll(&input, 1, 0) >= 0 && input.revents != POLLHUP;
    return piped ? "-" : "perf.data";
}

struct error *inputs_open(struct inputs *inputs, const struct input_options *options,
                          struct invocation *invocation)
{
    *inputs = (struct inputs){.force = options->force, .narrowing = options->narrowing};
    inputs->narrowing.force = options->force;
    vector_for_each (path, &options->paths)
        TRY(perf_file_expand(*path, &inputs->paths));
    if (!inputs->paths.count)
        string_list_add(&inputs->paths, default_path());
    struct image_options images = options->images;
    images.force = options->force;
    TRY(catalog_create(&images, invocation->warnings, &inputs->catalog));
    inputs->catalog->selection = &options->selection;
    inputs->meter = meter_attach(&inputs->catalog->progress);
    return NULL;
}

struct recording_set inputs_recordings(const struct inputs *inputs)
{
    return (struct recording_set){.catalog = inputs->catalog,
                                  .paths = &inputs->paths,
                                  .force = inputs->force,
                                  .narrow = narrowing_apply,
                                  .narrowing = &inputs->narrowing};
}

struct error *inputs_open_single(struct inputs *inputs, struct recording **recording)
{
    if (inputs->paths.count > 1)
        return error_usage("this reads one recording, and -i names %zu; run it for each",
                           inputs->paths.count);
    TRY(recording_open(inputs->catalog, inputs->paths.items[0], inputs->force, recording));
    return narrowing_apply(&inputs->narrowing, *recording, inputs->paths.items[0]);
}

void inputs_deinit(struct inputs *inputs)
{
    meter_erase(inputs->meter);
    if (inputs->catalog)
        catalog_destroy(TAKE(inputs->catalog));
    string_list_deinit(&inputs->paths);
    free(TAKE(inputs->meter));
}
