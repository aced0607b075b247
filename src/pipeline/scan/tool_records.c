#include "pipeline/scan/tool_records.h"

#include "base/parse.h"
#include "perfdata/kernel_symbols.h"
#include "pipeline/scan/scanner.h"

#define LARGEST_PREAMBLE ((size_t)512 << 20)
#define MOST_RECORDED_WARNINGS 1000

/* What a pipe said of itself before its first seal has no checksum, so this copy replaces it. */
static struct error *end_preamble(struct recording *recording, struct cursor payload)
{
    struct scanner *scanner = recording->scanner;
    AUTO_OUTPUT struct output preamble = scanner->preamble;
    scanner->preamble = OUTPUT_MEMORY;
    if (cursor_u64(&payload) != preamble.size || !scanner->reader.sealed || scanner->has_preamble ||
        scanner->is_described)
        return NULL;
    scanner->has_preamble = true;
    if (scanner->reader.stream->sealed)
        perf_file_check_prefix(&scanner->file, cursor_u64(&payload), recording->catalog->warnings);
    recording_info_deinit(&recording->info);
    recording_info_init(&recording->info, false);
    return recording_info_add_records(&recording->info, output_contents(&preamble));
}

static void add_jit_data(struct recording *recording, struct cursor payload)
{
    int32_t pid = (int32_t)cursor_u32(&payload);
    uint32_t format = cursor_u32(&payload);
    /* What only passes a capture on needs no names, but may unwind by a jitdump. */
    if (!payload.failed &&
        (format == JIT_DUMP || (format == JIT_PERF_MAP && !recording->relay.take)))
        image_store_add_jit_data(recording->scanner->local_images, pid, format,
                                 (struct bytes){payload.at, cursor_left(&payload)});
}

static struct error *add_named_frame(struct recording *recording, struct cursor payload)
{
    uint64_t number = cursor_u32(&payload);
    struct frame_name name = {.line = cursor_u32(&payload)};
    name.function = cursor_string(&payload);
    name.object = cursor_string(&payload);
    name.file = cursor_string(&payload);
    uint64_t first_line = 0;
    name.is_language =
        cursor_left(&payload) && parse_unsigned(cursor_string(&payload), &first_line);
    name.first_line = (uint32_t)first_line;
    name.has_signature =
        cursor_left(&payload) && !strcmp(cursor_string(&payload), FRAME_HAS_SIGNATURE);
    if (payload.failed || number >= MOST_NAMED_FRAMES)
        return error_create("the name of a frame is malformed");
    /* Another recording may have the same function in another place, or with other parameters. */
    bool is_local = name.is_language || name.has_signature;
    table_get(&recording->scanner->named_frames, &number)->place = image_store_add_name(
        is_local ? recording->scanner->local_images : recording->catalog->images, &name);
    return NULL;
}

static struct error *repeat_warning(struct recording *recording, struct cursor payload)
{
    const char *code = cursor_string(&payload), *message = cursor_string(&payload);
    if (payload.failed)
        return error_create("a warning of its recorder is malformed");
    if (++recording->scanner->recorded_warnings <= MOST_RECORDED_WARNINGS)
        warnings_add(recording->catalog->warnings, code, "%s", message);
    return NULL;
}

