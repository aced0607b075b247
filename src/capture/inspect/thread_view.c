#include "capture/inspect/thread_view.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "base/file.h"
#include "base/search.h"
#include "host/maps.h"
#include "host/resident_memory.h"
#include "host/threads.h"

/* A stack whose mapping ends further up than this lies inside something else, such as a heap. */
#define LARGEST_STACK ((uint64_t)8 << 20)
#define COPY_FROM_HEAP ((uint64_t)256 << 10)
#define ALL_COPIES ((uint64_t)1 << 30)
#define MOST_TRIES 3

static void list_mappings(struct thread_views *views, const struct thread_view *view)
{
    views->mapped_pid = view->pid;
    views->mappings.count = 0;
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    maps_reader_open(&maps, view->tid);
    for (struct maps_line line; maps_reader_next(&maps, &line);) {
        if (line.protection & PROT_WRITE)
            vector_push(&views->mappings, (struct interval){line.from, line.until});
    }
}

static size_t stack_size(struct thread_views *views, const struct thread_view *view)
{
    if (views->mapped_pid != view->pid)
        list_mappings(views, view);
    const struct interval *mappings = views->mappings.items;
    uint64_t bottom = view->position.stack_pointer;
    size_t rank = COUNT_LEADING(i, views->mappings.count, mappings[i].from <= bottom);
    uint64_t size =
        rank && bottom < mappings[rank - 1].until ? mappings[rank - 1].until - bottom : 0;
    return MIN(size > LARGEST_STACK ? COPY_FROM_HEAP : size, ALL_COPIES / views->list.count);
}

static void copy_user_stack(struct thread_views *views, struct thread_view *view)
{
    const struct thread_position *position = &view->position;
    size_t size = stack_size(views, view);
    AUTO_FREE uint8_t *bytes = xmalloc(size + 1);
    resident_memory_read(view->tid, position->stack_pointer, bytes, size);
    struct copied_stack *copy = view->stack =
        copied_stack_create((struct bytes){bytes, size}, position->stack_pointer + size, NULL);
    copy->arch = position->call.arch;
    copy->is_found = true;
    copy->register_mask = unwind_position_registers(copy->arch);
    copy->registers[0] = position->stack_pointer;
    copy->registers[1] = position->instruction_pointer;
}

/* Lines such as "[<0>] futex_wait+0x9e/0x130 [module]". */
static void read_kernel_stack(struct thread_views *views, struct thread_view *view)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/task/%d/stack", view->pid, view->tid);
    views->kernel_is_hidden |= !text && !thread_has_ended(view->tid, false);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        const char *function = strsep(&line, "+");
        if (line)
            vector_push(&view->kernel_frames, (struct kernel_frame){
                                                  .function = xstrdup(function),
                                                  .offset = strtoull(line, NULL, 16),
                                              });
    }
}

static void empty_view(struct thread_view *view)
{
    event_contents_deinit(&view->contents);
    copied_stack_release(view->stack);
    vector_for_each (frame, &view->kernel_frames)
        free(frame->function);
    vector_deinit(&view->kernel_frames);
    vector_deinit(&view->kernel_chain);
    language_stack_deinit(&view->lone_frames);
    *view = (struct thread_view){.pid = view->pid, .tid = view->tid};
}

static int64_t count_sleeps(pid_t tid)
{
    return thread_status_number(tid, "voluntary_ctxt_switches", -1);
}

static void look(struct thread_views *views, struct thread_view *view)
{
    empty_view(view);
    view->sleeps = count_sleeps(view->tid);
    struct thread_stat stat;
    if (!thread_read_stat(view->tid, false, &stat))
        return;
    view->state = stat.state;
    view->cpu = stat.cpu;
    if (stat.state == 'Z' || stat.state == 'X')
        return;
    int cause = thread_read_position(view->tid, &view->position);
    view->refusal = cause == EACCES || cause == EPERM ? cause : 0;
    view->is_resting = !cause;
    if (cause == EBUSY)
        view->state = 'R';
    if (cause)
        return;
    if (views->detail & VIEW_CONTENTS && view->position.is_in_call)
        thread_read_contents(view->tid, &view->position.call, &view->contents);
    if (views->detail & VIEW_USER_STACK && view->position.stack_pointer)
        copy_user_stack(views, view);
    if (views->detail & VIEW_KERNEL_STACK)
        read_kernel_stack(views, view);
}

