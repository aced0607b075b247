#include "text/sched/sched_latency.h"

#include "base/escape.h"

const char *const latency_key_names[] = {"avg", "max", "switch", "runtime", "pid"};

struct row {
    uint64_t key;
    const struct thread *thread;
    size_t threads;
    uint64_t runtime;
    struct delays delays;
};

static uint64_t figure_of(const struct row *row, enum latency_key key)
{
    switch (key) {
    case LATENCY_AVERAGE:
        return row->delays.total / MAX(row->delays.count, 1);
    case LATENCY_LONGEST:
        return row->delays.longest.until - row->delays.longest.from;
    case LATENCY_COUNT:
        return row->delays.count;
    case LATENCY_RUNTIME:
        return row->runtime;
    default:
        return (uint32_t)row->thread->tid;
    }
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const int_list *keys = context;
    for (size_t i = 0; i < keys->count + LATENCY_KEY_COUNT; i++) {
        enum latency_key key = i < keys->count ? keys->items[i] : (int)(i - keys->count);
        if (figure_of(a, key) != figure_of(b, key))
            return COMPARE(figure_of(b, key), figure_of(a, key));
    }
    return 0;
}

static double in_ms(uint64_t time)
{
    return (double)time / NS_PER_MS;
}

static void print_rule(struct output *output, long width)
{
    output_char(output, ' ');
    output_repeat(output, '-', width);
    output_char(output, '\n');
}

static void print_moment(struct output *output, const char *label, uint64_t time)
{
    output_printf(output, " | max %s: %5" PRIu64 ".%06" PRIu64 " s", label, time / NS_PER_SECOND,
                  time % NS_PER_SECOND / 1000);
}

static void print_row(struct output *output, const struct catalog *catalog, const struct row *row)
{
    const char *comm = catalog_name(catalog, row->thread->comm);
    AUTO_FREE char *name = row->threads > 1 ? xasprintf("%s:(%zu)", comm, row->threads)
                                            : xasprintf("%s:%d", comm, row->thread->tid);
    output_string(output, "  ");
    escape_text_padded(output, name, -21);
    output_printf(output, " |%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | max:%8.3f ms",
                  in_ms(row->runtime), row->delays.count, in_ms(figure_of(row, LATENCY_AVERAGE)),
                  in_ms(figure_of(row, LATENCY_LONGEST)));
    print_moment(output, "start", row->delays.longest.from);
    print_moment(output, "end", row->delays.longest.until);
    output_char(output, '\n');
}

void sched_latency_print(struct output *output, const struct task_history *history,
                         const struct latency_style *style)
{
    const struct catalog *catalog = history->recording->catalog;
    AUTO_TABLE TABLE(struct row) groups = {0};
    struct row all = {0};
    vector_for_each (task, &history->tasks) {
        const struct thread *thread = catalog_thread(catalog, task->thread);
        if (!thread->tid || (!task->runtime && !task->delays.count && !task->runs.count))
            continue;
        struct row *row =
            table_get(&groups, &(uint64_t){style->by_thread ? groups.count : thread->comm.index});
        row->thread = row->thread ?: thread;
        row->threads++;
        row->runtime += task->runtime;
        delays_merge(&row->delays, &task->delays);
        all.runtime += task->runtime;
        all.delays.count += task->delays.count;
    }
    vector_sort_with(&groups, compare_rows, (void *)&style->keys);
    output_char(output, '\n');
    print_rule(output, 139);
    output_printf(output, "  %-21s |   %-11s | %s | %-15s | %-15s | %-25s | %-22s |\n", "Task",
                  "Runtime ms", "Switches", "Avg delay ms", "Max delay ms", "Max delay start",
                  "Max delay end");
    print_rule(output, 139);
    vector_for_each (row, &groups)
        print_row(output, catalog, row);
    print_rule(output, 113);
    output_printf(output, "  %-21s |%11.3f ms |%9" PRIu64 " |\n", "TOTAL:", in_ms(all.runtime),
                  all.delays.count);
    print_rule(output, 51);
    output_char(output, '\n');
}
