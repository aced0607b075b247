#include "cli/options/command.h"
#include "cli/process/pager.h"
#include "text/event_listing.h"

struct settings {
    struct event_listing_style style;
    bool json, names_only;
};

#define AT(field) offsetof(struct settings, field)

static const struct option rows[] = {
    {OPTION_FLAG, 'd', "desc", NULL, AT(style.descriptions),
     "describe model-specific events (the default)"},
    {OPTION_FLAG, 'v', "details", NULL, AT(style.details),
     "show encodings, units and the fields of tracepoints"},
    {OPTION_FLAG, 0, "long-desc", NULL, AT(style.details)},
    {OPTION_FLAG, 'j', "json", NULL, AT(json), "print JSON"},
    {OPTION_FLAG, 0, "raw-dump", NULL, AT(names_only),
     "print only names, one a line, as shell completion wants them"},
    {0},
};

static const struct {
    const char *word;
    unsigned kinds; /* 0 for one of perf's that we lack */
} kind_words[] = {
    {"hw", 1U << EVENT_HARDWARE},
    {"hardware", 1U << EVENT_HARDWARE},
    {"sw", 1U << EVENT_SOFTWARE | 1U << EVENT_TOOL},
    {"software", 1U << EVENT_SOFTWARE | 1U << EVENT_TOOL},
    {"cache", 1U << EVENT_CACHE},
    {"hwcache", 1U << EVENT_CACHE},
    {"pmu", 1U << EVENT_PMU},
    {"pfm", 1U << EVENT_MODEL},
    {"tracepoint", 1U << EVENT_TRACEPOINT},
    {"metric"},
    {"metrics"},
    {"metricgroup"},
    {"sdt"},
};

static struct error *sort_word(const char *word, unsigned *kinds, string_list *patterns)
{
    for (size_t i = 0; i < ARRAY_SIZE(kind_words); i++) {
        if (strcmp(word, kind_words[i].word) != 0)
            continue;
        if (!kind_words[i].kinds)
            return error_usage(
                "perf's 'list %s' is not in stint; the kinds are hw, sw, cache, pmu, "
                "pfm and tracepoint",
                word);
        *kinds |= kind_words[i].kinds;
        return NULL;
    }
    string_list_add(patterns, word);
    return NULL;
}

static struct error *run(void *data, struct invocation *invocation)
{
    struct settings *settings = data;
    if (settings->json && settings->names_only)
        return error_usage("choose one of --json and --raw-dump");
    CLEANUP(string_list_deinit) string_list patterns = {0};
    unsigned kinds = 0;
    for (int i = 0; i < invocation->argc; i++)
        TRY(sort_word(invocation->argv[i], &kinds, &patterns));
    /* Completion must be quick and quiet. */
    if (!kinds)
        kinds = EVENT_KINDS_ALL & ~(settings->names_only ? 1U << EVENT_MODEL : 0);
    CLEANUP(warnings_deinit) struct warnings unheard = {0};
    struct warnings *warnings = settings->names_only ? &unheard : invocation->warnings;

    CLEANUP(event_listing_deinit) event_listing listing = {0};
    event_listing_load(&listing, kinds, warnings);
    TRY(event_listing_select(&listing, &patterns));
    if (!listing.count && !warnings->list.count)
        warnings_add(warnings, "none",
                     "this machine has no events of that kind; 'stint doctor' says why");

    if (!settings->names_only && !settings->json)
        pager_start(invocation);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    settings->style.forms = !invocation->argc;
    if (settings->names_only)
        event_listing_print_names(&listing, &output);
    else if (settings->json)
        event_listing_print_json(&listing, &settings->style, warnings, &output);
    else
        event_listing_print(&listing, &settings->style, &output);
    return output_flush(&output);
}

const struct command list_command = {
    .name = "list",
    .summary = "List the events that this machine offers",
    .usage = "[OPTIONS] [hw|sw|cache|pmu|pfm|tracepoint]... [PATTERN]...",
    .description =
        "Lists the events that -e takes on this machine. A pattern is a glob, or part of a name. "
        "A hardware event is listed only if the kernel can open it.",
    .examples =
        (const struct example[]){
            {"stint list sw", "List the software events."},
            {"stint list 'sched:*'", "List the scheduler's tracepoints."},
            {"stint list -v sched:sched_switch", "Show the fields that --filter can test."},
            {0}},
    .groups = (const struct option_group[]){{"Options", rows}, {0}},
    .refused =
        (const struct refused_option[]){
            {'o', "output", "redirect standard output"},
            {0, "cputype", "give the core type as a pattern, such as cpu_core"},
            {0, "debug"},
            {0, "deprecated"},
            {0, "unit", "give the PMU as a pattern"},
            {0}},
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.style.descriptions = true},
    .run = run,
};
