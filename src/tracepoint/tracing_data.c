/* Writes perf's tracing data, version 0.6. */
#include "tracepoint/tracing_data.h"

#include "base/file.h"
#include "base/parse.h"
#include "host/tracefs_root.h"
#include "tracepoint/format.h"
#include "tracepoint/tracefs.h"

#define LARGEST_FILE ((size_t)16 << 20)

static void put_terminated(struct output *output, const char *text, size_t length)
{
    output_bytes(output, text, length);
    output_char(output, '\0');
}

static void put_sized(struct output *output, const char *text)
{
    output_u64(output, strlen(text));
    output_string(output, text);
}

static struct error *put_header_file(struct output *output, const char *root, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/events/%s", root, name);
    AUTO_FREE char *text = NULL;
    TRY(file_read(path, LARGEST_FILE, &text, NULL));
    put_terminated(output, name, strlen(name));
    put_sized(output, text);
    return NULL;
}

/* Where the run of sorted tracepoints that share a system with the one at `first` ends. */
static size_t end_of_system(const string_list *sorted, size_t first)
{
    size_t length = strcspn(sorted->items[first], ":") + 1, end = first + 1;
    while (end < sorted->count && !strncmp(sorted->items[first], sorted->items[end], length))
        end++;
    return end;
}

/* Notes whether a format may print a string by its address in the kernel. */
static struct error *put_formats(struct output *output, const string_list *sorted, size_t first,
                                 size_t end, bool *needs_strings)
{
    output_u32(output, (uint32_t)(end - first));
    for (size_t i = first; i < end; i++) {
        AUTO_FREE char *text = NULL;
        TRY(tracefs_read(sorted->items[i], "format", &text));
        put_sized(output, text);
        *needs_strings |= strstr(text, "char *") && strstr(text, "%s");
    }
    return NULL;
}

static struct error *put_systems(struct output *output, const string_list *tracepoints,
                                 bool *needs_strings)
{
    CLEANUP(string_list_deinit) string_list sorted = {0}, ftrace = {0}, others = {0};
    vector_for_each (name, tracepoints)
        string_list_add(&sorted, *name);
    string_list_sort(&sorted);
    for (size_t i = 0; i < sorted.count; i++) {
        if (!i || strcmp(sorted.items[i], sorted.items[i - 1]) != 0)
            string_list_add(after_prefix(sorted.items[i], "ftrace:") ? &ftrace : &others,
                            sorted.items[i]);
    }
    TRY(put_formats(output, &ftrace, 0, ftrace.count, needs_strings));

    uint32_t systems = 0;
    for (size_t i = 0; i < others.count; i = end_of_system(&others, i))
        systems++;
    output_u32(output, systems);
    for (size_t i = 0; i < others.count; i = end_of_system(&others, i)) {
        put_terminated(output, others.items[i], strcspn(others.items[i], ":"));
        TRY(put_formats(output, &others, i, end_of_system(&others, i), needs_strings));
    }
    return NULL;
}

struct error *tracing_data_build(const string_list *tracepoints, struct output *output)
{
    const char *root;
    TRY(tracefs_root(&root));
    output_string(output, TRACING_DATA_MAGIC);
    put_terminated(output, "0.6", strlen("0.6"));
    output_char(output, TRACING_DATA_BIG_ENDIAN);
    output_char(output, sizeof(long));
    output_u32(output, (uint32_t)getpagesize());
    TRY(put_header_file(output, root, "header_page"));
    TRY(put_header_file(output, root, "header_event"));
    bool needs_strings = false;
    TRY(put_systems(output, tracepoints, &needs_strings));
    output_u32(output, 0); /* kallsyms */

    AUTO_FREE char *path = xasprintf("%s/printk_formats", root);
    AUTO_FREE char *strings = NULL;
    size_t size = 0;
    if (needs_strings && error_discard(file_read(path, LARGEST_FILE, &strings, &size)))
        size = 0; /* such strings then print as addresses */
    output_u32(output, (uint32_t)size);
    if (size)
        output_bytes(output, strings, size);
    output_u64(output, 0); /* saved command lines: a recording has its own */
    return NULL;
}
