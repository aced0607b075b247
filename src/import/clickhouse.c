/* The profiles that push has put into ClickHouse. The server filters and adds up, and answers with
 * one row for each stack and command. */
#include "import/clickhouse.h"

#include <errno.h>

#include "base/file.h"
#include "import/importer.h"
#include "import/remote/clickhouse_query.h"

#define PATIENCE 300
#define MOST_STORED_EVENTS 256
#define LONGEST_EVENT_NAME 256
#define LARGEST_TOTAL 0x1p63
#define ANY_KERNEL_ADDRESS UINT64_C(0xffffffff80000000)
#define EVICTION_SIZE ((size_t)1 << 20)

struct stored_sum {
    uint64_t stack;
    struct text event, unit, name, host;
    uint64_t samples, weight;
    double rough_weight;
};

struct stored_event {
    struct text name, unit;
    double samples, weight;
};

struct store_reader {
    struct importer *importer;
    struct mapped_file sums, stacks;
    struct cursor next_stack;
    VECTOR(struct stored_event) events;
    u64_table waiting; /* by stack: the offset of its first sum, until those are given */
    const uint8_t *evicted;
    const char *name;
    struct warnings *warnings;
    bool has_hosts, is_described;
};

static struct text take_text(struct cursor *cursor)
{
    uint64_t size = cursor_uleb128(cursor);
    const char *data = (const char *)cursor_take(cursor, size);
    return data ? (struct text){data, strnlen(data, size)} : text_of("");
}

static struct stored_sum take_sum(struct cursor *cursor)
{
    struct stored_sum sum = {.stack = cursor_u64(cursor)};
    sum.event = take_text(cursor);
    sum.unit = take_text(cursor);
    sum.name = take_text(cursor);
    sum.host = take_text(cursor);
    sum.samples = cursor_u64(cursor);
    sum.weight = cursor_u64(cursor);
    memcpy(&sum.rough_weight, &(uint64_t){cursor_u64(cursor)}, sizeof sum.rough_weight);
    return sum;
}

static struct cursor cursor_over(const struct mapped_file *file, size_t offset)
{
    struct cursor cursor = cursor_make(file->bytes.data, file->bytes.size, false);
    cursor_take(&cursor, offset);
    return cursor;
}

static bool is_same_text(struct text a, struct text b)
{
    return a.size == b.size && !memcmp(a.data, b.data, a.size);
}

/* Its index, or the number of events if it is not among them. */
static uint32_t find_event(const struct store_reader *reader, const struct stored_sum *sum)
{
    uint32_t index = 0;
    vector_for_each (event, &reader->events) {
        if (is_same_text(event->name, sum->event) && is_same_text(event->unit, sum->unit))
            break;
        index++;
    }
    return index;
}

static int compare_events(const void *left, const void *right)
{
    const struct stored_event *a = left, *b = right;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->name.data, b->name.data);
}

static struct error *refuse_answer(void)
{
    return error_create("its answer is not one of ClickHouse's, or the tables are not as push "
                        "made them; check the address");
}

static struct error *index_sums(struct store_reader *reader)
{
    uint64_t previous = 0;
    for (struct cursor cursor = cursor_over(&reader->sums, 0); cursor_left(&cursor);) {
        size_t offset = reader->sums.bytes.size - cursor_left(&cursor);
        struct stored_sum sum = take_sum(&cursor);
        if (cursor.failed || sum.stack < previous)
            return refuse_answer();
        if (!offset || sum.stack != previous)
            u64_table_get(&reader->waiting, sum.stack)->value = offset;
        previous = sum.stack;
        reader->has_hosts |= sum.host.size > 0;
        uint32_t index = find_event(reader, &sum);
        if (index == MOST_STORED_EVENTS)
            return error_create("it has more events than the limit of %d; choose fewer profiles",
                                MOST_STORED_EVENTS);
        if (index == reader->events.count)
            vector_push(&reader->events,
                        (struct stored_event){.name = sum.event, .unit = sum.unit});
        struct stored_event *event = &reader->events.items[index];
        event->samples += (double)sum.samples;
        event->weight += MAX(sum.rough_weight, (double)sum.weight);
        if (!(event->weight < LARGEST_TOTAL && event->samples < LARGEST_TOTAL))
            return error_create("the profiles add up to more than the limit of 2^63, which is 292 "
                                "years of CPU time; choose a shorter period");
    }
    vector_sort(&reader->events, compare_events);
    return reader->events.count ? NULL : refuse_answer();
}

