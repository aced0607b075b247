#include "capture/count/derived.h"

struct selector {
    uint32_t type, config;
};

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define LOADS(cache) PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache
#define LOAD_MISSES(cache) LOADS(cache) | PERF_COUNT_HW_CACHE_RESULT_MISS << 16

static const struct ratio {
    struct selector part, whole;
    enum derived_style style;
    const char *unit;
} ratios[] = {
    {{HARDWARE(INSTRUCTIONS)}, {HARDWARE(CPU_CYCLES)}, DERIVED_RATIO, "insn per cycle"},
    {{HARDWARE(BRANCH_MISSES)},
     {HARDWARE(BRANCH_INSTRUCTIONS)},
     DERIVED_PERCENT,
     "of all branches"},
    {{HARDWARE(CACHE_MISSES)}, {HARDWARE(CACHE_REFERENCES)}, DERIVED_PERCENT, "of all cache refs"},
    {{HARDWARE(STALLED_CYCLES_FRONTEND)},
     {HARDWARE(CPU_CYCLES)},
     DERIVED_PERCENT,
     "frontend cycles idle"},
    {{HARDWARE(STALLED_CYCLES_BACKEND)},
     {HARDWARE(CPU_CYCLES)},
     DERIVED_PERCENT,
     "backend cycles idle"},
    {{LOAD_MISSES(L1D)}, {LOADS(L1D)}, DERIVED_PERCENT, "of all L1-dcache accesses"},
    {{LOAD_MISSES(L1I)}, {LOADS(L1I)}, DERIVED_PERCENT, "of all L1-icache accesses"},
    {{LOAD_MISSES(LL)}, {LOADS(LL)}, DERIVED_PERCENT, "of all LL-cache accesses"},
    {{LOAD_MISSES(DTLB)}, {LOADS(DTLB)}, DERIVED_PERCENT, "of all dTLB cache accesses"},
    {{LOAD_MISSES(ITLB)}, {LOADS(ITLB)}, DERIVED_PERCENT, "of all iTLB cache accesses"},
};

struct subject {
    const struct counts *counts;
    size_t place;
    const struct event_spec *spec;
    const struct count *count;
};

static bool selects(struct selector selector, const struct event_spec *spec)
{
    return event_is(&spec->attr, selector.type, selector.config);
}

static bool same_cgroup(const struct event_spec *a, const struct event_spec *b)
{
    return !strcmp(a->cgroup ? a->cgroup : "", b->cgroup ? b->cgroup : "");
}

static bool same_scope(const struct event_spec *a, const struct event_spec *b)
{
    const struct perf_event_attr *x = &a->attr, *y = &b->attr;
    return same_cgroup(a, b) && x->config >> 32 == y->config >> 32 &&
           x->exclude_user == y->exclude_user && x->exclude_kernel == y->exclude_kernel &&
           x->exclude_hv == y->exclude_hv && x->exclude_idle == y->exclude_idle &&
           x->exclude_host == y->exclude_host && x->exclude_guest == y->exclude_guest;
}

/* The count of a related event, or 0. One of the same group is best: it ran at the same moments. */
static double related(const struct subject *subject, struct selector selector)
{
    double found = 0;
    for (size_t i = 0; i < subject->counts->specs->count; i++) {
        const struct event_spec *other = &subject->counts->specs->items[i];
        if (selects(selector, other) && same_scope(subject->spec, other) &&
            (found <= 0 || other->leader == subject->spec->leader))
            found = counts_at(subject->counts, subject->place, i)->value.mean;
    }
    return found;
}

/* Events in a nanosecond of CPU time, or a negative number if no clock was counted. */
static double rate_per_ns(const struct subject *subject)
{
    const struct count *count = subject->count;
    for (size_t i = 0; i < subject->counts->specs->count; i++) {
        const struct event_spec *clock = &subject->counts->specs->items[i];
        double clock_ns = counts_at(subject->counts, subject->place, i)->raw.mean;
        if (!event_is_clock(&clock->attr) || !same_cgroup(subject->spec, clock) || clock_ns <= 0)
            continue;
        /* The clock also ran on the CPUs that lack this event. */
        if (subject->spec->cpus.count)
            return count->raw.mean / count->running_ns.mean;
        return count->value.mean / clock_ns;
    }
    return -1;
}

static void add_figure(struct derived *derived, double value, const char *unit,
                       enum derived_style style)
{
    derived->figures[derived->count++] = (struct derived_figure){value, unit, style};
}

static void add_rate(struct derived *derived, const struct subject *subject)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    double rate = rate_per_ns(subject);
    if (rate < 0 || subject->spec->is_level)
        return;
    if (selects((struct selector){HARDWARE(CPU_CYCLES)}, subject->spec)) {
        add_figure(derived, rate, "GHz", DERIVED_RATE);
        return;
    }
    size_t unit = 0;
    for (rate *= 1e9; rate >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
        rate /= 1000;
    add_figure(derived, rate, units[unit], DERIVED_RATE);
}

static void add_stalls(struct derived *derived, const struct subject *instructions)
{
    double front = related(instructions, (struct selector){HARDWARE(STALLED_CYCLES_FRONTEND)});
    double back = related(instructions, (struct selector){HARDWARE(STALLED_CYCLES_BACKEND)});
    double count = instructions->count->value.mean;
    if (MAX(front, back) > 0 && count > 0)
        add_figure(derived, MAX(front, back) / count, "stalled cycles per insn", DERIVED_RATIO);
}

struct derived derive_figures(const struct counts *counts, size_t place, size_t event)
{
    struct subject subject = {counts, place, &counts->specs->items[event],
                              counts_at(counts, place, event)};
    struct derived derived = {0};
    if (!subject.count->value.count)
        return derived;
    if (event_is_clock(&subject.spec->attr) && counts->elapsed_ns.mean > 0)
        add_figure(&derived, subject.count->raw.mean / counts->elapsed_ns.mean, "CPUs utilized",
                   DERIVED_RATE);
    for (const struct ratio *ratio = ratios; ratio < ratios + ARRAY_SIZE(ratios); ratio++) {
        double whole = selects(ratio->part, subject.spec) ? related(&subject, ratio->whole) : 0;
        double factor = ratio->style == DERIVED_PERCENT ? 100 : 1;
        if (whole > 0)
            add_figure(&derived, factor * subject.count->value.mean / whole, ratio->unit,
                       ratio->style);
    }
    if (selects((struct selector){HARDWARE(INSTRUCTIONS)}, subject.spec))
        add_stalls(&derived, &subject);
    /* Joules or bytes of the whole machine mean nothing for each second of CPU time. */
    else if (!derived.count && !subject.spec->unit && !subject.spec->uncore)
        add_rate(&derived, &subject);
    return derived;
}
