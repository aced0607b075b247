#include "capture/inspect/running_threads.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/parallel.h"
#include "capture/events/event_open.h"
#include "event/sample.h"

#define PERIOD_NS 20000
#define RING_BYTES ((size_t)64 << 10)
#define STACK_BYTES 61440
/* Their rings fit in the locked memory of an ordinary user. */
#define AT_A_TIME 64
#define POLL_NS (NS_PER_MS / 2)
/* The wait ends when no thread has been sampled for this long. */
#define PATIENCE_NS (200 * NS_PER_MS)

struct timer {
    struct thread_view *view;
    struct perf_event_attr attr;
    int fd;
    struct perf_event_mmap_page *ring;
};

static size_t ring_size(void)
{
    return (size_t)getpagesize() + MAX(RING_BYTES, (size_t)getpagesize());
}

/* 0, or an errno. */
static int timer_start(struct timer *timer, struct thread_view *view)
{
    *timer = (struct timer){.view = view,
                            .attr = {.type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_CPU_CLOCK,
                                     .sample_period = PERIOD_NS,
                                     .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                                                    PERF_SAMPLE_STACK_USER,
                                     .sample_regs_user = unwind_needed_registers(ARCH_NATIVE),
                                     .sample_stack_user = STACK_BYTES,
                                     .exclude_callchain_user = true,
                                     .disabled = true}};
    const struct event_place place = {
        .thread = view->tid, .cpu = -1, .cgroup_fd = -1, .group_fd = -1};
    timer->fd = event_open(&timer->attr, &place);
    if (timer->fd == -EACCES) {
        timer->attr.exclude_kernel = timer->attr.exclude_callchain_kernel = true;
        timer->fd = event_open(&timer->attr, &place);
    }
    if (timer->fd < 0)
        return -timer->fd;
    timer->ring = mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, timer->fd, 0);
    if (timer->ring == MAP_FAILED) {
        closep(&timer->fd);
        return ENOMEM;
    }
    /* For one sample. */
    ioctl(timer->fd, PERF_EVENT_IOC_REFRESH, 1);
    return 0;
}

static void timer_stop(struct timer *timer)
{
    munmap(timer->ring, ring_size());
    closep(&timer->fd);
}

static void keep_sample(struct thread_view *view, const struct sample *sample)
{
    for (size_t i = 0; i < sample->chain.count; i++)
        vector_push(&view->kernel_chain, words_at(sample->chain, i, false));
    if (!sample->user_registers.count)
        return;
    struct copied_stack *copy = view->stack = copied_stack_create(sample->user_stack, 0, NULL);
    copy->arch = sample->user_abi == PERF_SAMPLE_REGS_ABI_32 ? syscall_compat_arch(ARCH_NATIVE)
                                                             : ARCH_NATIVE;
    copy->is_found = true;
    copy->register_mask = sample->event->attr.sample_regs_user;
    memcpy(copy->registers, sample->user_registers.data,
           8 * MIN(sample->user_registers.count, ARRAY_SIZE(copy->registers)));
}

/* Whether the sample has come. */
static bool timer_read(struct timer *timer)
{
    if (!__atomic_load_n(&timer->ring->data_head, __ATOMIC_ACQUIRE))
        return false;
    CLEANUP(event_table_deinit) struct event_table events = {0};
    const struct event_desc *event = event_table_add(&events, &timer->attr);
    struct record record = record_at((const uint8_t *)timer->ring + getpagesize(), false);
    struct sample sample;
    if (record.type != PERF_RECORD_SAMPLE || !sample_decode(&sample, event, record))
        return false;
    keep_sample(timer->view, &sample);
    return true;
}

static bool is_settled(struct thread_views *views, struct timer *timer)
{
    if (timer_read(timer))
        return true;
    thread_views_retake(views, timer->view);
    return timer->view->state != 'R';
}

static void warn_of_refusal(struct warnings *warnings, const struct timer *timer, int cause)
{
    struct event_spec spec = {.name = "cpu-clock", .attr = timer->attr};
    CLEANUP(error_destroyp)
    struct error *error = event_explain_refusal(&spec, &EVENT_PLACE_SELF, cause);
    warnings_add(warnings, "running", "a running thread has no stack: %s", error->message);
}

void running_threads_sample(struct thread_views *views, struct warnings *warnings)
{
    struct timer timers[AT_A_TIME];
    size_t count = 0, next = 0, missed = 0;
    for (uint64_t deadline = 0; count || next < views->list.count;) {
        for (; count < AT_A_TIME && next < views->list.count; next++) {
            struct thread_view *view = &views->list.items[next];
            if (view->state != 'R' || view->refusal)
                continue;
            int cause = timer_start(&timers[count], view);
            if (cause == ENOMEM && count)
                break;
            if (cause && cause != ESRCH)
                warn_of_refusal(warnings, &timers[count], cause);
            count += !cause;
            deadline = monotonic_ns() + PATIENCE_NS;
        }
        if (count)
            nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        bool is_late = monotonic_ns() > deadline;
        for (size_t i = count; i--;) {
            if (is_settled(views, &timers[i]))
                deadline = monotonic_ns() + PATIENCE_NS;
            else if (is_late)
                missed++;
            else
                continue;
            timer_stop(&timers[i]);
            timers[i] = timers[--count];
        }
    }
    if (missed)
        warnings_add(
            warnings, "running",
            "%zu running thread%s no stack, for want of a CPU or, unless you are root, "
            "because all the time went to the kernel; 'stint record -g -p PID' waits longer",
            missed, missed == 1 ? " has" : "s have");
}
