#include "import/importer.h"

#include "base/file.h"
#include "base/parse.h"
#include "runtime/runtime.h"

/* Commands plan by the events that they know at the start, so the first piece is large. */
#define FIRST_PIECE_SIZE ((size_t)4 << 20)
#define PIECE_SIZE ((size_t)256 << 10)
#define MOST_NAME_BYTES ((size_t)512 << 20)
#define LONGEST_PATH 2000
#define LONGEST_COMM 256
#define LOWEST_KERNEL_ADDRESS UINT64_C(0xffff800000000000)
#define MOST_TASKS ((4u << 20) - 1)
#define HANDLE_IN_KERNEL (1u << 31)

struct event_form {
    struct perf_event_attr attr;
    unsigned lacks;
};

struct importer {
    struct importer_source source;
    bool has_begun, has_ended;
    struct output description, records; /* of the present piece */
    VECTOR(struct event_form) events;

    struct interner frames, comms;
    VECTOR(uint32_t) handles; /* of `frames` */
    size_t name_bytes;
    struct output key;
    u64_table tasks; /* by tid: the pid, and the index of the name plus 1 */

    uint32_t own, latest; /* handles */
    bool is_truncated;
    size_t words, depth;
    uint64_t chain[MOST_IMPORTED_FRAMES + 32];
};

static void end_round(struct output *records)
{
    record_end(records, record_begin(records, RECORD_FINISHED_ROUND, 0));
}

static void convert(void *context, struct output *records)
{
    struct importer *importer = context;
    if (importer->has_ended)
        return;
    size_t size = importer->has_begun ? PIECE_SIZE : FIRST_PIECE_SIZE;
    importer->has_begun = true;
    while (!importer->has_ended && importer->records.size < size)
        importer->has_ended = !importer->source.step(importer->source.context);
    if (!importer->events.count)
        importer_add_event(importer, &(struct imported_event){.name = "samples"});
    output_bytes(records, importer->description.data, importer->description.size);
    output_bytes(records, importer->records.data, importer->records.size);
    importer->description.size = importer->records.size = 0;
    end_round(records);
}

static void destroy(void *context)
{
    struct importer *importer = context;
    importer->source.destroy(importer->source.context);
    output_deinit(&importer->description);
    output_deinit(&importer->records);
    output_deinit(&importer->key);
    vector_deinit(&importer->events);
    vector_deinit(&importer->handles);
    interner_deinit(&importer->frames);
    interner_deinit(&importer->comms);
    table_deinit(&importer->tasks);
    free(importer);
}

struct importer *importer_start(struct perf_file *file, struct importer_source source)
{
    struct importer *importer = NEW(struct importer);
    importer->source = source;
    importer->description = importer->records = importer->key = OUTPUT_MEMORY;
    encode_stack_fault(&importer->description, STACK_IMPORT_LIMIT,
                       "only the innermost 8,000 frames of a stack are read, and none after one "
                       "that cannot be");
    input_convert(file,
                  (struct converter){.context = importer, .convert = convert, .destroy = destroy});
    return importer;
}

