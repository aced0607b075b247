#include "capture/target/task_log.h"

#include "base/escape.h"
#include "base/file.h"
#include "host/threads.h"

/* An exec by a thread other than the leader looks, for this long, like the leader running on. */
#define EXEC_GRACE (5 * NS_PER_MS)
/* What a program may use between the last look at it and its end. */
#define UNSEEN_TAIL (50 * NS_PER_MS)
#define MOST_SURVIVORS_NAMED 3

struct task_news {
    uint64_t time;
    uint32_t type;
    int32_t pid, tid, parent_tid;
    struct task_name name;
    bool is_exec;
};

struct logged_task {
    uint64_t key; /* the tid */
    int32_t pid;
    struct task_name name;
    uint64_t born, exited; /* 0 if not seen */
    bool is_loading;       /* between an exec and the first mapping of the new program */
    bool runs_unseen;
    uint64_t cpu_time; /* that has been reported since */
};

static struct task_name name_of(const char *text)
{
    struct task_name name = {0};
    memcpy(name.text, text, strnlen(text, sizeof name.text - 1));
    return name;
}

static bool is_mapping(uint32_t type)
{
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
}

void task_log_add(struct task_log *log, const struct side_record *side)
{
    uint32_t type = side->record.type;
    bool is_comm = type == PERF_RECORD_COMM;
    log->has_losses |= type == PERF_RECORD_LOST;
    if (log->target->system_wide ||
        (!is_comm && type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT && !is_mapping(type)))
        return;
    log->saw_first_exec |= is_comm;
    vector_push(
        &log->news,
        (struct task_news){.time = side->time,
                           .type = type,
                           .pid = side->subject_pid,
                           .tid = side->subject_tid,
                           .parent_tid = type == PERF_RECORD_FORK ? side->parent.tid : 0,
                           .name = name_of(is_comm ? side->comm : ""),
                           .is_exec = is_comm && side->record.misc & PERF_RECORD_MISC_COMM_EXEC});
}

static struct logged_task *find(const struct task_log *log, int32_t tid)
{
    return table_find(&log->tasks, &(uint64_t){(uint32_t)tid});
}

static void report(const struct task_log *log, const struct logged_task *task, uint64_t unseen_time)
{
    if (log->on_departure)
        log->on_departure(
            log->context,
            &(struct departed_task){.pid = task->pid,
                                    .tid = (int32_t)task->key,
                                    .name = task->name,
                                    .lifetime = task->born ? task->exited - task->born : UINT64_MAX,
                                    .unseen_time = unseen_time});
}

static void warn_of_privileged_exec(const struct task_log *log, const char *program)
{
    warnings_add(
        log->warnings, "privileged",
        "the work of %s and its children is missing: it is set-uid or set-gid, has capabilities "
        "or cannot be read, and the kernel removes a task's events when it starts such a "
        "program; as root, use -a, or attach to it with -p",
        program);
}

static void apply_mapping(struct task_log *log, const struct task_news *news)
{
    struct logged_task *task = find(log, news->tid);
    if (task)
        task->is_loading = false;
}

static void apply(struct task_log *log, const struct task_news *news)
{
    const struct logged_task *parent = find(log, news->parent_tid);
    struct task_name name = parent ? parent->name : news->name;
    uint64_t key = (uint32_t)news->tid;
    struct logged_task *task = table_get(&log->tasks, &key);
    if (news->type != PERF_RECORD_EXIT) {
        *task =
            (struct logged_task){.key = key,
                                 .pid = news->pid,
                                 .name = name,
                                 .born = news->type == PERF_RECORD_FORK ? news->time : task->born,
                                 .is_loading = news->is_exec};
        return;
    }
    /* The kernel removes a privileged program's events before it maps the program. */
    if (task->is_loading && !log->has_losses)
        warn_of_privileged_exec(log, task->name.text);
    task->pid = news->pid;
    task->exited = news->time;
    report(log, task, 0);
    if (news->tid == news->pid)
        vector_push(&log->departing, news->pid);
    else
        table_remove(&log->tasks, &key);
}

