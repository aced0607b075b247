#include "import/input.h"

#include "base/file.h"
#include "base/output.h"
#include "import/content.h"
#include "import/remote/address.h"
#include "import/remote/selection.h"
#include "perfdata/pipe.h"

static const struct input_kind *const kinds[] = {
#define INPUT(name) &name##_input,
#include "import/inputs.def"
#undef INPUT
};

static struct error *refuse_packed(UNUSED struct perf_file *file,
                                   UNUSED const struct input_request *request)
{
    return error_create("it is a perf.data recording in gzip; unpack it with gunzip");
}

static const struct input_kind *recognise(struct bytes head)
{
    static const struct input_kind packed_recording = {.open = refuse_packed};
    AUTO_OUTPUT struct output unpacked = OUTPUT_MEMORY;
    if (is_gzip(head)) {
        CLEANUP(content_deinit) struct content content;
        content_init_parts(&content, head, -1);
        content_read(&content, &unpacked, INPUT_HEAD_SIZE);
        head = output_contents(&unpacked);
        if (perf_data_input.recognise(head))
            return &packed_recording;
    }
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (kinds[i]->recognise && kinds[i]->recognise(head))
            return kinds[i];
    }
    return NULL;
}

/* A pipe of perf records may be live, and is not waited for beyond its magic. */
static struct error *find_kind(struct stream *stream, const struct input_kind **kind)
{
    if (stream->seekable) {
        AUTO_FREE uint8_t *head = xmalloc(INPUT_HEAD_SIZE);
        ssize_t size = pread_fully(stream->fd, head, INPUT_HEAD_SIZE, 0);
        *kind = recognise((struct bytes){head, (size_t)MAX(size, 0)});
        return NULL;
    }
    TRY(pipe_extend_head(stream, PIPE_HEADER_SIZE));
    if (!perf_data_input.recognise((struct bytes){stream->head, stream->file_size}))
        TRY(pipe_extend_head(stream, INPUT_HEAD_SIZE));
    *kind = recognise((struct bytes){stream->head, MIN(stream->file_size, INPUT_HEAD_SIZE)});
    return NULL;
}

static struct error *open_store(struct perf_file *file, struct input_request request)
{
    *file = (struct perf_file){0};
    CLEANUP(store_address_deinit) struct store_address address;
    TRY(store_address_parse(&address, request.path));
    request.address = &address;
    file->name = xstrdup(request.path);
    vector_push(&file->streams, (struct stream){.fd = -1});
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!kinds[i]->store || strcmp(kinds[i]->store, address.kind) != 0)
            continue;
        struct error *error = kinds[i]->open(file, &request);
        return error ? error_wrap(error, "%s", address.name) : NULL;
    }
    return error_usage("stint cannot read a store of the kind '%s', only ClickHouse; give an "
                       "address such as clickhouse+http://db:8123",
                       address.kind);
}

struct error *input_open(struct perf_file *file, const struct input_request *request)
{
    recording_info_init(request->info, false);
    if (is_store_address(request->path) && !file_exists(request->path))
        return open_store(file, *request);
    const char *flag = request->selection ? store_selection_flag(request->selection) : NULL;
    if (flag)
        return error_usage("%s chooses among the profiles of a store, and %s is not one; leave it "
                           "out, or put the choice in the store's address, as in ?service=shop",
                           flag, request->path);
    TRY(perf_file_open(file, request->path, request->force));
    const struct input_kind *kind = NULL;
    struct error *error = find_kind(&file->streams.items[0], &kind);
    /* A recording whose start is damaged can still be told by its seals. */
    error = error ?: (kind ?: &perf_data_input)->open(file, request);
    return error ? error_wrap(error, "%s", file->name) : NULL;
}

struct conversion {
    struct converter converter;
    struct output records;
    size_t given;
};

static size_t read_converted(void *context, uint8_t *buffer, size_t size)
{
    struct conversion *conversion = context;
    struct output *records = &conversion->records;
    if (conversion->given == records->size) {
        conversion->given = records->size = 0;
        conversion->converter.convert(conversion->converter.context, records);
    }
    size = MIN(size, records->size - conversion->given);
    if (size)
        memcpy(buffer, records->data + conversion->given, size);
    conversion->given += size;
    return size;
}

static bool is_ready(UNUSED void *context)
{
    return true;
}

static void destroy_conversion(void *context)
{
    struct conversion *conversion = context;
    conversion->converter.destroy(conversion->converter.context);
    output_deinit(&conversion->records);
    free(conversion);
}

void input_convert(struct perf_file *file, struct converter converter)
{
    struct conversion *conversion = NEW(struct conversion);
    *conversion = (struct conversion){.converter = converter, .records = OUTPUT_MEMORY};
    struct stream *stream = &file->streams.items[0];
    view_close(&stream->view);
    *stream = (struct stream){.fd = stream->fd,
                              .head = stream->head,
                              .end = UINT64_MAX,
                              .source = {.read = read_converted,
                                         .is_ready = is_ready,
                                         .destroy = destroy_conversion,
                                         .context = conversion}};
    file->is_pipe_format = true;
}
