#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "base/suggest.h"
#include "cli/options/input.h"
#include "cli/options/view_options.h"
#include "cli/process/pager.h"
#include "text/annotation.h"

#define DEFAULT_PERCENT_LIMIT 1

enum percent_type {
    LOCAL_PERIOD,
    LOCAL_HITS,
    GLOBAL_PERIOD,
    GLOBAL_HITS,
};

enum syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL,
};

struct settings {
    struct input_options input;
    struct filter filter;
    struct annotation_options annotation;
    struct annotation_style style;
    const char *symbol;
    double least_percent; /* negative until given */
    enum percent_type percent_type;
    enum syntax syntax;
    enum colour_choice colour;
    bool stdio, json, skip_missing;
};

struct job {
    const struct settings *settings;
    struct warnings *warnings;
    struct profile_loader loader;
    struct frame_table frames;
    struct output *output;
    struct json json;
    size_t shown;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_STRING, 's', "symbol", "NAME", AT(symbol), "The function to show."},
    {OPTION_FLAG, 0, "stdio", NULL, AT(stdio), "Print text, which is the default."},
    {OPTION_FLAG, 0, "stdio2", NULL, AT(stdio)},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print JSON."},
    {OPTION_DECIMAL, 0, "percent-limit", "PERCENT", AT(least_percent),
     "Leave out functions below this share. The default is 1, or 0 with a symbol."},
    {OPTION_FLAG, 0, "skip-missing", NULL, AT(skip_missing),
     "Leave out functions that cannot be disassembled."},
    {OPTION_FLAG, 'n', "show-nr-samples", NULL, AT(style.show_samples),
     "Show numbers of samples, not percentages.", .config = "annotate.show_nr_samples"},
    {OPTION_FLAG, 0, "show-total-period", NULL, AT(style.show_period),
     "Show sums of periods, not percentages.", .config = "annotate.show_total_period"},
    {OPTION_ENUM, 0, "percent-type", "TYPE", AT(percent_type),
     "Shares of the function (local) or of the event (global), by period or by samples (hits).",
     .choices =
         (const char *const[]){"local-period", "local-hits", "global-period", "global-hits", NULL}},
    {OPTION_FLAG, 'l', "print-line", NULL, AT(style.all_lines),
     "List every sampled line, not just the hottest five."},
    {OPTION_FLAG, 'P', "full-paths", NULL, AT(style.full_paths), "Show whole paths of sources."},
    {OPTION_FLAG, 0, "no-source", NULL, AT(style.no_source), "Show only instructions.",
     .config = "annotate.hide_src_code"},
    {OPTION_FLAG, 0, "asm-raw", NULL, AT(style.show_bytes), "Show each instruction's bytes."},
    {OPTION_ENUM, 'M', "disassembler-style", "STYLE", AT(syntax), "The syntax of x86 code.",
     .choices = (const char *const[]){"att", "intel", NULL},
     .config = "annotate.disassembler_style"},
    {OPTION_STRING, 0, "prefix", "DIR", AT(annotation.sources.prefix),
     "Look for source files under this folder."},
    {OPTION_UNSIGNED, 0, "prefix-strip", "N", AT(annotation.sources.strip),
     "With --prefix, first drop this many folders from the start of their paths."},
    {0},
};

static void show(struct job *job, const struct hot_spots *spots, struct frame_id function)
{
    const struct settings *settings = job->settings;
    CLEANUP(annotation_deinit) struct annotation annotation;
    annotation_build(&annotation, spots, function, &settings->annotation);
    if (settings->skip_missing &&
        !(annotation.instructions.count && annotation.instructions.items[0].bytes.size))
        return;
    vector_for_each (note, &annotation.notes.list)
        warnings_add(job->warnings, note->code, "%s", note->message);
    if (settings->json)
        annotation_json(&job->json, &annotation);
    else
        annotation_print(job->output, &annotation, &settings->style);
    job->shown++;
}

/* A name stands for its inlined copies only if no function of that name has samples. */
static void show_event(struct job *job, const struct hot_spots *spots)
{
    const struct settings *settings = job->settings;
    bool by_default = settings->least_percent < 0;
    double least =
        by_default && !settings->symbol ? DEFAULT_PERCENT_LIMIT : settings->least_percent;
    size_t before = job->shown;
    for (int inlined = 0; inlined <= !!settings->symbol && job->shown == before; inlined++) {
        vector_for_each (sampled, &spots->sampled) {
            const struct hot_function *hot = *sampled;
            const struct named_frame *frame = frame_table_get(&job->frames, hot->function);
            bool is_hot = percent_of(hot->amount.weight, spots->whole.weight) >= least ||
                          (by_default && job->shown == before);
            if (is_hot && frame->inlined == inlined &&
                (settings->symbol ? named_frame_is_called(frame, settings->symbol)
                                  : !frame->unknown))
                show(job, spots, hot->function);
        }
    }
}

