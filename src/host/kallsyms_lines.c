#include "host/kallsyms_lines.h"

#include "base/file.h"

/* Enough for the per-CPU variables that older kernels list before _text. */
#define EARLY_PART 49152

/* The kernel formats each line when it is read, so this reads no further than it must. */
struct stream {
    FILE *file;
    char *buffer;
    size_t capacity, position;
};

static void stream_deinit(struct stream *stream)
{
    fclosep(&stream->file);
    free(stream->buffer);
}

static bool stream_next(struct stream *stream, struct kallsyms_line *line)
{
    ssize_t size;
    while (stream->file && (size = getline(&stream->buffer, &stream->capacity, stream->file)) > 0) {
        stream->position += (size_t)size;
        struct cursor text = cursor_make(stream->buffer, (size_t)size, false);
        if (kallsyms_next_line(&text, line))
            return true;
    }
    return false;
}

static bool is_kernel_symbol(const struct kallsyms_line *line, const char *name)
{
    return !cursor_left(&line->module) && cursor_left(&line->name) == strlen(name) &&
           !memcmp(line->name.at, name, strlen(name));
}

bool kallsyms_early_address(const char *path, const char *name, uint64_t *address)
{
    CLEANUP(stream_deinit) struct stream stream = {.file = fopen(path, "re")};
    for (struct kallsyms_line line; stream_next(&stream, &line) && stream.position <= EARLY_PART;) {
        *address = line.address;
        if (line.address && (!name || is_kernel_symbol(&line, name)))
            return true;
    }
    return false;
}

bool kallsyms_shows_addresses(const char *path)
{
    uint64_t address;
    return kallsyms_early_address(path, NULL, &address);
}

uint64_t kallsyms_text_start(const char *path, const char **name)
{
    CLEANUP(stream_deinit) struct stream stream = {.file = fopen(path, "re")};
    uint64_t start = 0;
    for (struct kallsyms_line line; stream_next(&stream, &line);) {
        if (is_kernel_symbol(&line, "_text")) {
            *name = "_text";
            return line.address;
        }
        if (is_kernel_symbol(&line, "_stext")) {
            *name = "_stext";
            start = line.address;
        } else if (start && line.address > start) {
            break;
        }
    }
    return start;
}