/* A thread that woke while it was read may have changed its stack under the copy. */
void thread_views_retake(struct thread_views *views, struct thread_view *view)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        look(views, view);
        if (!view->is_resting || (view->state != 'R' && thread_view_holds(view)))
            return;
    }
    empty_view(view);
    view->state = 'R';
}

static int compare_views(const void *left, const void *right)
{
    const struct thread_view *a = left, *b = right;
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
}

void thread_views_take(struct thread_views *views, const struct target *target, unsigned detail)
{
    *views = (struct thread_views){.detail = detail};
    vector_for_each (thread, &target->threads)
        vector_push(&views->list, (struct thread_view){.pid = thread->pid, .tid = thread->tid});
    AUTO_VECTOR int_list pids = {0};
    if (target->system_wide)
        threads_list_processes(&pids);
    vector_for_each (pid, &pids) {
        AUTO_VECTOR int_list tids = {0};
        if (*pid != getpid())
            threads_list(*pid, &tids);
        vector_for_each (tid, &tids)
            vector_push(&views->list, (struct thread_view){.pid = *pid, .tid = *tid});
    }
    vector_sort(&views->list, compare_views);
    vector_for_each (view, &views->list)
        thread_views_retake(views, view);
}

void thread_views_deinit(struct thread_views *views)
{
    vector_for_each (view, &views->list)
        empty_view(view);
    vector_deinit(&views->list);
    vector_deinit(&views->mappings);
}

/* The state comes first: a thread that has run is either still running, or has slept once more. */
bool thread_view_holds(const struct thread_view *view)
{
    struct thread_stat stat;
    return view->is_resting && thread_read_stat(view->tid, false, &stat) &&
           stat.state == view->state && count_sleeps(view->tid) == view->sleeps;
}

const struct syscall_event *thread_view_call(const struct thread_view *view)
{
    return view->is_resting && view->position.is_in_call && view->state != 'T'
               ? &view->position.call
               : NULL;
}

void thread_view_read_heap(struct thread_view *view, struct runtime_set *runtimes)
{
    if (!view->stack || !runtime_set_peek(runtimes, view->pid, LATEST_MOMENT, RUNTIME_WALKS))
        return;
    struct heap_thread thread = {.tid =
                                     (int32_t)thread_status_number(view->tid, "NSpid", view->tid)};
    CLEANUP(language_stack_deinit) struct language_stack frames = {0};
    if (!runtime_set_read_thread(runtimes, view->pid, &thread, &frames))
        return;
    if (thread_view_holds(view)) {
        view->stack->language = language_stack_move(&frames);
    } else if (!view->is_resting) {
        view->lone_frames = frames;
        frames = (struct language_stack){0};
        view->kernel_chain.count = 0;
    }
}

void thread_views_read_heap(struct thread_views *views, struct thread_view *view,
                            struct runtime_set *runtimes)
{
    thread_view_read_heap(view, runtimes);
    if (!view->is_resting || !view->stack || view->stack->language ||
        !runtime_set_peek(runtimes, view->pid, LATEST_MOMENT, RUNTIME_WALKS) ||
        thread_view_holds(view))
        return;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        CLEANUP(empty_view) struct thread_view later = {.pid = view->pid, .tid = view->tid};
        thread_views_retake(views, &later);
        thread_view_read_heap(&later, runtimes);
        if (later.is_resting && later.stack && later.stack->language) {
            const struct thread_view earlier = *view;
            *view = later;
            later = earlier;
            return;
        }
    }
}

void thread_view_add_user_chain(struct thread_view *view, struct walk_exchange *exchange,
                                uint64_t time, struct output *chain)
{
    if (!view->stack)
        return;
    output_u64(chain, (uint64_t)PERF_CONTEXT_USER);
    vector_for_each (frame, &view->lone_frames.frames)
        output_u64(chain, frame->address);
    if (view->lone_frames.frames.count)
        return;
    if (!exchange) {
        output_u64(chain, view->position.instruction_pointer);
        return;
    }
    view->stack->time = time;
    output_u64(chain, CONTEXT_STACK_COPY);
    output_u64(chain, exchange_add_copy(exchange, copied_stack_hold_base(view->stack)));
}
