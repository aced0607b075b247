#include "analysis/sched/waker_signs.h"

#include <fnmatch.h>

#include "pipeline/stacks/frames.h"

/* A soft interrupt alone is no sign: that of a loopback socket runs for the thread that sends. */
static const struct {
    const char *function;
    enum waker_kind kind;
} signs[] = {
    {"__hrtimer_run_queues*", WAKER_TIMER},    {"hrtimer_wakeup", WAKER_TIMER},
    {"call_timer_fn*", WAKER_TIMER},           {"asm_sysvec_*", WAKER_INTERRUPT},
    {"asm_common_interrupt", WAKER_INTERRUPT}, {"fred_extint", WAKER_INTERRUPT},
    {"el[01]_interrupt", WAKER_INTERRUPT},     {"handle_riscv_irq", WAKER_INTERRUPT},
};

enum waker_kind waker_kind_shown_by(const struct location *location)
{
    const char *name = location_function(location).function;
    for (size_t i = 0; name && i < ARRAY_SIZE(signs); i++) {
        if (!fnmatch(signs[i].function, name, 0))
            return signs[i].kind;
    }
    return WAKER_THREAD;
}

enum waker_kind waker_kind_of_stack(const struct catalog *catalog, struct stack_id id)
{
    struct stack stack = catalog_stack(catalog, id);
    enum waker_kind kind = WAKER_THREAD;
    for (size_t i = 0; !kind && i < stack.depth; i++) {
        const struct location *location = catalog_location(catalog, stack.frames[i]);
        if (location->mode != PERF_RECORD_MISC_KERNEL)
            break;
        kind = waker_kind_shown_by(location);
    }
    return kind;
}