static void describe(struct store_reader *reader)
{
    unsigned lacks = LACKS_PIDS | LACKS_TIDS | LACKS_CPUS | LACKS_TIMES | LACKS_LINES |
                     (reader->has_hosts ? LACKS_ONE_HOST : 0);
    vector_for_each (event, &reader->events) {
        AUTO_FREE char *name =
            xstrndup(event->name.data, MIN(event->name.size, LONGEST_EVENT_NAME));
        importer_add_event(
            reader->importer,
            &(struct imported_event){
                .name = *name ? name : "[unknown]",
                .lacks = lacks | (text_is(event->unit, UNIT_OF_SAMPLES) ? LACKS_PERIODS : 0),
                .counts_time = text_is(event->unit, UNIT_OF_TIME),
                .has_stacks = true,
                .is_counted = true});
    }
    importer_add_feature(reader->importer, FEATURE_HOSTNAME, "[all hosts]");
    reader->is_described = true;
}

/* A sum that is too large for one record is split over several. */
static void add_sum(struct store_reader *reader, struct stored_sum sum)
{
    struct imported_sample sample = {.event = find_event(reader, &sum),
                                     .comm = sum.name.size ? sum.name : text_of("[none]"),
                                     .host = sum.host};
    for (uint64_t parts = 1 + MAX(sum.samples, sum.weight) / (IMPORTED_VALUE_LIMIT / 2); parts;
         parts--) {
        sum.samples -= sample.count = sum.samples / parts;
        sum.weight -= sample.period = sum.weight / parts;
        importer_add_sample(reader->importer, &sample);
    }
}

/* With the importer's present stack. */
static void add_sums(struct store_reader *reader, uint64_t stack)
{
    struct cursor cursor =
        cursor_over(&reader->sums, u64_table_find(&reader->waiting, stack)->value);
    while (cursor_left(&cursor)) {
        struct stored_sum sum = take_sum(&cursor);
        if (sum.stack != stack)
            break;
        add_sum(reader, sum);
    }
    table_remove(&reader->waiting, &stack);
}

/* An array of strings, as a cursor at its first. */
static struct cursor take_texts(struct cursor *cursor, uint64_t *count)
{
    *count = cursor_uleb128(cursor);
    struct cursor first = *cursor;
    for (uint64_t i = 0; i < *count && !cursor->failed; i++)
        take_text(cursor);
    return first;
}

static void read_stack(struct store_reader *reader)
{
    struct cursor *cursor = &reader->next_stack;
    uint64_t id = cursor_u64(cursor), depth, object_count;
    struct cursor functions = take_texts(cursor, &depth),
                  objects = take_texts(cursor, &object_count);
    uint64_t flag_count = cursor_uleb128(cursor);
    const uint8_t *flags = cursor_take(cursor, flag_count);
    if (cursor->failed || !depth || object_count != depth || flag_count != depth ||
        !u64_table_find(&reader->waiting, id))
        return;
    importer_begin_stack(reader->importer);
    bool has_own = false;
    for (uint64_t i = 0; i < depth; i++) {
        struct imported_frame frame = {.function = take_text(&functions),
                                       .object = take_text(&objects),
                                       .address =
                                           flags[i] & STORED_FRAME_KERNEL ? ANY_KERNEL_ADDRESS : 0};
        const char *problem = importer_push_frame(reader->importer, &frame);
        if (problem) {
            warnings_add_damage(reader->warnings, "limit", "%s: %s", reader->name, problem);
            return;
        }
        if (!has_own && !(flags[i] & STORED_FRAME_INLINED))
            importer_mark_own_frame(reader->importer);
        has_own |= !(flags[i] & STORED_FRAME_INLINED);
    }
    add_sums(reader, id);
}

