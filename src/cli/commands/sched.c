#include "base/parse.h"
#include "cli/options/input.h"
#include "cli/process/pager.h"
#include "text/sched/sched_latency.h"
#include "text/sched/sched_timehist.h"

#define MOST_DRAWN_CPUS 8192

struct settings {
    struct input_options input;
    struct filter filter;
    struct latency_style latency;
    struct timehist_style timehist;
    string_list sort;
    bool only_summary, with_summary, call_graph;
};

#define AT(field) offsetof(struct settings, field)

static const struct option latency_options[] = {
    {OPTION_WORDS, 's', "sort", "KEYS", AT(sort),
     "Order by avg (the default), max, switch, runtime or pid."},
    {OPTION_FLAG, 'p', "pids", NULL, AT(latency.by_thread),
     "A row for each thread, not for each command."},
    {OPTION_RANGES, 'C', "CPU", "LIST", AT(filter.cpus), "Only these CPUs, as in 0,2-3."},
    {OPTION_STRING, 0, "time", "RANGE", AT(filter.time), "Only this time, as in report."},
    {0},
};

static const struct option timehist_options[] = {
    {OPTION_FLAG, 's', "summary", NULL, AT(only_summary), "Show only each thread's totals."},
    {OPTION_FLAG, 'S', "with-summary", NULL, AT(with_summary), "Show the totals after the lines."},
    {OPTION_FLAG, 'w', "wakeups", NULL, AT(timehist.wakeups), "Add a line for each wake-up."},
    {OPTION_FLAG, 'M', "migrations", NULL, AT(timehist.migrations),
     "Add a line for each move to another CPU."},
    {OPTION_FLAG, 'n', "next", NULL, AT(timehist.next), "Show the task that runs next."},
    {OPTION_FLAG, 0, "state", NULL, AT(timehist.state),
     "Show the state in which a task left, and total its waits by that."},
    {OPTION_FLAG, 'V', "cpu-visual", NULL, AT(timehist.cpu_visual),
     "Mark each line's CPU in a column of its own."},
    {OPTION_FLAG, 'g', "call-graph", NULL, AT(call_graph),
     "Show where a task left, if stacks were recorded. This is the default."},
    {OPTION_UNSIGNED, 0, "max-stack", "N", AT(timehist.max_stack),
     "How many functions of a stack to show. The default is 5."},
    {OPTION_RANGES, 'p', "pid", "PID", AT(filter.pids), "Only these processes."},
    {OPTION_RANGES, 't', "tid", "TID", AT(filter.tids), "Only these threads."},
    {OPTION_RANGES, 'C', "cpu", "LIST", AT(filter.cpus), "Only these CPUs, as in 0,2-3."},
    {OPTION_STRING, 0, "time", "RANGE", AT(filter.time), "Only this time, as in report."},
    {0},
};

static struct error *parse_keys(const string_list *names, int_list *keys)
{
    vector_for_each (name, names) {
        int key = 0;
        while (key < LATENCY_KEY_COUNT && strcmp(latency_key_names[key], *name) != 0)
            key++;
        if (key == LATENCY_KEY_COUNT)
            return error_usage("'%s' is not a sort key; use avg, max, switch, runtime or pid",
                               *name);
        vector_push(keys, key);
    }
    return NULL;
}

static struct error *run_latency(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    TRY(parse_keys(&settings->sort, &settings->latency.keys));
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    TRY(inputs_open(&inputs, &settings->input, invocation));
    TRY(inputs_open_single(&inputs, &recording));
    CLEANUP(task_history_deinit) struct task_history history = {.filter = &settings->filter};
    TRY(task_history_read(&history, recording));
    inputs_hide_progress(&inputs);
    pager_start(invocation);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    sched_latency_print(&output, &history, &settings->latency);
    return output_flush(&output);
}

static struct error *run_timehist(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    TRY(inputs_open(&inputs, &settings->input, invocation));
    TRY(inputs_open_single(&inputs, &recording));
    inputs_hide_progress(&inputs);
    pager_start(invocation);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    struct timehist_printer printer = {.output = &output,
                                       .style = &settings->timehist,
                                       .catalog = inputs.catalog,
                                       .cpus = MIN(recording->info.cpus_online, MOST_DRAWN_CPUS)};
    CLEANUP(task_history_deinit) struct task_history history = {.filter = &settings->filter};
    if (!settings->only_summary) {
        history.wants_stacks = settings->call_graph;
        history.on_event = timehist_print_event;
        history.context = &printer;
        timehist_print_heading(&printer);
    }
    TRY(task_history_read(&history, recording));
    printer.cpus = MAX(printer.cpus, (unsigned)history.cpus.count);
    if (settings->only_summary || settings->with_summary)
        timehist_print_summary(&printer, &history);
    return output_flush(&output);
}

static void release(void *untyped)
{
    struct settings *settings = untyped;
    vector_deinit(&settings->latency.keys);
}

const struct command sched_command = {
    .name = "sched",
    .summary = "Study the scheduler, with the subcommands record, latency and timehist",
    .usage = "record | latency | timehist [OPTIONS]",
    .description = "Records what the scheduler does, and shows how long tasks waited for a CPU.",
    .examples =
        (const struct example[]){
            {"stint sched record -- sleep 1", "Record the whole machine for a second."}, {0}},
    .operands = OPERANDS_SUBCOMMAND,
    .run = command_ask_for_subcommand,
};

const struct command sched_latency_command = {
    .name = "sched latency",
    .summary = "Show how long each command waited for a CPU",
    .usage = "[OPTIONS]",
    .description = "Reads what 'sched record' saved. For each command it gives the time on a CPU, "
                   "and the number, the mean and the longest of its waits for one, after a wake-up "
                   "or a preemption.",
    .examples = (const struct example[]){{"stint sched latency --sort max",
                                          "The command with the longest wait comes first."},
                                         {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            {"Output", latency_options, 0},
                                            {0}},
    .refused =
        (const struct refused_option[]){{'D', "dump-raw-trace", "use 'stint script'"},
                                        {'v', "verbose"},
                                        {'H', "histogram", "use 'stint spans --runq --histogram'"},
                                        {0, "hist-mode", "use 'stint spans --runq --histogram'"},
                                        {0}},
    .settings_size = sizeof(struct settings),
    .run = run_latency,
    .release = release,
};

const struct command sched_timehist_command = {
    .name = "sched timehist",
    .summary = "List every context switch, with the wait and the run before it",
    .usage = "[OPTIONS]",
    .description =
        "Reads what 'sched record' saved. Each time that a task leaves a CPU, a line "
        "gives how long it had been away, how much of that it was runnable, and how long "
        "it then ran.",
    .examples =
        (const struct example[]){
            {"stint sched timehist -w -p 1234", "A process's switches and wake-ups."},
            {"stint sched timehist -s", "Each thread's totals, and the CPUs' idle time."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            {"Output", timehist_options, 0},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused = (const struct refused_option[]){{'D', "dump-raw-trace", "use 'stint script'"},
                                               {'v', "verbose"},
                                               {'I', "idle-hist", "-s has each CPU's idle time"},
                                               {'P', "pre-migrations", "use -M"},
                                               {0, "prio"},
                                               {0, "show-prio"},
                                               {0}},
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.timehist.max_stack = 5, .call_graph = true},
    .run = run_timehist,
};
