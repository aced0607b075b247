#include "import/importer.h"

/* Commands plan by the events that they know at the start, so the first piece is large. */
#define FIRST_PIECE_SIZE ((size_t)4 << 20)
#define PIECE_SIZE ((size_t)256 << 10)
#define LONGEST_COMM 256
#define MOST_TASKS ((4u << 20) - 1)

struct event_form {
    struct perf_event_attr attr;
    unsigned lacks;
};

struct thread_name {
    struct thread_name_key {
        int32_t pid, tid;
        uint64_t name;
    } key;
    bool is_written;
};

struct importer {
    struct importer_source source;
    bool has_begun, has_ended;
    struct output description, records; /* of the present piece */
    VECTOR(struct event_form) events;

    struct frame_handles frames;
    struct interner comms;
    struct output key;
    TABLE(struct thread_name) thread_names;

    uint32_t stack[MOST_IMPORTED_FRAMES]; /* handles, some of which wait for `frames` */
    size_t depth, own;
    uint32_t own_handle; /* in place of the frame at `own`, unless it is 0 */
    bool is_truncated;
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
    frame_handles_deinit(&importer->frames);
    interner_deinit(&importer->comms);
    table_deinit(&importer->thread_names);
    free(importer);
}

struct importer *importer_start(struct perf_file *file, struct importer_source source)
{
    struct importer *importer = NEW(struct importer);
    importer->source = source;
    importer->description = importer->records = importer->key = OUTPUT_MEMORY;
    importer->frames = (struct frame_handles){.records = &importer->records, .keys = OUTPUT_MEMORY};
    encode_stack_fault(&importer->description, STACK_IMPORT_LIMIT,
                       "only the innermost 8,000 frames of a stack are read, and none after one "
                       "that cannot be");
    input_convert(file,
                  (struct converter){.context = importer, .convert = convert, .destroy = destroy});
    return importer;
}

/* A thread's name cannot be looked up by a sample's time, which may repeat or go back. So where one
 * thread can have several names, each sample holds its own. */
static uint64_t sample_type_of(const struct imported_event *event)
{
    return PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
           (~event->lacks & LACKS_THREADS ? PERF_SAMPLE_TID : 0) |
           (event->lacks & LACKS_TIMES ? 0 : PERF_SAMPLE_TIME) |
           (event->lacks & LACKS_CPUS ? 0 : PERF_SAMPLE_CPU) |
           (event->has_stacks ? PERF_SAMPLE_CALLCHAIN : 0) |
           (event->is_counted ? PERF_SAMPLE_WEIGHT : 0) |
           (event->lacks & (LACKS_COMMS | LACKS_TIDS) ? 0 : PERF_SAMPLE_AUX);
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
    importer_set_lacks(importer, (uint32_t)index, event->lacks);
    return (uint32_t)index;
}

void importer_set_lacks(struct importer *importer, uint32_t event, unsigned lacks)
{
    const uint64_t flagged[] = {event, lacks | LACKS_ADDRESSES};
    encode_extension(&importer->description, EXTENSION_FLAGGED_EVENT, flagged, sizeof flagged);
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

void importer_shorten_signatures(struct importer *importer)
{
    importer->frames.shortens_signatures = true;
}

const char *importer_name_frame(struct importer *importer, const struct imported_frame *frame,
                                uint32_t *handle)
{
    const char *problem = frame_handles_queue(&importer->frames, frame, handle);
    frame_handles_flush(&importer->frames);
    return problem;
}

void importer_begin_stack(struct importer *importer)
{
    frame_handles_flush(&importer->frames);
    importer->depth = importer->own = importer->own_handle = 0;
    importer->is_truncated = false;
}

static bool has_room(struct importer *importer)
{
    importer->is_truncated |= importer->depth == MOST_IMPORTED_FRAMES;
    return !importer->is_truncated;
}

const char *importer_push_frame(struct importer *importer, const struct imported_frame *frame)
{
    if (!has_room(importer))
        return NULL;
    const char *problem =
        frame_handles_queue(&importer->frames, frame, &importer->stack[importer->depth]);
    importer->depth += !problem;
    return problem;
}

bool importer_push_handle(struct importer *importer, uint32_t handle)
{
    if (!has_room(importer))
        return false;
    importer->stack[importer->depth++] = handle;
    return true;
}

void importer_mark_own_frame(struct importer *importer)
{
    importer->own = importer->depth - (importer->depth != 0);
}

void importer_set_own_handle(struct importer *importer, uint32_t handle)
{
    importer->own_handle = handle;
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
    output_bytes(key, name.data, MIN(name.size, LONGEST_COMM));
    output_char(key, '\0');
    output_bytes(key, scope.data, scope.size);
    return interner_add(&importer->comms, key->data, key->size);
}

/* Writes a record if the name is new for the thread. */
static void name_thread(struct importer *importer, const struct event_form *event,
                        const struct made_up_sample *sample, int32_t tid, uint32_t name)
{
    struct thread_name_key key = {sample->pid, tid, name};
    struct thread_name *known = table_get(&importer->thread_names, &key);
    if (known->is_written)
        return;
    known->is_written = true;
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
    sample->aux = interner_bytes(&importer->comms, name);
    sample->aux.size++; /* for its terminator */
}

static uint64_t address_of(uint32_t handle)
{
    return named_frame_address((handle & ~HANDLE_IN_KERNEL) - 1);
}

static struct words make_chain(struct importer *importer)
{
    const uint32_t *stack = importer->stack;
    size_t words = 0, i = 0;
    for (; i < importer->depth && words + 2 <= ARRAY_SIZE(importer->chain); i++) {
        if (!i || (stack[i] ^ stack[i - 1]) & HANDLE_IN_KERNEL)
            importer->chain[words++] =
                (uint64_t)(stack[i] & HANDLE_IN_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
        importer->chain[words++] = address_of(stack[i]);
    }
    importer->is_truncated |= i < importer->depth;
    return (struct words){(const uint8_t *)importer->chain, words};
}

void importer_add_sample(struct importer *importer, const struct imported_sample *sample)
{
    const struct event_form *event = &importer->events.items[sample->event];
    frame_handles_flush(&importer->frames);
    struct words chain = make_chain(importer);
    enum stack_fault fault = importer->is_truncated ? STACK_IMPORT_LIMIT : STACK_WHOLE;
    uint32_t own = importer->own_handle ?: importer->depth ? importer->stack[importer->own] : 0;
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
        .chain = chain,
    };
    if (event->attr.sample_type & PERF_SAMPLE_TID)
        place_sample(importer, event, sample, &made);
    encode_sample(&importer->records, &event->attr, &made);
}
