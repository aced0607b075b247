/* Reads a text input line by line, as people save it: with or without a byte-order mark, carriage
 * returns, blank lines, blanks around a line, or a last newline. */
#pragma once

#include "base/output.h"
#include "perfdata/file.h"

#define LONGEST_LINE ((size_t)4 << 20)

struct line_reader {
    uint64_t number; /* of the latest line, from 1 */

    int fd;
    const char *name;
    struct warnings *warnings;
    struct output buffer;
    size_t at;
    uint64_t refused;
    char newline; /* 0 until there is text to tell by */
    bool ended;
};

/* Before input_convert. The file must outlive it. */
void line_reader_init(struct line_reader *reader, const struct perf_file *file,
                      struct warnings *warnings);
/* The next line that is not blank, terminated, for the caller to change; NULL at the end. It is
 * valid until the next call. */
char *line_reader_next(struct line_reader *reader);
/* Says that the latest line is left out, and why. */
void line_reader_refuse(struct line_reader *reader, const char *reason);
void line_reader_deinit(struct line_reader *reader);

/* For recognising a format: whether `head` is text, and `accepts` at least half of its first lines
 * that are not comments. The last line of `head` may have been cut. */
bool head_is_made_of(struct bytes head, bool (*accepts)(char *line, bool is_cut));
