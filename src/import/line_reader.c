#include "import/line_reader.h"

#include <errno.h>

#include "base/file.h"
#include "base/parse.h"
#include "import/input.h"

#define PIECE_SIZE ((size_t)256 << 10)
#define MOST_LINES_NAMED 8
#define LINES_TO_RECOGNISE 20
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"

void line_reader_init(struct line_reader *reader, const struct perf_file *file,
                      struct warnings *warnings)
{
    const struct stream *stream = &file->streams.items[0];
    *reader = (struct line_reader){
        .fd = stream->fd, .name = file->name, .warnings = warnings, .buffer = OUTPUT_MEMORY};
    if (stream->seekable)
        lseek(stream->fd, 0, SEEK_SET);
    else
        output_bytes(&reader->buffer, stream->head, stream->file_size);
}

void line_reader_refuse(struct line_reader *reader, const char *reason)
{
    if (++reader->refused <= MOST_LINES_NAMED)
        warnings_add_damage(reader->warnings, "damaged", "%s: line %" PRIu64 " is left out: %s",
                            reader->name, reader->number, reason);
}

/* Files that were joined have a mark at the start of each. */
static char *trim(char *line, size_t length)
{
    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    line += after_prefix(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return line + strspn(line, BLANKS);
}

/* A carriage return ends the lines only of a text that starts without any line feed. */
static char newline_of(const char *text, size_t size)
{
    return !memchr(text, '\n', size) && memchr(text, '\r', size) ? '\r' : '\n';
}

static void read_more(struct line_reader *reader)
{
    struct output *buffer = &reader->buffer;
    buffer->size -= reader->at;
    if (buffer->size)
        memmove(buffer->data, buffer->data + reader->at, buffer->size);
    reader->at = 0;
    ssize_t size = read_fully(reader->fd, output_reserve(buffer, PIECE_SIZE + 1), PIECE_SIZE);
    if (size < 0)
        warnings_add_damage(reader->warnings, "truncated",
                            "%s cannot be read after line %" PRIu64 ": %s", reader->name,
                            reader->number, strerror(errno));
    buffer->size += (size_t)MAX(size, 0);
    reader->ended = size <= 0;
    if (reader->ended && buffer->size)
        output_char(buffer, reader->newline);
}

/* The end of the line at `at`, or NULL after the last. The start of one that is too long is
 * dropped. */
static char *find_line_end(struct line_reader *reader, bool *too_long)
{
    struct output *buffer = &reader->buffer;
    for (;; read_more(reader)) {
        size_t left = buffer->size - reader->at;
        if (left && !reader->newline)
            reader->newline = newline_of(buffer->data, left);
        char *end = left ? memchr(buffer->data + reader->at, reader->newline, left) : NULL;
        if (end || reader->ended)
            return end;
        if (left > LONGEST_LINE) {
            *too_long = true;
            reader->at = buffer->size - 1;
        }
    }
}

char *line_reader_next(struct line_reader *reader)
{
    for (;;) {
        bool too_long = false;
        char *end = find_line_end(reader, &too_long);
        if (!end)
            break;
        char *line = reader->buffer.data + reader->at;
        size_t length = (size_t)(end - line);
        reader->at += length + 1;
        reader->number++;
        if (too_long || length > LONGEST_LINE)
            line_reader_refuse(reader, "it is longer than the limit of 4 MB");
        else if (memchr(line, '\0', length))
            line_reader_refuse(reader, "it is not text");
        else if (*(line = trim(line, length)))
            return line;
    }
    if (reader->refused > MOST_LINES_NAMED)
        warnings_add_damage(reader->warnings, "damaged", "%s: %" PRIu64 " more lines are left out",
                            reader->name, reader->refused - MOST_LINES_NAMED);
    return NULL;
}

void line_reader_deinit(struct line_reader *reader)
{
    output_deinit(&reader->buffer);
}

bool head_is_made_of(struct bytes head, bool (*accepts)(char *line, bool is_cut))
{
    if (!head.size || memchr(head.data, '\0', head.size))
        return false;
    AUTO_FREE char *text = xstrndup((const char *)head.data, head.size);
    const char newline[] = {newline_of(text, head.size), '\0'};
    char *rest = text;
    size_t tried = 0, accepted = 0;
    while (rest && tried < LINES_TO_RECOGNISE) {
        char *line = strsep(&rest, newline);
        line = trim(line, strlen(line));
        if (!*line || *line == '#')
            continue;
        tried++;
        accepted += accepts(line, !rest && head.size == INPUT_HEAD_SIZE);
    }
    return accepted && 2 * accepted >= tried;
}