/* The kernel reports the removal of a task's events as its exit. /proc shows that it runs on. */
static bool follow_departure(struct task_log *log, struct logged_task *task)
{
    struct thread_stat stat;
    if (!thread_read_stat(task->pid, true, &stat) || stat.is_exiting)
        return false;
    uint64_t used = stat.user_ns + stat.system_ns + stat.children_user_ns + stat.children_system_ns;
    uint64_t unseen_time = used - MIN(used, task->cpu_time);
    if (!task->runs_unseen) {
        AUTO_FREE char *name = thread_name(task->pid);
        if (!name)
            return false;
        task->name = name_of(name);
        warn_of_privileged_exec(log, name);
        unseen_time += UNSEEN_TAIL;
    }
    task->runs_unseen = true;
    task->cpu_time = used;
    if (unseen_time)
        report(log, task, unseen_time);
    return true;
}

static void follow_departures(struct task_log *log, uint64_t time)
{
    size_t kept = 0;
    vector_for_each (pid, &log->departing) {
        struct logged_task *task = find(log, *pid);
        if (!task || !task->exited)
            continue;
        if (task->exited + EXEC_GRACE > time || follow_departure(log, task))
            log->departing.items[kept++] = *pid;
        else
            table_remove(&log->tasks, &(uint64_t){task->key});
    }
    log->departing.count = kept;
}

static int compare_news(const void *left, const void *right)
{
    const struct task_news *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

void task_log_settle(struct task_log *log, uint64_t time)
{
    vector_sort(&log->news, compare_news);
    size_t kept = 0;
    vector_for_each (news, &log->news) {
        if (news->time >= time)
            log->news.items[kept++] = *news;
        else if (is_mapping(news->type))
            apply_mapping(log, news);
        else
            apply(log, news);
    }
    log->news.count = kept;
    follow_departures(log, time);
}

static bool is_running_process(const struct logged_task *task)
{
    return (int32_t)task->key == task->pid && (!task->exited || task->runs_unseen);
}

static int compare_births(const void *left, const void *right)
{
    const struct logged_task *a = left, *b = right;
    return COMPARE(a->born, b->born);
}

void task_log_list_descendants(const struct task_log *log, int_list *pids)
{
    AUTO_VECTOR VECTOR(struct logged_task) descendants = {0};
    vector_for_each (task, &log->tasks) {
        if (task->born && is_running_process(task))
            vector_push(&descendants, *task);
    }
    vector_sort(&descendants, compare_births);
    vector_for_each (task, &descendants)
        vector_push(pids, task->pid);
}

void warn_of_survivors(struct warnings *warnings, const struct workload *workload,
                       const char *survivors)
{
    /* Once is enough for a command that is run many times. */
    if (warnings_include(warnings, "left_running"))
        return;
    warnings_add(
        warnings, "left_running",
        "%s has exited and left %s running, whose later work is missing; keep the program in the "
        "foreground, end the script with 'wait', or attach with -p",
        workload->name, survivors);
}

static void find_survivors(const struct task_log *log)
{
    AUTO_OUTPUT struct output names = OUTPUT_MEMORY;
    size_t count = 0;
    vector_for_each (task, &log->tasks) {
        bool runs = is_running_process(task) && !thread_has_ended(task->pid, true);
        if (runs && ++count <= MOST_SURVIVORS_NAMED)
            output_printf(&names, "%s%s (pid %d)", count > 1 ? ", " : "", task->name.text,
                          task->pid);
    }
    if (count > MOST_SURVIVORS_NAMED)
        output_printf(&names, " and %zu more", count - MOST_SURVIVORS_NAMED);
    if (count)
        warn_of_survivors(log->warnings, log->workload, output_as_string(&names));
}

void task_log_finish(struct task_log *log)
{
    const struct workload *workload = log->workload;
    task_log_settle(log, UINT64_MAX);
    if (!log->target->is_workload)
        return;
    /* Events that wait for an exec are removed without a record. A signal may have come first. */
    if (!log->saw_first_exec && (workload->status <= 128 || workload->cpu_time.user > EXEC_GRACE)) {
        warn_of_privileged_exec(log, workload->name);
        report(log,
               &(struct logged_task){.key = (uint32_t)workload->pid,
                                     .pid = workload->pid,
                                     .name = name_of(path_base_name(workload->name))},
               workload->cpu_time.user + workload->cpu_time.system + UNSEEN_TAIL);
    }
    if (workload->reaped)
        find_survivors(log);
}

void task_log_deinit(struct task_log *log)
{
    vector_deinit(&log->news);
    table_deinit(&log->tasks);
    vector_deinit(&log->departing);
}
