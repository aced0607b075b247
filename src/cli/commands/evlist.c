#include "base/escape.h"
#include "cli/options/input.h"
#include "text/description.h"
#include "tracepoint/format.h"

struct settings {
    struct input_options input;
    bool verbose, frequency, groups, trace_fields;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_FLAG, 'v', "verbose", NULL, AT(verbose), "Show all of each event's attributes."},
    {OPTION_FLAG, 'F', "freq", NULL, AT(frequency), "Show each event's frequency or period."},
    {OPTION_FLAG, 'g', "group", NULL, AT(groups), "Show groups in braces."},
    {OPTION_FLAG, 0, "trace-fields", NULL, AT(trace_fields), "Show the fields of tracepoints."},
    {0},
};

static void print_details(struct output *output, const struct settings *settings,
                          const struct event_desc *event)
{
    if (settings->verbose) {
        output_string(output, ": ");
        attr_print(output, &event->attr, ": ");
    } else if (settings->frequency) {
        output_printf(output, ": sample_%s=%llu", event->attr.freq ? "freq" : "period",
                      event->attr.sample_period);
    }
    if (!settings->trace_fields)
        return;
    output_string(output, event->format ? ": trace_fields: " : ": (not a tracepoint)");
    const char *separator = "";
    for (size_t i = 0; event->format && i < event->format->field_count; i++) {
        if (event->format->fields[i].common)
            continue;
        output_string(output, separator);
        escape_text(output, event->format->fields[i].name);
        separator = ",";
    }
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct settings *settings = untyped;
    if (settings->groups && (settings->verbose || settings->frequency || settings->trace_fields))
        return error_usage("--group shows names only; leave out the other options");
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    TRY(inputs_open(&inputs, &settings->input, invocation));
    TRY(inputs_open_single(&inputs, &recording));
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    const struct event_table *events = &recording->info.events;
    for (size_t i = 0; i < events->list.count; i++) {
        const struct event_desc *event = events->list.items[i];
        bool is_member = settings->groups && event->leader != i;
        bool group_goes_on = settings->groups && i + 1 < events->list.count &&
                             events->list.items[i + 1]->leader == event->leader;
        output_string(&output, group_goes_on && !is_member ? "{" : "");
        escape_text(&output, event->name);
        print_details(&output, settings, event);
        output_string(&output, group_goes_on ? "," : is_member ? "}\n" : "\n");
    }
    return output_flush(&output);
}

const struct command evlist_command = {
    .name = "evlist",
    .summary = "List a recording's events",
    .usage = "[OPTIONS]",
    .description = "Lists the events of a recording, one a line.",
    .examples =
        (const struct example[]){
            {"stint evlist -v", "Show how each event of perf.data was sampled."}, {0}},
    .groups = (const struct option_group[]){{"Options", input_option_rows, AT(input)},
                                            {"Options", options, 0},
                                            {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