static struct error *take_extension(struct recording *recording, struct record record)
{
    struct scanner *scanner = recording->scanner;
    struct extension extension = extension_of(record, recording->info.events.swap);
    struct cursor payload = extension.payload;
    if (recording->relay.take) {
        if (extension.kind == EXTENSION_JIT_DATA)
            add_jit_data(recording, payload);
        recording->relay.take(recording->relay.context, record);
        return NULL;
    }
    switch (extension.kind) {
    case EXTENSION_PREAMBLE:
        if (scanner->preamble.size < LARGEST_PREAMBLE)
            output_bytes(&scanner->preamble, payload.at, cursor_left(&payload));
        return NULL;
    case EXTENSION_PREAMBLE_END:
        return end_preamble(recording, payload);
    case EXTENSION_JIT_DATA:
        add_jit_data(recording, payload);
        return NULL;
    case EXTENSION_ENDING:
        scanner->ending.header_checksum = cursor_u64(&payload);
        scanner->ending.trailer_checksum = cursor_u64(&payload);
        scanner->ending.trailer_size = cursor_u64(&payload);
        scanner->has_ending = !payload.failed;
        return NULL;
    case EXTENSION_COMMAND_LINE: /* is applied in its turn, as a change of the machine */
        return NULL;
    case EXTENSION_NAMED_FRAME:
        return add_named_frame(recording, payload);
    case EXTENSION_KERNEL_SYMBOLS:
        output_bytes(&scanner->kernel_symbols, record.data, record.size);
        return NULL;
    case EXTENSION_WARNING:
        return repeat_warning(recording, payload);
    case EXTENSION_STACK_FAULT:
    case EXTENSION_COUNTED_EVENT:
    case EXTENSION_FLAGGED_EVENT:
    case EXTENSION_MORE_IDS:
    case EXTENSION_EVENT_COST:
    case EXTENSION_CPU_TIME:
        return recording_info_add_record(&recording->info, record);
    default:
        warnings_add(recording->catalog->warnings, "newer",
                     "%s has additions from a newer stint, which are left out; upgrade to use them",
                     recording->name);
        return NULL;
    }
}

static void add_deferred_chain(struct recording *recording, struct record record)
{
    struct side_record side;
    side_record_decode(&side, &recording->info.events, record);
    struct counter_key key = {side.deferred.cookie, (uint32_t)side.tid};
    struct words chain = side.deferred.chain;
    chain.data = arena_copy(&recording->info.arena, chain.data, chain.count * 8);
    table_get(&recording->scanner->deferred, &key)->chain = chain;
}

static struct error *take_record(struct recording *recording, const struct held_record *held)
{
    bool swap = recording->info.events.swap;
    struct record record = record_at(held->data, swap);
    switch (record.type) {
    case EXTENSION_RECORD:
        return take_extension(recording, record);
    case RECORD_CALLCHAIN_DEFERRED:
        add_deferred_chain(recording, record);
        return NULL;
    case RECORD_TRACING_DATA:
        return recording_info_add_feature(
            &recording->info, FEATURE_TRACING_DATA,
            cursor_make(record.data + record.size, held->moment, swap));
    case RECORD_ATTR:
        /* The events of a file were fixed before it was scanned. */
        if (!recording->scanner->file.is_pipe_format || recording->scanner->has_preamble)
            return error_create("an ATTR record stands where none can");
        return recording_info_add_record(&recording->info, record);
    default:
        return recording_info_add_record(&recording->info, record);
    }
}

struct error *tool_records_apply(struct recording *recording)
{
    vector_for_each (held, &recording->scanner->scan.tool_records) {
        CLEANUP(error_destroyp) struct error *error = take_record(recording, held);
        if (error)
            warnings_add_damage(recording->catalog->warnings, "damaged", "%s: %s", recording->name,
                                error->message);
        free(held->data);
    }
    recording->scanner->scan.tool_records.count = 0;
    if (recording->info.events.list.count == MOST_EVENTS)
        return error_create("it has more events than the limit of %d", MOST_EVENTS - 1);
    return NULL;
}

void tool_records_name_kernel(struct recording *recording)
{
    struct output *records = &recording->scanner->kernel_symbols;
    if (!records->size || !machine_kernel(recording->machine)->pieces)
        return;
    bool swap = recording->info.events.swap;
    for (size_t at = 0; at < records->size;) {
        struct record record = record_at((const uint8_t *)records->data + at, swap);
        at += record.size;
        if (!kernel_symbols_apply(recording->machine, extension_of(record, swap).payload))
            warnings_add_damage(recording->catalog->warnings, "damaged",
                                "%s: a list of kernel symbols is malformed", recording->name);
    }
    kernel_symbols_settle(recording->machine);
    records->size = 0;
}
