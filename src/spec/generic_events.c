#include "spec/generic_events.h"

#include <strings.h>

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

const struct generic_event generic_events[] = {
    {"branch-instructions", "branches", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cpu-cycles", "cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"bpf-output", NULL, SOFTWARE(BPF_OUTPUT)},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"dummy", NULL, SOFTWARE(DUMMY)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"duration_time", NULL, SOFTWARE(DUMMY), TOOL_DURATION},
    {"user_time", NULL, SOFTWARE(DUMMY), TOOL_USER_TIME},
    {"system_time", NULL, SOFTWARE(DUMMY), TOOL_SYSTEM_TIME},
    {0},
};

#define MOST_SPELLINGS 5
typedef const char *const spellings[MOST_SPELLINGS];

/* These three are in the order of the kernel's numbers. The first spelling is the usual one. */
static spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "L1-data"},
    {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "Data-TLB"},
    {"iTLB", "i-tlb", "Instruction-TLB"},
    {"branch", "bpu", "btb", "bpc"},
    {"node"},
};
static spellings operations[] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static spellings results[] = {
    {"refs", "Reference", "ops", "access"},
    {"misses", "miss"},
};

static bool cache_has_operation(int cache, int operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* The row whose spelling starts the text, which then moves past it and its hyphen; or -1. */
static int take_word(const char **text, spellings *rows, size_t count)
{
    for (size_t row = 0; row < count; row++) {
        for (const char *const *word = rows[row]; *word; word++) {
            size_t length = strlen(*word);
            if (strncasecmp(*text, *word, length) != 0)
                continue;
            const char *rest = *text + length;
            if (*rest && (*rest != '-' || !rest[1]))
                continue;
            *text = rest + (*rest == '-');
            return (int)row;
        }
    }
    return -1;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
    int cache = take_word(&name, caches, ARRAY_SIZE(caches));
    if (cache < 0)
        return false;
    int operation = take_word(&name, operations, ARRAY_SIZE(operations));
    int result = take_word(&name, results, ARRAY_SIZE(results));
    if (operation < 0)
        operation = take_word(&name, operations, ARRAY_SIZE(operations));
    operation = MAX(operation, 0);
    if (*name || !cache_has_operation(cache, operation))
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = (uint64_t)(cache | operation << 8 | MAX(result, 0) << 16);
    return true;
}

bool generic_event_find(const char *name, struct event_spec *spec)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (strcmp(name, event->name) != 0 && (!event->alias || strcmp(name, event->alias) != 0))
            continue;
        spec->attr.type = event->type;
        spec->attr.config = event->config;
        spec->tool = event->tool;
        if (event->tool) {
            spec->unit = xstrdup("ns");
        } else if (event_is_clock(&spec->attr)) {
            spec->unit = xstrdup("msec");
            spec->scale = 1e-6;
        }
        return true;
    }
    return find_cache_event(name, &spec->attr);
}

void cache_events_list(string_list *names)
{
    for (int cache = 0; cache < (int)ARRAY_SIZE(caches); cache++) {
        for (int operation = 0; operation < (int)ARRAY_SIZE(operations); operation++) {
            if (!cache_has_operation(cache, operation))
                continue;
            const char *const *verb = operations[operation];
            vector_push(names, xasprintf("%s-%s-misses", caches[cache][0], verb[0]));
            vector_push(names, xasprintf("%s-%s", caches[cache][0], verb[1]));
        }
    }
}
