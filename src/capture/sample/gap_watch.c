#include "capture/sample/gap_watch.h"

#include "base/parallel.h"
#include "capture/target/cpu_account.h"
#include "perfdata/encode.h"
#include "perfdata/info.h"

/* /proc counts in hundredths of a second. */
#define MAKE_UP_INTERVAL (500 * NS_PER_MS)
/* Between two readings of the account lies this many times what one costs. */
#define READING_PAUSE 200
#define LEISURELY_READING_PAUSE 1000

/* The warnings that say what a recording lacks, and that its reader cannot work out. */
static const char *const stored_codes[] = {"cpus",        "left_running",    "privileged",
                                           "skipped",     "unreadable_maps", "jit-names",
                                           "multiplexed", "off_cpu_stacks"};

void gap_watch_begin(struct gap_watch *watch, const struct event_table *events)
{
    watch->tasks.on_departure = unsampled_note_departure;
    watch->tasks.context = &watch->unsampled;
    if (!watch->tasks.target->system_wide && !watch->tasks.target->options->cpus.count)
        unsampled_init(&watch->unsampled, events);
    watch->unsampled.only_privileged = watch->follows_switches;
    watch->unsampled.is_read_live = !watch->is_saved;
    watch->at_resume = watch->latest = target_cpu_time(&watch->tasks);
}

static void store_warnings(struct gap_watch *watch, struct output *records)
{
    struct warnings *warnings = watch->tasks.warnings;
    pthread_mutex_lock(&warnings->lock);
    for (; watch->is_saved && watch->warnings_seen < warnings->list.count; watch->warnings_seen++) {
        const struct warning *warning = &warnings->list.items[watch->warnings_seen];
        for (size_t i = 0; i < ARRAY_SIZE(stored_codes); i++) {
            if (!strcmp(warning->code, stored_codes[i]))
                encode_warning(records, warning);
        }
    }
    pthread_mutex_unlock(&warnings->lock);
}

/* A process that has gone takes its account with it. */
static struct cpu_time read_account(struct gap_watch *watch)
{
    if (watch->unsampled.is_paused)
        return watch->before_pause;
    struct cpu_time now = target_cpu_time(&watch->tasks);
    watch->latest =
        (struct cpu_time){MAX(watch->latest.user, now.user), MAX(watch->latest.system, now.system)};
    struct cpu_time since = cpu_time_since(watch->latest, watch->at_resume);
    return (struct cpu_time){watch->before_pause.user + since.user,
                             watch->before_pause.system + since.system};
}

void gap_watch_set_paused(struct gap_watch *watch, bool paused)
{
    watch->before_pause = read_account(watch);
    watch->unsampled.is_paused = paused;
    watch->whole_since = 0;
    if (!paused)
        watch->at_resume = watch->latest = target_cpu_time(&watch->tasks);
}

static void make_up(struct gap_watch *watch, struct cpu_time used, uint64_t time, uint64_t lost,
                    struct output *records)
{
    const struct event_desc *event = watch->unsampled.event;
    if (event)
        unsampled_make_up(&watch->unsampled,
                          used.user + (event->attr.exclude_kernel ? 0 : used.system), lost, time,
                          records);
}

/* A command's last account comes with its exit status. That of a process that we attached to is
 * gone by then, so it is read as often as is cheap. */
static void keep_account(struct gap_watch *watch, uint64_t time, uint64_t lost,
                         struct output *records)
{
    bool makes_up = time >= watch->make_up_due;
    if (!makes_up && (watch->tasks.target->is_workload || time < watch->reading_due))
        return;
    uint64_t start = monotonic_ns();
    struct cpu_time used = read_account(watch);
    uint64_t pause =
        watch->tasks.target->options->is_leisurely ? LEISURELY_READING_PAUSE : READING_PAUSE;
    watch->reading_due = time + pause * (monotonic_ns() - start);
    if (makes_up) {
        make_up(watch, used, time, lost, records);
        watch->make_up_due = MAX(time + MAKE_UP_INTERVAL, watch->reading_due);
    }
}

void gap_watch_tick(struct gap_watch *watch, uint64_t time, uint64_t lost, struct output *records)
{
    task_log_settle(&watch->tasks, time);
    if (watch->unsampled.most || watch->user_only)
        keep_account(watch, time, lost, records);
    store_warnings(watch, records);
}

/* Beside -p or -t a command only sets the duration, and the target may well end before it. */
static struct command_end end_of_command(const struct task_log *tasks)
{
    const struct workload *workload = tasks->workload;
    if (!workload || !workload->pid)
        return (struct command_end){COMMAND_UNKNOWN};
    if (!workload->reaped)
        return (struct command_end){tasks->target->is_workload || tasks->target->system_wide
                                        ? COMMAND_UNFINISHED
                                        : COMMAND_UNKNOWN};
    return workload->signal ? (struct command_end){COMMAND_KILLED, (uint32_t)workload->signal}
                            : (struct command_end){COMMAND_EXITED, (uint32_t)workload->status};
}

static enum attached_fate fate_of_attached(const struct target *target)
{
    if (!target->options || !target_first_task(target->options))
        return NOT_ATTACHED;
    return target_has_ended(target) ? ATTACHED_ENDED : ATTACHED_RAN_ON;
}

void gap_watch_finish(struct gap_watch *watch, uint64_t time, uint64_t lost, struct output *records)
{
    task_log_finish(&watch->tasks);
    struct cpu_time used = read_account(watch);
    make_up(watch, used, time, lost, records);
    if (!watch->user_only || watch->follows_switches)
        used = (struct cpu_time){0};
    const struct {
        struct cpu_time used;
        uint64_t time;
        struct command_end command;
        uint32_t attached, unused;
        uint64_t whole_since;
    } end = {used, time, end_of_command(&watch->tasks), fate_of_attached(watch->tasks.target),
             .whole_since = watch->whole_since};
    encode_extension(records, EXTENSION_CPU_TIME, &end, sizeof end);
    store_warnings(watch, records);
}

void gap_watch_deinit(struct gap_watch *watch)
{
    task_log_deinit(&watch->tasks);
    unsampled_deinit(&watch->unsampled);
}
