/* Reads a text input line by line, as people save it: with or without gzip, a byte-order mark,
 * carriage returns, blank lines, blanks around a line, or a last newline. */
#pragma once

#include "import/content.h"
#include "perfdata/file.h"

#define LONGEST_LINE ((size_t)4 << 20)

struct line {
    char *text; /* terminated, without the blanks around it, and for the caller to change */
    size_t length;
    uint64_t number; /* from 1 */
    size_t indent;   /* how many blanks it had in front, after any tabs */
    size_t tabs;
    bool follows_blank; /* an empty line is just above it */
    bool is_cut;        /* only its start is known */
};

struct line_reader {
    uint64_t number; /* of the latest line */

    struct content content;
    const char *name;
    struct warnings *warnings;
    struct output buffer;
    size_t at;
    uint64_t refused;
    char newline; /* 0 until there is text to tell by */
    bool ended;
};

/* Before input_convert. The file must outlive it, and it must not move. */
void line_reader_init(struct line_reader *reader, const struct perf_file *file,
                      struct warnings *warnings);
/* Before the first line, once: the start of the text, valid until the next call. */
struct bytes line_reader_head(struct line_reader *reader);
/* The next line that is not blank, valid until the next call; false at the end. */
bool line_reader_next(struct line_reader *reader, struct line *line);
/* Says that a line is left out, and why. */
void line_reader_refuse(struct line_reader *reader, uint64_t number, const char *reason);
/* After the last line: counts those that were left out and not named. */
void line_reader_finish(struct line_reader *reader);
void line_reader_deinit(struct line_reader *reader);

/* The start of an input, for telling its format. */
struct head_lines {
    VECTOR(struct line) lines; /* those that are text and not blank, without numbers */
    size_t binary_lines;
    char *text;
};

void head_lines_split(struct head_lines *head, struct bytes bytes);
void head_lines_deinit(struct head_lines *head);
