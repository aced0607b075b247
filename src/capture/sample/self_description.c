#include "capture/sample/self_description.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/file.h"
#include "base/parallel.h"
#include "build_config.h"
#include "capture/sample/snapshot.h"
#include "perfdata/encode.h"
#include "runtime/runtime_set.h"
#include "tracepoint/format.h"

#define LONGEST_COMMAND_LINE 32768

static size_t begin_feature(struct output *output, enum feature feature)
{
    size_t start = record_begin(output, RECORD_FEATURE, 0);
    output_u64(output, feature);
    return start;
}

static void put_text(struct output *output, enum feature feature, const char *text)
{
    size_t start = begin_feature(output, feature);
    encode_string(output, text);
    record_end(output, start);
}

static void put_numbers(struct output *output, enum feature feature, const void *numbers,
                        size_t size)
{
    size_t start = begin_feature(output, feature);
    output_bytes(output, numbers, size);
    record_end(output, start);
}

static void put_cpu_model(struct output *output)
{
    /* The rest of the file is slow to produce on a large machine. */
    char text[1024] = "";
    file_read_start(text, sizeof text - 1, "/proc/cpuinfo");
    char *line = strstr(text, "model name");
    char *model = line ? strstr(line, ": ") : NULL;
    if (!model)
        return;
    model[strcspn(model, "\n")] = '\0';
    put_text(output, FEATURE_CPU_DESC, model + 2);
}

static void put_command_line(struct output *output, char **words)
{
    uint32_t count = 0;
    for (size_t size = 0;
         words[count] && (size += strlen(words[count]) + 12) < LONGEST_COMMAND_LINE;)
        count++;
    size_t start = begin_feature(output, FEATURE_COMMAND_LINE);
    output_u32(output, count);
    for (uint32_t i = 0; i < count; i++)
        encode_string(output, words[i]);
    record_end(output, start);
}

static void describe_machine(struct output *output, int clock)
{
    struct utsname system = {0};
    uname(&system);
    put_text(output, FEATURE_HOSTNAME, system.nodename);
    put_text(output, FEATURE_OS_RELEASE, system.release);
    put_text(output, FEATURE_VERSION, "stint " STINT_VERSION);
    put_text(output, FEATURE_ARCH, system.machine);
    const uint32_t cpus[] = {(uint32_t)sysconf(_SC_NPROCESSORS_CONF),
                             (uint32_t)sysconf(_SC_NPROCESSORS_ONLN)};
    put_numbers(output, FEATURE_NR_CPUS, cpus, sizeof cpus);
    put_cpu_model(output);
    uint64_t memory_kb = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / 1024;
    put_numbers(output, FEATURE_TOTAL_MEMORY, &memory_kb, sizeof memory_kb);
    const struct {
        uint32_t version, clock;
        uint64_t wall, reference;
    } instant = {1, (uint32_t)clock, clock_ns(CLOCK_REALTIME), clock_ns(clock)};
    put_numbers(output, FEATURE_CLOCK_DATA, &instant, sizeof instant);
}

static size_t group_size(const event_spec_list *specs, size_t leader)
{
    size_t end = leader;
    while (end < specs->count && specs->items[end].leader == leader)
        end++;
    return end - leader;
}

/* Events that are not saved come after all groups, so the indexes hold in the file too. */
static void describe_groups(struct output *output, const event_spec_list *specs)
{
    uint32_t count = 0;
    AUTO_OUTPUT struct output groups = OUTPUT_MEMORY;
    for (size_t i = 0; i < specs->count && groups.size < EXTENSION_LARGEST_PAYLOAD; i++) {
        if (group_size(specs, i) < 2)
            continue;
        encode_string(&groups,
                      specs->items[i].group_name ? specs->items[i].group_name : "{anon_group}");
        output_u32(&groups, (uint32_t)i);
        output_u32(&groups, (uint32_t)group_size(specs, i));
        count++;
    }
    if (!count)
        return;
    size_t start = begin_feature(output, FEATURE_GROUP_DESC);
    output_u32(output, count);
    output_bytes(output, groups.data, groups.size);
    record_end(output, start);
}

