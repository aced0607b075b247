#include "text/sched/sched_timehist.h"

#include <stdio.h>

#include "base/escape.h"
#include "pipeline/stacks/frames.h"

#define NAME_WIDTH 30

static void print_ms(struct output *output, uint64_t time, int width)
{
    output_fixed(output, time, NS_PER_MS, MAX(width - 4, 0), 3);
}

static void print_task(const struct timehist_printer *printer, struct thread_id id,
                       const char *idle_name, int width)
{
    const struct thread *thread = catalog_thread(printer->catalog, id);
    const char *comm = catalog_name(printer->catalog, thread->comm);
    char name[128];
    if (!thread->tid && idle_name)
        snprintf(name, sizeof name, "%s", idle_name);
    else if (thread->pid == thread->tid || thread->pid <= 0 || !idle_name)
        snprintf(name, sizeof name, "%.90s[%d]", comm, thread->tid);
    else
        snprintf(name, sizeof name, "%.90s[%d/%d]", comm, thread->tid, thread->pid);
    escape_text_padded(printer->output, name, width);
}

static long visual_width(const struct timehist_printer *printer)
{
    return printer->style->cpu_visual ? (long)printer->cpus + 3 : 0;
}

void timehist_print_heading(const struct timehist_printer *printer)
{
    struct output *output = printer->output;
    bool state = printer->style->state;
    output_printf(output, "%15s %6s ", "time", "cpu");
    if (printer->style->cpu_visual) {
        output_char(output, ' ');
        for (unsigned cpu = 0; cpu <= printer->cpus; cpu++)
            output_hex(output, cpu % 16, 0);
        output_char(output, ' ');
    }
    output_printf(output, " %-*s  %9s  %9s  %9s%s\n", NAME_WIDTH, "task name", "wait time",
                  "sch delay", "run time", state ? "  state" : "");
    output_repeat(output, ' ', 24 + visual_width(printer));
    output_printf(output, "%-*s  %9s  %9s  %9s\n", NAME_WIDTH, "[tid/pid]", "(msec)", "(msec)",
                  "(msec)");
    const long widths[] = {15, 6, visual_width(printer) - 2, NAME_WIDTH, 9, 9, 9, state ? 5 : 0};
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
        output_repeat(output, ' ', widths[i] > 0 ? (long)MIN(i, 2) : 0);
        output_repeat(output, '-', widths[i]);
    }
    output_char(output, '\n');
}

static void print_start(const struct timehist_printer *printer, const struct history_event *event,
                        char letter)
{
    struct output *output = printer->output;
    output_fixed(output, event->time, NS_PER_SECOND, 8, 6);
    output_string(output, " [");
    output_zero_padded(output, event->site.cpu == NO_CPU ? 0 : event->site.cpu, 4);
    output_string(output, "] ");
    for (long i = 0; i < visual_width(printer); i++)
        output_char(output, (char)(i - 1 == (long)event->site.cpu ? letter : ' '));
    output_char(output, ' ');
}

/* Every stack of a switch starts with these. */
static bool is_scheduler(const char *function)
{
    return !strcmp(function, "schedule") || !strcmp(function, "__schedule") ||
           !strcmp(function, "preempt_schedule") || !strcmp(function, "perf_trace_sched_switch");
}

static void print_callers(const struct timehist_printer *printer, struct stack stack)
{
    uint64_t shown = 0;
    for (size_t i = 0; stack.has_chain && i < stack.depth && shown < printer->style->max_stack;
         i++) {
        const struct location *location = catalog_location(printer->catalog, stack.frames[i]);
        const char *function = location_function(location).function ?: "[unknown]";
        if (is_scheduler(function))
            continue;
        output_string(printer->output, shown++ ? " <- " : "   ");
        escape_text(printer->output, function);
    }
}

static void print_switch(const struct timehist_printer *printer, const struct history_event *event)
{
    struct output *output = printer->output;
    bool is_idle = !catalog_thread(printer->catalog, event->site.thread)->tid;
    print_start(printer, event, is_idle ? 'i' : 's');
    print_task(printer, event->site.thread, "<idle>", -NAME_WIDTH);
    const uint64_t times[] = {event->wait, event->delay, event->run};
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        output_string(output, "  ");
        print_ms(output, times[i], 9);
    }
    output_char(output, ' ');
    if (printer->style->state)
        output_printf(output, " %5c ", event->state);
    if (printer->style->next) {
        output_string(output, " next: ");
        print_task(printer, event->other, NULL, -24);
    }
    if (event->site.has_stack && !is_idle)
        print_callers(printer, catalog_stack(printer->catalog, event->site.stack));
    output_char(output, '\n');
}

