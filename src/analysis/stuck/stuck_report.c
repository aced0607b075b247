#include "analysis/stuck/stuck_report.h"

#include "analysis/spans/lock_names.h"
#include "analysis/stuck/lock_owners.h"
#include "base/file.h"

const char *stuck_thread_state(const struct stuck_thread *thread)
{
    switch (thread->view->state) {
    case 'R':
        return "running";
    case 'D':
        return "uninterruptible";
    case 'T':
        return "stopped";
    case 't':
        return "traced";
    case 'Z':
    case 'X':
    case 0:
        return "exited";
    default:
        return "sleeping";
    }
}

const struct syscall_event *stuck_thread_call(const struct stuck_thread *thread)
{
    const struct thread_view *view = thread->view;
    return view->is_resting && view->position.is_in_call ? &view->position.call : NULL;
}

static void name_awaited_lock(struct worker *worker, const struct sample *sample,
                              struct stuck_thread *thread)
{
    const struct syscall_event *call = stuck_thread_call(thread);
    if (!call || !syscall_is_futex(call->arch, call->number))
        return;
    struct span_namer *namer = worker->state;
    namer->worker = worker;
    struct span_mark mark = {.stack = thread->stack};
    name_futex(namer, sample, &mark, call->arguments);
    if (!mark.silent)
        thread->lock = (struct awaited_lock){.kind = lock_kind_name(mark.lock_kind),
                                             .name = catalog_name(worker->catalog, mark.name),
                                             .address = call->arguments[0],
                                             .has_timeout = call->arguments[3] != 0};
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    const struct stuck_report *report = worker->context;
    struct stuck_thread *thread = &report->threads.items[sample->period];
    thread->name = worker_task(worker, sample)->comm;
    thread->has_stack = sample->chain.count > 0;
    thread->stack = worker_stack(worker, sample);
    name_awaited_lock(worker, sample, thread);
}

static void release(struct worker *worker)
{
    span_namer_deinit(worker->state);
}

static char *read_wait_channel(const struct thread_view *view)
{
    char *name = file_read_text("/proc/%d/task/%d/wchan", view->pid, view->tid);
    if (name && (!*name || !strcmp(name, "0") || !thread_view_holds(view)))
        free(TAKE(name));
    return name;
}

struct consumer stuck_report_consumer(struct stuck_report *report)
{
    vector_for_each (view, &report->views->list) {
        bool is_hidden = view->is_resting && !view->kernel_frames.count;
        vector_push(
            &report->threads,
            (struct stuck_thread){.view = view,
                                  .name = "",
                                  .wait_channel = is_hidden ? read_wait_channel(view) : NULL});
    }
    return (struct consumer){.context = report,
                             .state_size = sizeof(struct span_namer),
                             .sample = take_sample,
                             .release = release};
}

static int compare_kernel_stacks(const struct stuck_thread *a, const struct stuck_thread *b)
{
    size_t count = a->view->kernel_frames.count;
    int order = COMPARE(count, b->view->kernel_frames.count);
    for (size_t i = 0; !order && i < count; i++)
        order = strcmp(a->view->kernel_frames.items[i].function,
                       b->view->kernel_frames.items[i].function);
    return order ?: strcmp(a->wait_channel ?: "", b->wait_channel ?: "");
}

static int64_t call_number(const struct stuck_thread *thread)
{
    return stuck_thread_call(thread) ? stuck_thread_call(thread)->number : -1;
}

static int compare_places(const struct stuck_thread *a, const struct stuck_thread *b)
{
    return strcmp(stuck_thread_state(a), stuck_thread_state(b))
               ?: COMPARE(a->stack.index, b->stack.index)
               ?: COMPARE(call_number(a), call_number(b))
                  ?: compare_kernel_stacks(a, b);
}

static int compare_members(const void *left, const void *right)
{
    const struct stuck_thread *a = *(struct stuck_thread *const *)left,
                              *b = *(struct stuck_thread *const *)right;
    return compare_places(a, b) ?: COMPARE(a, b);
}

