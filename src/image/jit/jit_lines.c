#include "image/jit/jit_lines.h"

#include "base/search.h"

#define MOST_LINES ((size_t)1 << 24)
#define SAME_FILE "\xff"

static const char *keep_file(struct jit_lines *lines, const char *name)
{
    const char *last = lines->lines.count ? vector_last(&lines->lines)->file : NULL;
    return last && (!strcmp(name, SAME_FILE) || !strcmp(name, last))
               ? last
               : arena_string(&lines->files, name);
}

void jit_lines_read(struct jit_lines *lines, struct cursor record)
{
    uint64_t address = cursor_u64(&record), count = cursor_u64(&record), previous = 0;
    size_t first = lines->lines.count;
    lines->waiting = (struct jit_line_run){0};
    if (count > MOST_LINES - first)
        return;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = cursor_u64(&record) - address - lines->shift;
        uint32_t line = cursor_u32(&record);
        cursor_u32(&record); /* the column */
        const char *name = cursor_string(&record);
        if (record.failed || offset < previous || offset > UINT32_MAX) {
            lines->lines.count = first;
            return;
        }
        struct jit_line made = {(uint32_t)offset, line, keep_file(lines, name)};
        vector_push(&lines->lines, made);
        previous = offset;
    }
    lines->waiting = (struct jit_line_run){(uint32_t)first, (uint32_t)count};
    lines->waiting_address = address;
}

struct jit_line_run jit_lines_claim(struct jit_lines *lines, uint64_t address)
{
    struct jit_line_run run = {0};
    if (address == lines->waiting_address) {
        run = lines->waiting;
        lines->waiting.count = 0;
    }
    return run;
}

bool jit_lines_find(const struct jit_lines *lines, struct jit_line_run run, uint64_t offset,
                    struct source_frame *frame)
{
    size_t rank = COUNT_LEADING(i, run.count, lines->lines.items[run.first + i].offset <= offset);
    if (!rank)
        return false;
    const struct jit_line *line = &lines->lines.items[run.first + rank - 1];
    *frame = (struct source_frame){.file = line->file, .line = line->line};
    return true;
}

void jit_lines_deinit(struct jit_lines *lines)
{
    vector_deinit(&lines->lines);
    arena_deinit(&lines->files);
}
