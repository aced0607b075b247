#include "cli/options/question_options.h"

#include "analysis/profile/event_choice.h"
#include "analysis/profile/sample_fields.h"
#include "base/parse.h"
#include "event/lacks.h"

#define BRANCH_KEYS "comm,dso_from,symbol_from,symbol_to,cycles"
#define MEMORY_KEYS                                                                                \
    "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,"      \
    "local_p_stage_cyc"

static struct error *parse_quantum(void *field, const char *value)
{
    uint64_t *quantum = field;
    if (!parse_duration(value, 1, quantum) || !*quantum)
        return error_usage("'%s' is not a length of time such as 10ms", value);
    return NULL;
}

static struct error *parse_parent(void *field, const char *value)
{
    *(const char **)field = value;
    return name_pattern_check(value);
}

#define AT(field) offsetof(struct question_options, field)

const struct option question_option_rows[] = {
    {OPTION_STRING, 'e', "event", "EVENT", AT(event), "Report only this event."},
    {OPTION_STRING, 'F', "fields", "FIELDS", AT(fields),
     "The columns, which also order the lines: sort keys, and overhead, overhead_children, "
     "overhead_sys, overhead_us, latency, latency_children, sample and period. +FIELD adds to the "
     "usual ones."},
    {OPTION_FLAG, 'H', "hierarchy", NULL, AT(hierarchy),
     "Break each sort key down by the next. Keys in braces share a level."},
    {OPTION_FLAG, 0, "group", NULL, AT(group),
     "Show the events of a group side by side, or all events if none were grouped."},
    {OPTION_ENUM, 0, "percentage", "BASE", AT(percentage),
     "Whether shares are of all samples, or of those that the filters keep.",
     .choices = CHOICES("absolute", "relative")},
    {OPTION_FLAG, 0, "show-cpu-utilization", NULL, AT(cpu_modes),
     "Split each share into kernel and user code."},
    {OPTION_STRING, 'p', "parent", "PATTERN", AT(parent),
     "Also group by the innermost function of the call chain that matches this.", parse_parent},
    {OPTION_FLAG, 'x', "exclude-other", NULL, AT(exclude_other),
     "Leave out the samples that have no such parent."},
    {OPTION_FLAG, 0, "latency", NULL, AT(latency),
     "Order by the share of elapsed time: a sample weighs less the more threads ran beside it."},
    {OPTION_RANGES, 0, "parallelism", "LIST", AT(parallelisms),
     "Only samples that were taken while this many threads ran, as in 1-2."},
    {OPTION_UNSIGNED, 0, "time-quantum", "TIME", AT(time_quantum),
     "The step of the sort key 'time'. The default is 100ms.", parse_quantum},
    {OPTION_FLAG, 0, "ns", NULL, AT(nanoseconds), "Print that key to the nanosecond."},
    {OPTION_SWITCH, 'b', "branch-stack", NULL, AT(branches),
     "Count the branch records of the samples, by their source and target."},
    {OPTION_FLAG, 0, "mem-mode", NULL, AT(memory),
     "Weigh memory samples by their latency, and show where the data came from."},
    {0},
};

const char *question_text_flag(const struct question_options *options)
{
    return options->fields                   ? "-F"
           : options->hierarchy              ? "--hierarchy"
           : options->group                  ? "--group"
           : options->latency                ? "--latency"
           : options->cpu_modes              ? "--show-cpu-utilization"
           : options->branches == CHOICE_YES ? "-b"
           : options->memory                 ? "--mem-mode"
           : options->exclude_other          ? "-x"
           : options->parallelisms.count     ? "--parallelism"
                                             : NULL;
}

static bool accepts(void *context, const struct profile_row *row)
{
    const struct question *question = context;
    const struct question_options *options = question->options;
    const struct profile *profile = question->profile;
    if (options->exclude_other &&
        !strcmp(catalog_name(profile->catalog,
                             profile_field(profile, &row->key, question->parent_field)),
                PARENT_UNKNOWN))
        return false;
    return !options->parallelisms.count ||
           int_list_contains(
               &options->parallelisms,
               (int)profile_field_number(profile, &row->key, question->parallelism_field));
}