static bool has_deadlock(const struct stuck_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        if (group->threads[i]->is_deadlocked)
            return true;
    }
    return false;
}

static int compare_groups(const void *left, const void *right)
{
    const struct stuck_group *a = left, *b = right;
    return COMPARE(has_deadlock(b), has_deadlock(a))
               ?: COMPARE(a->count, b->count) ?: COMPARE(a->threads[0], b->threads[0]);
}

static void make_groups(struct stuck_report *report)
{
    vector_for_each (thread, &report->threads) {
        if (thread->view->state)
            vector_push(&report->members, thread);
    }
    vector_sort(&report->members, compare_members);
    vector_for_each (member, &report->members) {
        if (member == report->members.items || compare_places(member[-1], *member))
            vector_push(&report->groups, (struct stuck_group){.threads = member});
        vector_last(&report->groups)->count++;
    }
    vector_sort(&report->groups, compare_groups);
}

/* A wait with a timeout ends by itself. */
static struct stuck_thread *blocker_of(const struct stuck_thread *thread)
{
    return thread->lock.has_timeout ? NULL : thread->lock.owner;
}

/* The threads were read one after another. If none has run since, they all waited while the owners
 * were read. */
static void confirm_deadlock(struct stuck_report *report, struct stuck_thread *entry)
{
    struct stuck_thread *first = entry, *thread = entry;
    do {
        if (!thread_view_holds(thread->view))
            return;
        first = MIN(first, thread);
    } while ((thread = blocker_of(thread)) != entry);
    do
        thread->is_deadlocked = true;
    while ((thread = blocker_of(thread)) != entry);
    vector_push(&report->deadlocks, first);
}

static void find_deadlocks(struct stuck_report *report)
{
    struct stuck_thread *all = report->threads.items;
    AUTO_FREE struct stuck_thread **reached_from =
        xcalloc(report->threads.count, sizeof(struct stuck_thread *));
    vector_for_each (start, &report->threads) {
        struct stuck_thread *thread = start;
        for (; thread && !reached_from[thread - all]; thread = blocker_of(thread))
            reached_from[thread - all] = start;
        if (thread && reached_from[thread - all] == start)
            confirm_deadlock(report, thread);
    }
}

static const char *cause_of_truncation(enum stack_fault fault)
{
    switch (fault) {
    case STACK_TOO_DEEP:
        return "it is deeper than the limit on frames";
    case STACK_SHORT_COPY:
    case STACK_SIGNAL_STACK:
        return "it leads off the stack that it began on, or beyond what was copied of that";
    case STACK_MISSING_RULES:
        return "it passes through code without unwind tables, such as generated code";
    default:
        return "the next frame needs a register that only stopping the thread would give, or a "
               "page that is not in memory";
    }
}

static void warn_of_truncation(const struct stuck_report *report, struct warnings *warnings)
{
    vector_for_each (thread, &report->threads) {
        if (!thread->has_stack)
            continue;
        struct stack stack = catalog_stack(report->catalog, thread->stack);
        const struct location *root =
            catalog_location(report->catalog, stack.frames[stack.depth - 1]);
        if (root->marker == MARKER_TRUNCATED)
            warnings_add(warnings, "truncated_stacks", "a stack ends in [truncated], because %s",
                         cause_of_truncation((enum stack_fault)root->offset));
    }
}

void stuck_report_finish(struct stuck_report *report, struct warnings *warnings)
{
    warn_of_truncation(report, warnings);
    lock_owners_find(report->threads.items, report->threads.count);
    find_deadlocks(report);
    make_groups(report);
}

void stuck_report_deinit(struct stuck_report *report)
{
    vector_for_each (thread, &report->threads)
        free(thread->wait_channel);
    vector_deinit(&report->threads);
    vector_deinit(&report->deadlocks);
    vector_deinit(&report->groups);
    vector_deinit(&report->members);
}