static void describe_events(const struct capture_facts *facts, bool as_saved, struct output *output,
                            string_list *tracepoints)
{
    const struct event_descriptor *descriptor = facts->events->descriptors.items;
    const struct event_descriptor *end = descriptor + facts->events->descriptors.count;
    uint64_t index = 0;
    for (size_t event = 0; event < facts->specs->count; event++) {
        const struct event_spec *spec = &facts->specs->items[event];
        AUTO_VECTOR VECTOR(uint64_t) ids = {0};
        for (; descriptor < end && descriptor->event == event; descriptor++)
            vector_push(&ids, descriptor->id);
        if (as_saved && !sampling_saves(facts->plan, event))
            continue;
        bool rewritten = as_saved && sampling_rewrites(facts->plan, facts->specs, event);
        struct perf_event_attr attr = rewritten ? sampling_saved_attr(&spec->attr) : spec->attr;
        encode_event(output, index, &attr, spec->name, ids.items, ids.count);
        if (rewritten || spec->call_graph.mode == CALL_GRAPH_AUTO)
            encode_extension(output, EXTENSION_FLAGGED_EVENT, &index, sizeof index);
        if (spec->cost.plain)
            encode_event_cost(output, index, spec->cost);
        if (spec->tracepoint && !string_list_contains(tracepoints, spec->tracepoint))
            string_list_add(tracepoints, spec->tracepoint);
        index++;
    }
}

static struct error *describe_tracepoints(struct output *output, const string_list *tracepoints)
{
    AUTO_OUTPUT struct output data = OUTPUT_MEMORY;
    TRY(tracing_data_build(tracepoints, &data));
    output_repeat(&data, '\0', (long)(align_up(data.size, 8) - data.size));
    size_t start = record_begin(output, RECORD_TRACING_DATA, 0);
    output_u32(output, (uint32_t)data.size);
    record_end(output, start);
    output_bytes(output, data.data, data.size);
    return NULL;
}

static void explain_faults(struct output *output, const event_spec_list *specs)
{
    bool has_walks = false, has_runtimes = false;
    vector_for_each (spec, specs) {
        has_walks |= spec->call_graph.walk != WALK_BY_COPY;
        has_runtimes |= spec->call_graph.mode == CALL_GRAPH_AUTO;
    }
    if (has_runtimes)
        encode_stack_fault(output, STACK_RUNTIME, RUNTIME_FAULT_EXPLANATION);
    if (!has_walks)
        return;
    encode_stack_fault(output, STACK_NO_ROOM,
                       "they ran through code that was new to stint faster than their copies could "
                       "be unwound; record with a larger -m, a lower -F or fewer events");
    encode_stack_fault(output, STACK_WALK_LOST,
                       "the buffers were full, or very many threads were preempted inside a walk; "
                       "record with a larger -m or fewer events");
    encode_stack_fault(
        output, STACK_OUTSIDE_COPY,
        "they led off the stack that they began on, or through more than 2 MB of it, before stint "
        "had learnt their code; a longer run makes that share small");
}

/* perf's report takes this as its cue to show branches. */
static void announce_branches(struct output *output, const event_spec_list *specs)
{
    bool has_branches = false;
    vector_for_each (spec, specs)
        has_branches |= spec->attr.branch_sample_type && spec->call_graph.mode != CALL_GRAPH_LBR;
    if (has_branches)
        put_numbers(output, FEATURE_BRANCH_STACK, &(uint64_t){0}, sizeof(uint64_t));
}

struct error *describe_capture(const struct capture_facts *facts, struct output *captured,
                               struct output *saved)
{
    CLEANUP(string_list_deinit) string_list tracepoints = {0};
    describe_events(facts, true, saved, &tracepoints);
    bool saves_tracepoints = tracepoints.count > 0;
    describe_events(facts, false, captured, &tracepoints);
    size_t shared = captured->size;
    describe_machine(captured, facts->plan->clock);
    explain_faults(captured, facts->specs);
    describe_groups(captured, facts->specs);
    announce_branches(captured, facts->specs);
    put_command_line(captured, facts->command_line);
    snapshot_build_ids(captured);
    size_t without_formats = captured->size;
    if (tracepoints.count)
        TRY(describe_tracepoints(captured, &tracepoints));
    output_bytes(saved, captured->data + shared,
                 (saves_tracepoints ? captured->size : without_formats) - shared);
    return NULL;
}