static struct error *plan_filters(struct question *question, struct profile *profile)
{
    const struct question_options *options = question->options;
    question->parent_field = profile_field_index(profile, FIELD_PARENT);
    if (options->exclude_other && question->parent_field == profile->fields.count)
        return error_usage("-x leaves out what has no parent; name one with --parent");
    if (options->parallelisms.count)
        question->parallelism_field = profile_keep_field(profile, FIELD_PARALLELISM);
    if (options->exclude_other || options->parallelisms.count) {
        question->query.accepts = accepts;
        question->query.context = question;
    }
    return NULL;
}

static const char *keys_for(const struct profile *profile, const struct event_table *events,
                            bool any_stacks)
{
    if (profile->mode)
        return profile->mode == PROFILE_OF_BRANCHES ? BRANCH_KEYS : MEMORY_KEYS;
    bool only_tracepoints = profile->chosen_event || events->list.items[0]->format;
    vector_for_each (event, &events->list) {
        if (event_is_chosen(*event, profile->chosen_event))
            only_tracepoints &= (*event)->format || event_is_dummy(*event);
    }
    /* perf groups tracepoints by their text alone, which mixes the call chains of all commands. */
    return !only_tracepoints ? "comm,dso,sym" : any_stacks ? "comm,trace" : "trace";
}

static struct error *set_dimensions(const struct question_options *options, struct profile *profile)
{
    if (options->branches == CHOICE_YES && options->memory)
        return error_usage("-b does not go with --mem-mode; give one of them");
    profile->mode = options->branches == CHOICE_YES ? PROFILE_OF_BRANCHES
                    : options->memory               ? PROFILE_OF_MEMORY
                                                    : PROFILE_OF_SAMPLES;
    profile->chosen_event = options->event;
    profile->only_chosen_event = options->event != NULL;
    profile->parent_pattern = options->parent;
    profile->time_quantum = options->time_quantum ?: profile->time_quantum;
    profile->times_in_nanoseconds = options->nanoseconds;
    return NULL;
}

struct error *question_plan(struct question *question, const struct report_options *report,
                            const char *usual_keys, struct profile *profile,
                            const struct event_table *events)
{
    const struct question_options *options = question->options;
    question->profile = profile;
    TRY(set_dimensions(options, profile));
    bool any_stacks = false;
    vector_for_each (event, &events->list)
        any_stacks |= event_has_stacks(*event) && event_is_chosen(*event, options->event);
    question->query.max_stack = report->max_stack;
    question->query.relative = options->percentage == PERCENTAGE_RELATIVE;
    question->query.children = any_stacks && choice_or(report->children, !profile->mode);
    TRY(events_require_keys(events, "the input", report->sort));
    TRY(events_require_keys(events, "the input", options->fields));
    AUTO_FREE char *usable_keys =
        events_usable_keys(events, usual_keys ?: keys_for(profile, events, any_stacks));
    const struct sheet_request request = {
        .sort = report->sort,
        .fields = options->fields,
        .usual_keys = usable_keys,
        .last_key = options->parent ? "parent" : NULL,
        .latency = options->latency,
        .cpu_modes = options->cpu_modes,
        .samples = report->style.show_samples,
        .period = report->style.show_period,
        .hierarchy = options->hierarchy,
    };
    TRY(sheet_plan_parse(&question->plan, &request, &question->query, profile, events));
    question->plan.least_percent = report->style.least_percent;
    return plan_filters(question, profile);
}

struct error *question_next_events(const struct question *question, int_list *events,
                                   int_list *together)
{
    const struct profile *profile = question->profile;
    bool has_groups = false;
    for (size_t i = 0; question->options->group && i < profile->events.count; i++)
        has_groups |= profile->events.items[i].group != 0;
    uint32_t group = profile->events.items[events->items[0]].group;
    bool joins = question->options->group && (group || !has_groups);
    size_t kept = 0;
    together->count = 0;
    vector_for_each (event, events) {
        if (!together->count || (joins && profile->events.items[*event].group == group))
            vector_push(together, *event);
        else
            events->items[kept++] = *event;
    }
    events->count = kept;
    if (together->count > MOST_SHEET_EVENTS)
        return error_create(
            "%zu events are too many to show side by side, the limit being %d; leave "
            "out --group",
            together->count, MOST_SHEET_EVENTS);
    return NULL;
}