static uint64_t sample_type_of(const struct imported_event *event)
{
    return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
           (~event->lacks & LACKS_THREADS ? PERF_SAMPLE_TID : 0) |
           (event->lacks & LACKS_TIMES ? 0 : PERF_SAMPLE_TIME) |
           (event->lacks & LACKS_CPUS ? 0 : PERF_SAMPLE_CPU) |
           (event->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
           (event->is_counted ? PERF_SAMPLE_WEIGHT : 0);
}

uint32_t importer_add_event(struct importer *importer, const struct imported_event *event)
{
    struct output *records = &importer->description;
    const uint64_t index = importer->events.count, id = index + 1;
    const struct perf_event_attr attr = {
        .type = event->counts_time ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
        .sample_period = 1,
        .sample_type = sample_type_of(event),
        .sample_id_all = true,
    };
    vector_push(&importer->events, (struct event_form){attr, event->lacks});
    encode_event(records, index, &attr, event->name, &id, 1);
    if (event->is_counted)
        encode_extension(records, EXTENSION_COUNTED_EVENT, &index, sizeof index);
    const uint64_t flagged[] = {index, event->lacks | LACKS_ADDRESSES};
    encode_extension(records, EXTENSION_FLAGGED_EVENT, flagged, sizeof flagged);
    return (uint32_t)index;
}

void importer_add_feature(struct importer *importer, enum feature feature, const char *text)
{
    struct output *records = &importer->description;
    size_t start = record_begin(records, RECORD_FEATURE, 0);
    output_u64(records, feature);
    encode_string(records, text);
    record_end(records, start);
}

void importer_add_loss(struct importer *importer, uint64_t count, uint64_t time)
{
    encode_loss(&importer->records, &importer->events.items[0].attr, 1, count, time, 0);
}

static bool is_kernel_object(const char *path)
{
    const char *name = path_base_name(path);
    return after_prefix(name, "[kernel.") || after_prefix(name, "vmlinux") ||
           ends_with(name, ".ko") || strstr(name, ".ko.");
}

static void put_text(struct output *key, struct text text)
{
    output_bytes(key, text.data, text.size);
    output_char(key, '\0');
}

/* Code without a name is called after its object, as in a flame graph. */
static void describe_frame(struct importer *importer, uint32_t number,
                           const struct imported_frame *frame, bool in_kernel)
{
    struct frame_name name = {.function = interner_string(&importer->frames, number),
                              .line = frame->line};
    name.object = name.function + frame->function.size + 1;
    name.file = name.object + frame->object.size + 1;
    const char *object = *name.object ? path_base_name(name.object) : "unknown";
    AUTO_FREE char *stand_in =
        *name.function ? NULL : xasprintf(*object == '[' ? "%s" : "[%s]", object);
    name.function = stand_in ?: name.function;
    name.is_language = *name.function != '[' && runtime_has_object(name.object);
    encode_named_frame(&importer->records, number, &name);
    in_kernel |= is_kernel_object(name.object);
    vector_push(&importer->handles, (number + 1) | (in_kernel ? HANDLE_IN_KERNEL : 0));
}

const char *importer_name_frame(struct importer *importer, const struct imported_frame *frame,
                                uint32_t *handle)
{
    if (frame->function.size > LONGEST_FUNCTION_NAME)
        return "a name is longer than the limit of 12,000 bytes";
    if (frame->object.size > LONGEST_PATH || frame->file.size > LONGEST_PATH)
        return "a path is longer than the limit of 2,000 bytes";
    bool in_kernel = frame->address >= LOWEST_KERNEL_ADDRESS;
    struct output *key = &importer->key;
    key->size = 0;
    put_text(key, frame->function);
    put_text(key, frame->object);
    put_text(key, frame->file);
    output_u32(key, frame->line);
    output_char(key, (char)in_kernel);
    uint32_t number;
    if (!interner_find(&importer->frames, key->data, key->size, &number)) {
        if (importer->frames.count == MOST_NAMED_FRAMES || importer->name_bytes > MOST_NAME_BYTES)
            return "the different names are past the limit of 2^24, or of 512 MB";
        importer->name_bytes += key->size;
        number = interner_add(&importer->frames, key->data, key->size);
        describe_frame(importer, number, frame, in_kernel);
    }
    *handle = importer->handles.items[number];
    return NULL;
}

static uint64_t address_of(uint32_t handle)
{
    return named_frame_address((handle & ~HANDLE_IN_KERNEL) - 1);
}

void importer_begin_stack(struct importer *importer)
{
    importer->own = importer->latest = 0;
    importer->words = importer->depth = 0;
    importer->is_truncated = false;
}

bool importer_push_frame(struct importer *importer, uint32_t handle)
{
    importer->is_truncated |= importer->depth == MOST_IMPORTED_FRAMES ||
                              importer->words + 2 > ARRAY_SIZE(importer->chain);
    if (importer->is_truncated)
        return false;
    if (!importer->depth++ || (handle ^ importer->latest) & HANDLE_IN_KERNEL)
        importer->chain[importer->words++] =
            (uint64_t)(handle & HANDLE_IN_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
    importer->chain[importer->words++] = address_of(handle);
    importer->latest = handle;
    importer->own = importer->own ?: handle;
    return true;
}

void importer_mark_own_frame(struct importer *importer)
{
    importer->own = importer->latest;
}

void importer_truncate_stack(struct importer *importer)
{
    importer->is_truncated = true;
}

static uint32_t add_task_name(struct importer *importer, struct text name, struct text scope)
{
    if (importer->comms.count >= MOST_TASKS - 1)
        return interner_add_string(&importer->comms, "[too many names]");
    if (!scope.size)
        return interner_add(&importer->comms, name.data ?: "", MIN(name.size, LONGEST_COMM));
    struct output *key = &importer->key;
    key->size = 0;
    put_text(key, (struct text){name.data, MIN(name.size, LONGEST_COMM)});
    put_text(key, scope);
    return interner_add(&importer->comms, key->data, key->size);
}

/* Writes a record if the name is new for the thread. */
static void name_thread(struct importer *importer, const struct event_form *event,
                        const struct made_up_sample *sample, int32_t tid, uint32_t name)
{
    uint64_t identity = (uint64_t)(uint32_t)sample->pid << 32 | (name + 1);
    struct u64_entry *task = u64_table_get(&importer->tasks, (uint32_t)tid);
    if (task->value == identity)
        return;
    task->value = identity;
    struct output *records = &importer->records;
    size_t start = record_begin(records, PERF_RECORD_COMM, 0);
    output_u32(records, (uint32_t)sample->pid);
    output_u32(records, (uint32_t)tid);
    encode_name(records, interner_string(&importer->comms, name));
    encode_timed_trailer(records, &event->attr, sample->id, sample->time);
    record_end(records, start);
}

/* Gives the sample its thread. Without ids, each name is a thread, and each host a process. */
static void place_sample(struct importer *importer, const struct event_form *event,
                         const struct imported_sample *given, struct made_up_sample *sample)
{
    struct text comm = event->lacks & LACKS_COMMS ? text_of("[unknown]") : given->comm;
    uint32_t name = add_task_name(importer, comm, given->host);
    sample->tid = event->lacks & LACKS_TIDS ? (int32_t)MIN(name + 1, MOST_TASKS) : sample->tid;
    sample->pid = event->lacks & LACKS_PIDS ? sample->tid : sample->pid;
    if (event->lacks & LACKS_ONE_HOST) {
        uint32_t host = add_task_name(importer, given->host, (struct text){0});
        sample->pid = (int32_t)MIN(host + 1, MOST_TASKS);
        name_thread(importer, event, sample, sample->pid, host);
    }
    name_thread(importer, event, sample, sample->tid, name);
}

void importer_add_sample(struct importer *importer, const struct imported_sample *sample)
{
    const struct event_form *event = &importer->events.items[sample->event];
    enum stack_fault fault = importer->is_truncated ? STACK_IMPORT_LIMIT : STACK_WHOLE;
    uint32_t own = importer->own;
    if (!own && importer_name_frame(importer, &(struct imported_frame){0}, &own))
        own = MOST_NAMED_FRAMES + 1; /* which has no name */
    struct made_up_sample made = {
        .misc = misc_with_fault(
            own & HANDLE_IN_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, fault),
        .pid = sample->pid,
        .tid = sample->tid,
        .cpu = sample->cpu,
        .id = sample->event + 1,
        .ip = address_of(own),
        .time = sample->time,
        .period = sample->period,
        .count = sample->count,
        .chain = {(const uint8_t *)importer->chain, importer->words},
    };
    if (event->attr.sample_type & PERF_SAMPLE_TID)
        place_sample(importer, event, sample, &made);
    encode_sample(&importer->records, &event->attr, &made);
}
