#include "capture/sample/unsampled.h"

#include "host/threads.h"
#include "perfdata/encode.h"

#define NOTABLE_SHARE 0.05
/* Less than both of these is the rounding of any short run. */
#define LEAST_TIME (10 * NS_PER_MS)
#define LEAST_SAMPLES 4
/* A task leaves part of a period unsampled on each CPU that it ran on. */
#define PERIODS_LEFT_OVER 2
/* What the kernel spends on a task after its events have gone. */
#define THREAD_TEARDOWN (NS_PER_MS / 20)
#define PROCESS_TEARDOWN NS_PER_MS
/* The kernel's timers fire no more often. */
#define SHORTEST_INTERVAL 10000
#define MOST_COMMANDS 4096

struct unsampled_command {
    struct task_name key;
    int32_t pid, tid; /* of the latest */
    double weight;
    uint64_t made;
    bool needs_name;
};

static bool is_cycles(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES &&
           attr->freq;
}

void unsampled_init(struct unsampled *unsampled, const struct event_table *events)
{
    *unsampled = (struct unsampled){0};
    vector_for_each (event, &events->list) {
        const struct perf_event_attr *attr = &(*event)->attr;
        bool sees_some_cpus = (*event)->on_one_core_type && !(*event)->whole_name;
        if (unsampled->event || sees_some_cpus || !(event_is_timer(*event) || is_cycles(attr)) ||
            !attr->sample_period || attr->exclude_user ||
            attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_BRANCH_STACK))
            continue;
        unsampled->event = *event;
        unsampled->interval =
            MAX(attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period,
                SHORTEST_INTERVAL);
    }
}

void unsampled_note_departure(void *context, const struct departed_task *task)
{
    struct unsampled *unsampled = context;
    if (!unsampled->event || unsampled->is_paused ||
        (unsampled->only_privileged && !task->unseen_time))
        return;
    struct unsampled_command *command = table_find(&unsampled->commands, &task->name);
    if (!command && unsampled->commands.count == MOST_COMMANDS)
        command = vector_last(&unsampled->commands);
    command = command ?: table_get(&unsampled->commands, &task->name);
    uint64_t weight = task->unseen_time
                          ?: MIN(task->lifetime, PERIODS_LEFT_OVER * unsampled->interval) +
                                 (task->tid == task->pid ? PROCESS_TEARDOWN : THREAD_TEARDOWN);
    command->pid = task->pid;
    command->tid = task->tid;
    command->needs_name = task->unseen_time > 0;
    command->weight += (double)weight;
    unsampled->most += (double)weight;
}

static void add_name(const struct unsampled *unsampled, const struct unsampled_command *command,
                     struct output *records)
{
    size_t start = record_begin(records, PERF_RECORD_COMM, 0);
    output_u32(records, (uint32_t)command->pid);
    output_u32(records, (uint32_t)command->tid);
    encode_name(records, command->key.text);
    encode_timed_trailer(records, &unsampled->event->attr, unsampled->event->ids.items[0],
                         unsampled->now);
    record_end(records, start);
}

static void add_exit(const struct unsampled *unsampled, const struct unsampled_command *command,
                     struct output *records)
{
    size_t start = record_begin(records, PERF_RECORD_EXIT, 0);
    const int32_t task_and_parent[] = {command->pid, command->pid, command->tid, command->tid};
    output_bytes(records, task_and_parent, sizeof task_and_parent);
    output_u64(records, unsampled->now);
    encode_timed_trailer(records, &unsampled->event->attr, unsampled->event->ids.items[0],
                         unsampled->now);
    record_end(records, start);
}

static void add_samples(const struct unsampled *unsampled, const struct unsampled_command *command,
                        uint64_t count, uint64_t period, struct output *records)
{
    const uint64_t chain[] = {PERF_CONTEXT_USER, named_frame_address(FRAME_UNSAMPLED)};
    const struct made_up_sample sample = {.misc = PERF_RECORD_MISC_USER,
                                          .id = unsampled->event->ids.items[0],
                                          .ip = chain[1],
                                          .pid = command->pid,
                                          .tid = command->tid,
                                          .time = unsampled->now,
                                          .period = period,
                                          .chain = {(const uint8_t *)chain, ARRAY_SIZE(chain)}};
    /* Name a forgotten task again and end it again, unless another now has its id. */
    bool revives = unsampled->is_read_live && thread_has_ended(command->tid, false);
    if (command->needs_name || revives)
        add_name(unsampled, command, records);
    while (count--)
        encode_sample(records, &unsampled->event->attr, &sample);
    if (revives)
        add_exit(unsampled, command, records);
}

void unsampled_make_up(struct unsampled *unsampled, uint64_t cpu_time, uint64_t lost, uint64_t now,
                       struct output *records)
{
    /* A counter's period starts small and grows to suit the frequency, so the large ones weigh
     * most. */
    double interval = (double)unsampled->interval;
    double period = unsampled->periods ? unsampled->squared_periods / unsampled->periods : interval;
    double sampled = (unsampled->periods / period + (double)lost) * interval;
    double missing = MIN((double)cpu_time - sampled, unsampled->most);
    if (missing < MAX(NOTABLE_SHARE * (double)cpu_time, MAX(LEAST_TIME, LEAST_SAMPLES * interval)))
        return;
    unsampled->now = now;
    encode_own_frame(records, FRAME_UNSAMPLED);
    /* A fraction of a sample passes to the next command. */
    double owed = 0;
    uint64_t left = (uint64_t)MAX(missing / interval - (double)unsampled->made, 0);
    vector_for_each (command, &unsampled->commands) {
        owed = MAX(owed + missing / interval * command->weight / unsampled->most -
                       (double)command->made,
                   0);
        uint64_t count = MIN((uint64_t)owed, left);
        if (count)
            add_samples(unsampled, command, count, (uint64_t)(period + 0.5), records);
        owed -= (double)count;
        left -= count;
        command->made += count;
        unsampled->made += count;
    }
}

void unsampled_deinit(struct unsampled *unsampled)
{
    table_deinit(&unsampled->commands);
}