void timehist_print_event(void *context, const struct history_event *event)
{
    const struct timehist_printer *printer = context;
    bool moves = event->kind == HISTORY_MIGRATION;
    if (event->kind == HISTORY_SWITCH) {
        print_switch(printer, event);
        return;
    }
    if (!(moves ? printer->style->migrations : printer->style->wakeups))
        return;
    print_start(printer, event, moves ? 'm' : ' ');
    print_task(printer, event->site.thread, "swapper", -NAME_WIDTH);
    output_printf(printer->output, "%35s%s: ", "", moves ? "migrated" : "awakened");
    print_task(printer, event->other, "swapper", 0);
    if (moves)
        output_printf(printer->output, " cpu %u => %u", event->from_cpu, event->to_cpu);
    output_char(printer->output, '\n');
}

static void print_totals(const struct timehist_printer *printer, const struct task_totals *task)
{
    struct output *output = printer->output;
    const struct statistics *runs = &task->runs;
    print_task(printer, task->thread, "<idle>", NAME_WIDTH);
    output_printf(output, " %7d %10" PRIu64 " ", task->parent, runs->count);
    print_ms(output, runs->total, 12);
    const uint64_t waits[] = {task->sleep, task->iowait, task->preempted, task->delays.total};
    const uint64_t spread[] = {runs->min, runs->total / runs->count, runs->max};
    bool state = printer->style->state;
    for (size_t i = 0; i < (state ? ARRAY_SIZE(waits) : ARRAY_SIZE(spread)); i++) {
        output_char(output, ' ');
        print_ms(output, state ? waits[i] : spread[i], i ? 11 : 10);
    }
    if (!state)
        output_printf(output, " %7.2f %7" PRIu64, statistics_relative_error(runs),
                      task->migrations);
    output_char(output, '\n');
}

static void print_summary_heading(struct output *output, bool state)
{
    output_printf(output, "\n%s summary\n%*s  parent   sched-in     run-time ",
                  state ? "Wait-time" : "Runtime", NAME_WIDTH, "comm");
    if (state)
        output_printf(output, "%10s %11s %11s %11s\n", "sleep", "iowait", "preempt", "delay");
    else
        output_printf(output, "%10s %11s %11s  stddev  migrations\n", "min-run", "avg-run",
                      "max-run");
    output_printf(output, "%49s %12s %10s %11s %11s %*s\n", "(count)", "(msec)", "(msec)", "(msec)",
                  "(msec)", state ? 11 : 7, state ? "(msec)" : "%");
    output_repeat(output, '-', 117);
    output_char(output, '\n');
}

static int compare_tasks(const void *left, const void *right, void *catalog)
{
    const struct task_totals *a = *(const struct task_totals *const *)left,
                             *b = *(const struct task_totals *const *)right;
    return COMPARE(a->has_ended, b->has_ended)
               ?: COMPARE(catalog_thread(catalog, a->thread)->tid,
                          catalog_thread(catalog, b->thread)->tid)
               ?: COMPARE(a, b);
}

static void print_idle(struct output *output, const struct task_history *history)
{
    output_string(output, "\nIdle stats:\n");
    vector_for_each (cpu, &history->cpus) {
        if (!cpu->has_switched)
            continue;
        output_printf(output, "    CPU %2td idle for ", cpu - history->cpus.items);
        print_ms(output, cpu->idle, 10);
        output_string(output, "  msec  (");
        output_percent(output, cpu->idle, history->duration, 7);
        output_string(output, ")\n");
    }
}

void timehist_print_summary(const struct timehist_printer *printer,
                            const struct task_history *history)
{
    struct output *output = printer->output;
    AUTO_VECTOR VECTOR(const struct task_totals *) tasks = {0};
    vector_for_each (task, &history->tasks) {
        if (task->runs.count)
            vector_push(&tasks, task);
    }
    vector_sort_with(&tasks, compare_tasks, (void *)printer->catalog);
    print_summary_heading(output, printer->style->state);
    uint64_t switches = 0, run = 0;
    for (size_t i = 0; i < tasks.count; i++) {
        if (tasks.items[i]->has_ended && (!i || !tasks.items[i - 1]->has_ended))
            output_string(output, "\nTerminated tasks:\n");
        print_totals(printer, tasks.items[i]);
        switches += tasks.items[i]->runs.count;
        run += tasks.items[i]->runs.total;
    }
    /* The idle task is seen only where whole CPUs were traced. */
    if (!history->by_records && !history->filter->pids.count && !history->filter->tids.count)
        print_idle(output, history);
    output_printf(output, "\n%32s: %zu\n%32s: %" PRIu64 "\n%32s: ", "Total number of unique tasks",
                  tasks.count, "Total number of context switches", switches,
                  "Total run time (msec)");
    print_ms(output, run, 0);
    output_printf(output, "\n%32s: ", "Total scheduling time (msec)");
    print_ms(output, history->duration, 0);
    output_printf(output, "  (x %u)\n", printer->cpus);
}
