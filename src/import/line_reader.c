#include "import/line_reader.h"

#include "base/escape.h"
#include "import/input.h"
#include "import/text.h"

#define MOST_LINES_NAMED 8

void line_reader_init(struct line_reader *reader, const struct perf_file *file,
                      struct warnings *warnings)
{
    *reader =
        (struct line_reader){.name = file->name, .warnings = warnings, .buffer = OUTPUT_MEMORY};
    content_init(&reader->content, &file->streams.items[0]);
}

void line_reader_refuse(struct line_reader *reader, uint64_t number, const char *reason)
{
    if (++reader->refused <= MOST_LINES_NAMED)
        warnings_add_damage(reader->warnings, "damaged", "%s: line %" PRIu64 " is left out: %s",
                            reader->name, number, reason);
}

/* Files that were joined have a mark at the start of each. */
static void trim(struct line *line, char *text, char *end)
{
    while (end > text && is_blank(end[-1]))
        end--;
    *end = '\0';
    if (*text == *BYTE_ORDER_MARK && !strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    size_t tabs = 0, indent = 0;
    for (; is_blank(*text); text++) {
        tabs += *text == '\t';
        indent = *text == ' ' ? indent + 1 : 0;
    }
    line->text = text;
    line->length = (size_t)(end - text);
    line->tabs = tabs;
    line->indent = indent;
}

/* A carriage return ends the lines only of a text that starts without any line feed. */
static char newline_of(const char *text, size_t size)
{
    return !memchr(text, '\n', size) && memchr(text, '\r', size) ? '\r' : '\n';
}

/* Where the input breaks off, the rest of its last line is missing, so that line is dropped. */
static void read_more(struct line_reader *reader)
{
    struct output *buffer = &reader->buffer;
    reader->ended = !content_read_on(&reader->content, buffer, reader->at);
    reader->at = 0;
    if (reader->ended && reader->content.problem)
        warnings_add_damage(reader->warnings, "truncated",
                            "%s cannot be read after line %" PRIu64 ": %s; copy it again",
                            reader->name, reader->number, reader->content.problem);
    else if (reader->ended && buffer->size)
        output_char(buffer, reader->newline);
}

struct bytes line_reader_head(struct line_reader *reader)
{
    read_more(reader);
    return output_contents(&reader->buffer);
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

bool line_reader_next(struct line_reader *reader, struct line *line)
{
    *line = (struct line){0};
    for (;;) {
        bool too_long = false;
        char *end = find_line_end(reader, &too_long);
        if (!end)
            return false;
        char *text = reader->buffer.data + reader->at;
        size_t length = (size_t)(end - text);
        reader->at += length + 1;
        line->number = ++reader->number;
        if (too_long || length > LONGEST_LINE) {
            line_reader_refuse(reader, line->number, "it is longer than the limit of 4 MB");
        } else if (memchr(text, '\0', length)) {
            line_reader_refuse(reader, line->number, "it is not text");
        } else {
            trim(line, text, end);
            if (line->length)
                return true;
            line->follows_blank = true;
        }
    }
}

void line_reader_finish(struct line_reader *reader)
{
    if (reader->refused > MOST_LINES_NAMED)
        warnings_add_damage(reader->warnings, "damaged", "%s: %" PRIu64 " more lines are left out",
                            reader->name, reader->refused - MOST_LINES_NAMED);
}

void line_reader_deinit(struct line_reader *reader)
{
    content_deinit(&reader->content);
    output_deinit(&reader->buffer);
}

void head_lines_split(struct head_lines *head, struct bytes bytes)
{
    *head = (struct head_lines){.text = xcalloc(bytes.size + 1, 1)};
    if (bytes.size)
        memcpy(head->text, bytes.data, bytes.size);
    char *last = head->text + bytes.size, newline = newline_of(head->text, bytes.size);
    bool follows_blank = false;
    for (char *at = head->text, *end; at < last; at = end + 1) {
        end = memchr(at, newline, (size_t)(last - at)) ?: last;
        struct line line = {.follows_blank = follows_blank,
                            .is_cut = end == last && bytes.size >= INPUT_HEAD_SIZE};
        bool is_text = !memchr(at, 0, (size_t)(end - at));
        trim(&line, at, end);
        follows_blank = !line.length;
        if (!is_text)
            head->binary_lines++;
        else if (line.length)
            vector_push(&head->lines, line);
    }
}

void head_lines_deinit(struct head_lines *head)
{
    vector_deinit(&head->lines);
    free(TAKE(head->text));
}
