#include "analysis/profile/sample_fields.h"

#include "analysis/profile/descriptor_field.h"
#include "event/branch.h"
#include "event/waker.h"
#include "pipeline/stacks/frames.h"
#include "pipeline/workers/addresses.h"
#include "tracepoint/format.h"

#define ANY_WEIGHT (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#define CACHE_LINE_SIZE 64
#define USUAL_PARENTS "^sys_|^do_page_fault"

struct naming {
    struct worker *worker;
    const struct sample *sample;
};

static const char *name_kernel_address(void *context, uint64_t address, uint64_t *offset)
{
    const struct naming *naming = context;
    const struct location *location =
        catalog_location(naming->worker->catalog, worker_locate(naming->worker, naming->sample,
                                                                PERF_RECORD_MISC_KERNEL, address));
    struct frame frame = location_function(location);
    *offset = location->offset - frame.start;
    return frame.function;
}

void worker_print_trace(struct worker *worker, const struct sample *sample, struct output *output)
{
    struct naming naming = {worker, sample};
    if (sample->event->format && sample->event == sample->layout)
        trace_format_print(sample->event->format, sample->raw,
                           &(struct trace_symbolizer){name_kernel_address, &naming}, output);
}

static void print_trace(const struct field_source *source, struct output *output)
{
    worker_print_trace(source->worker, source->sample, output);
}

static void print_waker(const struct field_source *source, struct output *output)
{
    struct waker waker;
    struct words chain;
    if (!sample_waker(source->sample, &waker, &chain))
        output_string(output, sample_state(source->sample) == STATE_OFF_CPU ? WAKER_UNKNOWN
                                                                            : "[not blocked]");
    else if (waker.kind == WAKER_THREAD)
        output_printf(output, "%s:%d", waker.comm, waker.tid);
    else
        output_string(output, waker.kind == WAKER_TIMER ? "[timer]" : "[interrupt]");
}

static void print_command_line(const struct field_source *source, struct output *output)
{
    const struct task_ref *task = worker_task(source->worker, source->sample);
    const struct machine *machine = source->worker->recording->machine;
    /* A command's first samples come just before the record of its exec. */
    const char *line = machine_command_line(
        task->space ?: machine_task(machine, task->pid, task->tid, task->valid.until).space);
    if (line)
        output_string(output, line);
    else
        output_printf(output, "%s " WORDS_UNKNOWN, task->comm);
}

void parent_finder_deinit(struct parent_finder *finder)
{
    name_pattern_deinit(&finder->pattern);
    table_deinit(&finder->of_location);
    table_deinit(&finder->of_stack);
}

/* The function's name if it matches, and else an empty one. */
static const char *parent_at(struct parent_finder *finder, const struct catalog *catalog,
                             struct location_id id)
{
    struct u64_entry *known = u64_table_get(&finder->of_location, id.index);
    if (!known->pointer) {
        const char *name = location_function(catalog_location(catalog, id)).function;
        known->pointer = (void *)(name && name_pattern_matches(&finder->pattern, name) ? name : "");
    }
    return known->pointer;
}

static void print_parent(const struct field_source *source, struct output *output)
{
    struct parent_finder *finder = source->parents;
    if (!finder->pattern.text)
        name_pattern_init(&finder->pattern, source->profile->parent_pattern ?: USUAL_PARENTS);
    struct stack_id id = worker_stack(source->worker, source->sample);
    struct u64_entry *known = u64_table_get(&finder->of_stack, id.index);
    if (!known->pointer) {
        struct stack stack = catalog_stack(source->worker->catalog, id);
        const char *name = "";
        for (size_t i = 0; i < stack.depth && !*name; i++)
            name = parent_at(finder, source->worker->catalog, stack.frames[i]);
        known->pointer = (void *)(*name ? name : PARENT_UNKNOWN);
    }
    output_string(output, known->pointer);
}

static void print_cgroup(const struct field_source *source, struct output *output)
{
    const struct sample *sample = source->sample;
    const char *path = sample_has(sample, PERF_SAMPLE_CGROUP)
                           ? machine_cgroup_path(source->worker->recording->machine, sample->cgroup)
                           : NULL;
    output_string(output, path ?: "[unknown]");
}

/* A wait lies before its time. */
static uint64_t read_time(const struct field_source *source)
{
    uint64_t time = source->sample->time - sample_length(source->sample);
    return time - time % source->profile->time_quantum;
}

/* It is known only once the samples are in order. */
static uint64_t read_parallelism(UNUSED const struct field_source *source)
{
    return 0;
}

uint64_t sample_weight(const struct sample *sample)
{
    const struct event_desc *layout = sample->layout;
    return layout->attr.sample_type & ANY_WEIGHT && !layout->is_counted ? sample->weight : 0;
}

static uint64_t read_weight(const struct field_source *source)
{
    return sample_weight(source->sample);
}

static uint64_t read_instruction_latency(const struct field_source *source)
{
    const struct sample *sample = source->sample;
    return sample_has(sample, PERF_SAMPLE_WEIGHT_STRUCT) ? sample->instruction_latency : 0;
}

static uint64_t read_retire_latency(const struct field_source *source)
{
    const struct sample *sample = source->sample;
    return sample_has(sample, PERF_SAMPLE_WEIGHT_STRUCT) ? sample->retire_latency : 0;
}

static uint64_t read_data_source(const struct field_source *source)
{
    return sample_has(source->sample, PERF_SAMPLE_DATA_SRC) ? source->sample->data_source : 0;
}