static void show_events(struct job *job)
{
    CLEANUP(rows_by_event_deinit) rows_by_event rows = rows_by_event_list(&job->loader.profile);
    CLEANUP(hot_spots_deinit) struct hot_spots spots;
    hot_spots_init(&spots, job->loader.profile.catalog, &job->frames);
    for (uint32_t event = 0; event < rows.count; event++) {
        struct query query = {.filter = &job->settings->filter, .rows = &rows.items[event]};
        hot_spots_count(&spots, &job->loader.profile, event, &query);
        show_event(job, &spots);
    }
}

static struct error *check_symbol(const struct frame_table *frames, const char *symbol)
{
    vector_for_each (frame, &frames->frames) {
        if (named_frame_is_called(frame, symbol))
            return NULL;
    }
    struct suggestions suggestions = {symbol};
    vector_for_each (frame, &frames->frames)
        suggestions_offer(&suggestions, frame->name);
    return suggestions_advise(&suggestions,
                              error_create("no sample fell in a function named '%s'", symbol), "",
                              "'stint report --no-children' lists those that have samples");
}

static struct error *annotate(struct job *job, struct inputs *inputs, struct invocation *invocation)
{
    const struct settings *settings = job->settings;
    TRY(recordings_for_each(inputs_recordings(inputs), profile_loader_add, &job->loader));
    frame_table_init(&job->frames, inputs->catalog, settings->symbol ? FRAMES_INLINED : 0);
    profile_warn_of_caveats(&job->loader.profile, &job->frames);
    if (settings->symbol)
        TRY(check_symbol(&job->frames, settings->symbol));
    pager_start(invocation);
    if (settings->json) {
        job->json = json_begin_document(job->output);
        json_begin_array(&job->json, "functions");
    }
    show_events(job);
    if (!job->shown)
        warn_of_emptiness(job->warnings, "no known function has samples to show",
                          "record for longer, or widen the filters and --percent-limit");
    if (settings->json) {
        json_end_array(&job->json);
        json_end_document(&job->json, job->warnings);
    }
    return output_flush(job->output);
}

static struct error *settle(struct settings *settings, const struct invocation *invocation)
{
    if (invocation->argc + !!settings->symbol > 1)
        return error_usage("annotate takes one symbol; choose several with --symbols A,B");
    if (settings->annotation.sources.strip && !settings->annotation.sources.prefix)
        return error_usage("--prefix-strip needs --prefix");
    if (invocation->argc)
        settings->symbol = invocation->argv[0];
    if (settings->filter.symbols.count && settings->least_percent < 0)
        settings->least_percent = 0;
    enum percent_type type = settings->percent_type;
    settings->style.global_percent = type == GLOBAL_PERIOD || type == GLOBAL_HITS;
    settings->style.percent_of_samples = type == LOCAL_HITS || type == GLOBAL_HITS;
    settings->style.colour = colour_chosen(settings->colour, invocation);
    settings->annotation.intel = settings->syntax == SYNTAX_INTEL;
    settings->annotation.sources.root = settings->input.images.symfs;
    return NULL;
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    TRY(settle(settings, invocation));
    TRY(inputs_open(&inputs, &settings->input, invocation));
    struct job job = {settings, invocation->warnings, .output = &output};
    profile_loader_init(&job.loader, inputs.catalog, &settings->filter, NULL);
    job.loader.profile.without_chains = true;
    struct error *error = annotate(&job, &inputs, invocation);
    frame_table_deinit(&job.frames);
    profile_loader_deinit(&job.loader);
    return error;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show a function's source and instructions with their samples",
    .usage = "[OPTIONS] [SYMBOL]",
    .description = "Shows the hottest lines of a function, then its instructions between their "
                   "source lines. Without a symbol it shows each function that has at least 1% of "
                   "the samples, the hottest first. Kernel code needs --vmlinux.",
    .examples =
        (const struct example[]){
            {"stint annotate", "The hottest functions of perf.data."},
            {"stint annotate -n parse_request", "One function, with numbers of samples."},
            {"stint annotate --prefix ~/src --prefix-strip 1 main",
             "A program that was compiled in /build, with its sources in ~/src."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            {"Output", options, 0},
                                            {"Output", colour_option_rows, AT(colour)},
                                            {"Filters", filter_option_rows, AT(filter)},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Filters", narrowing_option_rows, AT(input)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused =
        (const struct refused_option[]){{'D', "dump-raw-trace", "use 'stint script'"},
                                        {'m', "modules", "module symbols are always loaded"},
                                        {'q', "quiet", "warnings go to standard error"},
                                        {'v', "verbose"},
                                        {0, "addr2line", "stint reads debug information itself"},
                                        {0, "code-with-type"},
                                        {0, "data-type", "use 'stint report --mem-mode'"},
                                        {0, "insn-stat"},
                                        {0, "type-stat"},
                                        {0, "skip-empty", "empty events are always left out"},
                                        {0, "demangle-kernel"},
                                        {0, "group", "each event is shown on its own"},
                                        {0, "gtk"},
                                        {0, "ignore-vmlinux"},
                                        {0, "itrace", "stint does not decode hardware traces"},
                                        {0, "objdump", "stint disassembles with Capstone"},

                                        {0, "tui", "press 'a' on a function in 'stint report'"},
                                        {0}},
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.least_percent = -1},
    .run = run,
};
