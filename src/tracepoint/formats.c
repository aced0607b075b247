/* The set of formats, and reading it from perf's tracing data. */
#include <fnmatch.h>

#include "base/table.h"
#include "tracepoint/printer.h"
#include "tracepoint/tracing_data.h"

#define BEYOND_ANY_SAMPLE (UINT16_MAX + 1)

struct trace_formats {
    struct arena arena;
    u64_table by_id;
    VECTOR(struct trace_origin *) origins;
};

struct trace_formats *trace_formats_create(void)
{
    return NEW(struct trace_formats);
}

void trace_formats_destroy(struct trace_formats *formats)
{
    if (!formats)
        return;
    vector_for_each (entry, &formats->by_id)
        trace_printer_destroy(((struct trace_format *)entry->pointer)->printer);
    vector_for_each (origin, &formats->origins)
        vector_deinit(&(*origin)->strings);
    vector_deinit(&formats->origins);
    table_deinit(&formats->by_id);
    arena_deinit(&formats->arena);
    free(formats);
}

const struct trace_format *trace_formats_find(const struct trace_formats *formats, uint64_t id)
{
    const struct u64_entry *entry = u64_table_find(&formats->by_id, id);
    return entry ? entry->pointer : NULL;
}

void trace_formats_hide_fields(struct trace_formats *formats,
                               bool (*is_chosen)(const struct trace_field *field))
{
    vector_for_each (entry, &formats->by_id) {
        const struct trace_format *format = entry->pointer;
        for (size_t i = 0; i < format->field_count; i++) {
            if (is_chosen(&format->fields[i]))
                ((struct trace_field *)format->fields)[i].offset = BEYOND_ANY_SAMPLE;
        }
    }
}

static struct bytes take_bytes(struct cursor *cursor, uint64_t size)
{
    struct cursor part = cursor_split(cursor, size);
    return (struct bytes){part.at, cursor_left(&part)};
}

/* A malformed format costs only itself, because its size is known. */
static struct error *read_system(struct trace_formats *formats, struct cursor *cursor,
                                 const struct trace_origin *origin, const char *system)
{
    struct error *error = NULL;
    system = arena_string(&formats->arena, system);
    for (uint32_t count = cursor_u32(cursor); count; count--) {
        struct bytes text = take_bytes(cursor, cursor_u64(cursor));
        if (cursor->failed)
            break;
        struct trace_format format = {.system = system};
        const char *print_format;
        struct error *fault =
            format_text_parse(text, origin, &formats->arena, &format, &print_format);
        if (fault) {
            error = error_first(error, fault);
        } else if (!trace_formats_find(formats, format.id)) {
            format.printer = trace_printer_create(print_format, origin);
            u64_table_get(&formats->by_id, format.id)->pointer =
                arena_copy(&formats->arena, &format, sizeof format);
        }
    }
    return error;
}

static int compare_strings(const void *left, const void *right)
{
    const struct trace_string *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : strcmp(a->text, b->text);
}

/* Lines of the form: 0xffffffff830f0800 : "rcu_preempt" */
static void read_strings(struct bytes text, struct arena *arena, struct trace_origin *origin)
{
    for (char *rest = arena_substring(arena, (const char *)text.data, text.size); rest;) {
        char *line = strsep(&rest, "\n");
        char *open = strchr(line, '"'), *close = strrchr(line, '"');
        if (open == close)
            continue;
        if (close - open > 2 && close[-2] == '\\' && close[-1] == 'n')
            close -= 2;
        *close = '\0';
        vector_push(&origin->strings, (struct trace_string){strtoull(line, NULL, 16), open + 1});
    }
    vector_sort(&origin->strings, compare_strings);
}

/* The stated size of a long is that of the recorder, which may be a 32-bit program on a 64-bit
 * kernel. The kernel's shows in the page header's commit field. */
static unsigned kernel_long_size(struct bytes header_page, unsigned stated)
{
    AUTO_FREE char *text = xstrndup((const char *)header_page.data, header_page.size);
    const char *commit = strstr(text, " commit;");
    const char *size = commit ? strstr(commit, "size:") : NULL;
    return (size ? strtoul(size + strlen("size:"), NULL, 10) : stated) == 4 ? 4 : 8;
}

static struct error *read_preamble(struct cursor *cursor, struct trace_origin *origin)
{
    const uint8_t *magic = cursor_take(cursor, strlen(TRACING_DATA_MAGIC));
    if (!magic || memcmp(magic, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC)) != 0)
        return error_create("the tracing data lacks its signature");
    cursor_string(cursor); /* versions differ only in what follows the parts that we read */
    cursor->swap = origin->swap = (cursor_u8(cursor) != 0) != TRACING_DATA_BIG_ENDIAN;
    unsigned long_size = cursor_u8(cursor);
    cursor_u32(cursor); /* the size of a page */
    bool labelled = !strcmp(cursor_string(cursor), "header_page");
    origin->long_size = kernel_long_size(take_bytes(cursor, cursor_u64(cursor)), long_size);
    labelled &= !strcmp(cursor_string(cursor), "header_event");
    take_bytes(cursor, cursor_u64(cursor));
    return labelled ? NULL : error_create("the tracing data has a malformed header");
}

struct error *trace_formats_add_tracing_data(struct trace_formats *formats, struct bytes data)
{
    struct cursor cursor = cursor_make(data.data, data.size, false);
    struct trace_origin *origin = ARENA_NEW(&formats->arena, struct trace_origin);
    vector_push(&formats->origins, origin);
    TRY(read_preamble(&cursor, origin));

    struct error *error = read_system(formats, &cursor, origin, "ftrace");
    for (uint32_t count = cursor_u32(&cursor); count && !cursor.failed; count--)
        error = error_first(error, read_system(formats, &cursor, origin, cursor_string(&cursor)));
    take_bytes(&cursor, cursor_u32(&cursor)); /* kallsyms, which perf leaves empty */
    read_strings(take_bytes(&cursor, cursor_u32(&cursor)), &formats->arena, origin);
    if (cursor.failed)
        return error_first(error, error_create("the tracing data is cut short"));
    return error;
}

bool trace_format_matches(const struct trace_format *format, const char *glob)
{
    AUTO_FREE char *name = format ? xasprintf("%s:%s", format->system, format->name) : NULL;
    return name && !fnmatch(glob, name, 0);
}