static void print_data(const struct field_source *source, uint64_t address, struct output *output)
{
    struct data_place place = worker_locate_data(source->worker, source->sample, address, true);
    output_string(output, place.in_kernel ? "[k] " : "[.] ");
    if (place.name)
        output_printf(output, "%s+0x%" PRIx64, place.name, place.offset);
    else
        output_printf(output, "0x%016" PRIx64, address);
}

static void print_data_symbol(const struct field_source *source, struct output *output)
{
    print_data(source, source->sample->addr, output);
}

static void print_cache_line(const struct field_source *source, struct output *output)
{
    print_data(source, source->sample->addr - source->sample->addr % CACHE_LINE_SIZE, output);
}

static void print_data_object(const struct field_source *source, struct output *output)
{
    const struct image *image =
        worker_locate_data(source->worker, source->sample, source->sample->addr, false).image;
    output_string(output, image ? image_key_of(image)->name : "[unknown]");
}

static void print_physical_address(const struct field_source *source, struct output *output)
{
    const struct sample *sample = source->sample;
    output_printf(output, "0x%016" PRIx64,
                  sample_has(sample, PERF_SAMPLE_PHYS_ADDR) ? sample->physical_address : 0);
}

static uint64_t read_branch_from(const struct field_source *source)
{
    uint64_t address = sample_branch(source->sample, source->branch).from;
    return worker_locate_code(source->worker, source->sample, address).index;
}

static uint64_t read_branch_to(const struct field_source *source)
{
    uint64_t address = sample_branch(source->sample, source->branch).to;
    return worker_locate_code(source->worker, source->sample, address).index;
}

static uint64_t read_branch_flags(const struct field_source *source)
{
    return sample_branch(source->sample, source->branch).flags;
}

#define NEEDS_WEIGHTS ANY_WEIGHT, "weights", "record with -W, or weigh by a field with --weight"
#define NEEDS_ADDRESSES PERF_SAMPLE_ADDR, "data addresses", "record with -d"
#define NEEDS_BRANCHES PERF_SAMPLE_BRANCH_STACK, "branch records", "record with -b"

static const struct sample_field sample_fields[] = {
    {FIELD_TRACE, print_trace},
    {FIELD_WAKER, print_waker},
    {FIELD_DESCRIPTOR, print_descriptor_field},
    {FIELD_COMMAND_LINE, print_command_line},
    {FIELD_PARENT, print_parent, NULL, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER,
     "call chains", "record with -g"},
    {FIELD_CGROUP, print_cgroup, NULL, PERF_SAMPLE_CGROUP, "cgroups", "record with --all-cgroups"},
    {FIELD_TIME, NULL, read_time, PERF_SAMPLE_TIME, "times", "record with -T"},
    {FIELD_PARALLELISM, NULL, read_parallelism},
    {FIELD_WEIGHT, NULL, read_weight, NEEDS_WEIGHTS},
    {FIELD_INSTRUCTION_LATENCY, NULL, read_instruction_latency, NEEDS_WEIGHTS},
    {FIELD_RETIRE_LATENCY, NULL, read_retire_latency, NEEDS_WEIGHTS},
    {FIELD_DATA_SOURCE, NULL, read_data_source, PERF_SAMPLE_DATA_SRC, "memory samples",
     "record with -d"},
    {FIELD_DATA_SYMBOL, print_data_symbol, NULL, NEEDS_ADDRESSES},
    {FIELD_DATA_OBJECT, print_data_object, NULL, NEEDS_ADDRESSES},
    {FIELD_CACHE_LINE, print_cache_line, NULL, NEEDS_ADDRESSES},
    {FIELD_PHYSICAL_ADDRESS, print_physical_address, NULL, PERF_SAMPLE_PHYS_ADDR,
     "physical addresses", "record with perf's --phys-data"},
    {FIELD_BRANCH_FROM, NULL, read_branch_from, NEEDS_BRANCHES},
    {FIELD_BRANCH_TO, NULL, read_branch_to, NEEDS_BRANCHES},
    {FIELD_BRANCH_FLAGS, NULL, read_branch_flags, NEEDS_BRANCHES},
};

const struct sample_field *sample_field_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(sample_fields); i++) {
        if (!strcmp(sample_fields[i].name, name))
            return &sample_fields[i];
    }
    return NULL;
}

static struct error *check_field(const struct sample_field *field,
                                 const struct recording *recording)
{
    vector_for_each (event, &recording->info.events.list) {
        /* There the weight is a count of samples. */
        uint64_t type = (*event)->attr.sample_type & ~((*event)->is_counted ? ANY_WEIGHT : 0);
        if (type & field->needs)
            return NULL;
    }
    return error_create("%s has no %s; %s", recording->name, field->what, field->remedy);
}

struct error *sample_fields_check(const struct profile *profile, const struct recording *recording)
{
    if (profile->mode != PROFILE_OF_SAMPLES)
        TRY(check_field(sample_field_find(profile->mode == PROFILE_OF_BRANCHES ? FIELD_BRANCH_FROM
                                                                               : FIELD_DATA_SOURCE),
                        recording));
    vector_for_each (name, &profile->fields) {
        const struct sample_field *field = sample_field_find(*name);
        if (!field || !field->needs ||
            (field->needs == ANY_WEIGHT && profile->mode == PROFILE_OF_MEMORY))
            continue;
        TRY(check_field(field, recording));
        if (field->needs == PERF_SAMPLE_BRANCH_STACK && profile->mode != PROFILE_OF_BRANCHES)
            return error_usage("the keys of branch records are for 'stint report -b'; add -b");
    }
    return NULL;
}