static void add_sums_without_stack(struct store_reader *reader)
{
    warnings_add_damage(
        reader->warnings, "missing_stacks",
        "%s: some samples count as [missing stack], because " STACKS_TABLE
        " has no usable row for them; keep its days as long as those of " SAMPLES_TABLE,
        reader->name);
    const struct text name = text_of("[missing stack]");
    importer_begin_stack(reader->importer);
    importer_push_frame(reader->importer,
                        &(struct imported_frame){.function = name, .object = name});
    add_sums(reader, vector_last(&reader->waiting)->key);
}

static bool step(void *context)
{
    struct store_reader *reader = context;
    if (!reader->is_described)
        describe(reader);
    else if (cursor_left(&reader->next_stack))
        read_stack(reader);
    else if (reader->waiting.count)
        add_sums_without_stack(reader);
    size_t passed = (size_t)(reader->next_stack.at - reader->evicted);
    if (passed >= EVICTION_SIZE) {
        mapped_file_evict(&reader->stacks, (struct bytes){reader->evicted, passed});
        reader->evicted += passed;
    }
    return reader->waiting.count;
}

static void destroy(void *context)
{
    struct store_reader *reader = context;
    mapped_file_deinit(&reader->sums);
    mapped_file_deinit(&reader->stacks);
    vector_deinit(&reader->events);
    table_deinit(&reader->waiting);
    free(reader);
}

struct error *clickhouse_import(struct perf_file *file, struct mapped_file sums,
                                struct mapped_file stacks, struct warnings *warnings)
{
    struct store_reader *reader = NEW(struct store_reader);
    *reader = (struct store_reader){.sums = sums,
                                    .stacks = stacks,
                                    .next_stack = cursor_over(&stacks, 0),
                                    .name = file->name,
                                    .warnings = warnings};
    reader->evicted = reader->next_stack.at;
    reader->importer = importer_start(
        file, (struct importer_source){.context = reader, .step = step, .destroy = destroy});
    return index_sums(reader);
}

static struct error *download(const struct clickhouse *server,
                              const struct store_selection *selection, struct mapped_file *sums,
                              struct mapped_file *stacks)
{
    AUTO_CLOSE int sums_fd = -1, stacks_fd = -1;
    TRY(file_open_scratch(&sums_fd));
    TRY(file_open_scratch(&stacks_fd));
    AUTO_OUTPUT struct output sums_output = OUTPUT_FD(sums_fd, "a temporary file");
    AUTO_OUTPUT struct output stacks_output = OUTPUT_FD(stacks_fd, "a temporary file");
    TRY(clickhouse_query(server, selection, &sums_output, &stacks_output));
    if (mapped_file_open_fd(sums, sums_fd) && mapped_file_open_fd(stacks, stacks_fd))
        return NULL;
    struct error *error = error_system(errno, "cannot read a temporary file");
    mapped_file_deinit(sums);
    return error;
}

static struct error *open_input(struct perf_file *file, const struct input_request *request)
{
    CLEANUP(store_selection_deinit) struct store_selection selection;
    TRY(store_selection_merge(&selection, request->selection ?: &(struct store_selection){0},
                              &request->address->parameters));
    CLEANUP(http_client_destroyp) struct http_client *http = NULL;
    TRY(http_client_create(&selection.http, &http));
    const struct clickhouse server = {
        .address = request->address, .http = http, .patience = PATIENCE};
    struct mapped_file sums = {0}, stacks = {0};
    TRY(download(&server, &selection, &sums, &stacks));
    return clickhouse_import(file, sums, stacks, request->warnings);
}

const struct input_kind clickhouse_input = {.store = "clickhouse", .open = open_input};
