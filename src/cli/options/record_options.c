#include "cli/options/record_options.h"

#include <unistd.h>

#include "base/parse.h"
#include "capture/events/event_open.h"

#define LARGEST_RING (UINT64_C(1) << 32)
#define HIGHEST_COMPRESSION 22

#define CAPTURE(field) offsetof(struct capture_options, field)
#define SAVE(field) offsetof(struct save_options, field)

struct error *option_parse_call_graph(void *field, const char *value)
{
    return call_graph_parse(value, field);
}

struct error *option_parse_ring_size(void *field, const char *value)
{
    uint64_t *bytes = field, pages;
    if (parse_unsigned(value, &pages) && pages <= LARGEST_RING)
        *bytes = pages * (uint64_t)getpagesize();
    else if (!parse_size(value, bytes))
        *bytes = 0;
    if (!*bytes || *bytes > LARGEST_RING)
        return error_usage("'%s' is not a number of pages or a size such as 8M, up to 4G", value);
    return NULL;
}

struct error *option_parse_positive(void *field, const char *value)
{
    if (!parse_unsigned(value, field) || !*(uint64_t *)field)
        return error_usage("'%s' is not a whole number above 0", value);
    return NULL;
}

static struct error *parse_frequency(void *field, const char *value)
{
    if (strcasecmp(value, "max") != 0)
        return option_parse_positive(field, value);
    *(uint64_t *)field = (uint64_t)perf_event_setting("max_sample_rate", 100000);
    return NULL;
}

const struct option sampling_option_rows[] = {
    {OPTION_CALLBACK, 'F', "freq", "HZ", CAPTURE(sampling.frequency),
     "Samples a second, or max. The default is 3970.", parse_frequency},
    {OPTION_CALLBACK, 'c', "count", "N", CAPTURE(sampling.period), "Take a sample every N events.",
     option_parse_positive},
    {OPTION_FLAG, 'g', NULL, NULL, CAPTURE(stacks),
     "Take whole call stacks, with or without frame pointers: --call-graph auto."},
    {OPTION_CALLBACK, 0, "call-graph", "MODE", CAPTURE(sampling.call_graph),
     "How to take call stacks: auto[,SIZE] unwinds while recording, fp[,DEPTH] follows frame "
     "pointers, "
     "dwarf[,SIZE] saves stack bytes for later, lbr asks the CPU, and no takes none.",
     option_parse_call_graph},
    {OPTION_CALLBACK, 'm', "mmap-pages", "SIZE", CAPTURE(sampling.ring_bytes),
     "Each CPU's buffer, in pages or as a size such as 8M.", option_parse_ring_size},
    {OPTION_FLAG, 0, "payload", NULL, CAPTURE(sampling.payload), PAYLOAD_HELP},
    {0},
};

static struct error *parse_level(void *field, const char *value)
{
    uint64_t level;
    /* cargo-flamegraph writes -z=3. */
    if (!parse_unsigned(value + (*value == '='), &level) || level > HIGHEST_COMPRESSION)
        return error_usage("'%s' is not a level from 0 to %d", value, HIGHEST_COMPRESSION);
    *(int *)field = (int)level;
    return NULL;
}

static struct error *parse_largest(void *field, const char *value)
{
    return parse_size(value, field) ? NULL : error_usage("'%s' is not a size such as 500M", value);
}

/* As in perf, M is megabytes and m is minutes. */
static struct error *parse_switch(void *field, const char *value)
{
    struct saver_options *options = field;
    const char *unit = value + strspn(value, "0123456789.");
    options->switches = true;
    if (!strcmp(value, "signal") ||
        (*unit && strchr("BKMG", *unit) && parse_size(value, &options->switch_bytes) &&
         options->switch_bytes) ||
        (*unit && strchr("smhd", *unit) && parse_duration(value, 0, &options->switch_ns) &&
         options->switch_ns))
        return NULL;
    return error_usage("'%s' is not signal, a size such as 100M, or a time such as 30s or 5m",
                       value);
}

const struct option save_option_rows[] = {
    {OPTION_STRING, 'o', "output", "FILE", SAVE(saver.path),
     "Where to write; - is standard output. The default is perf.data."},
    {OPTION_CALLBACK, 'z', "compression-level", "LEVEL", SAVE(saver.compression),
     "Compress with zstd, from 1 to 22.", parse_level, .implied = "1"},
    {OPTION_FLAG, 'q', "quiet", NULL, SAVE(quiet), "Do not say what was written."},
    {OPTION_FLAG, 'N', "no-buildid-cache", NULL, SAVE(no_cache),
     "Do not put the sampled binaries into the build-id cache."},
    {OPTION_FLAG, 'B', "no-buildid", NULL, SAVE(no_cache)},
    {OPTION_CALLBACK, 0, "switch-output", "WHEN", SAVE(saver),
     "Start another file at a size (100M), after a time (5m), or on SIGUSR2 (signal). Each can be "
     "read alone.",
     parse_switch, .implied = "signal"},
    {OPTION_UNSIGNED, 0, "switch-max-files", "N", SAVE(saver.most_files),
     "Keep only the last N of those files."},
    {OPTION_CALLBACK, 0, "max-size", "SIZE", SAVE(saver.largest),
     "Stop once this much has been written.", parse_largest},
    {0},
};

struct error *capture_settle(struct capture_options *options, const struct invocation *invocation)
{
    const struct configuration *configuration = invocation->configuration;
    struct call_graph_spec *graph = &options->sampling.call_graph;
    options->sampling.no_inherit = options->target.no_inherit;
    options->sampling.starts_paused = options->control.starts_paused;
    options->sampling.may_pause = options->control.starts_paused || options->control.channel ||
                                  options->control.turn_count > 1;
    if (!options->stacks || graph->mode != CALL_GRAPH_UNSET)
        return NULL;
    const char *mode = configuration_string(configuration, "call-graph.record-mode", "auto");
    mode = configuration_string(
        configuration,
        strcmp(invocation->command->name, "top") ? "record.call-graph" : "top.call-graph", mode);
    uint64_t size = configuration_unsigned(configuration, "call-graph.dump-size", 0);
    AUTO_FREE char *text =
        size && !strcmp(mode, "dwarf") ? xasprintf("%s,%" PRIu64, mode, size) : xstrdup(mode);
    return call_graph_parse(text, graph);
}
