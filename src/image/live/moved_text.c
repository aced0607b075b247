#include "image/live/moved_text.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "image/elf/elf_file.h"

/* A binary's mappings are next to each other, so only this many on either side are looked at. */
#define REACH 8
#define MOST_LOADS 16

struct lines {
    const struct maps_line *from, *until;
};

void moved_text_list_deinit(moved_text_list *list)
{
    vector_for_each (line, list)
        free((char *)line->path);
    vector_deinit(list);
}

static void add_line(moved_text_list *list, struct maps_line line)
{
    line.path = xstrdup(line.path);
    vector_push(list, line);
}

bool moved_text_is_anonymous(const struct maps_line *line)
{
    if (line->inode)
        return strstr(line->path, "hugepage");
    return line->path[0] != '[' || after_prefix(line->path, "[anon:");
}

static struct elf_file *open_file(pid_t pid, const struct maps_line *line)
{
    AUTO_FREE char *through_root = xasprintf("/proc/%d/root%s", pid, line->path);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    const char *const paths[] = {through_root, program};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        struct stat status;
        if (!stat(paths[i], &status) && status.st_ino == line->inode)
            return elf_file_open(paths[i]);
    }
    return NULL;
}

static struct interval pages_of(const struct elf_segment *segment, uint64_t bias)
{
    uint64_t page = (uint64_t)getpagesize(), start = bias + segment->address;
    return (struct interval){start - start % page, align_up(start + segment->file_size, page)};
}

static bool is_from(const struct maps_line *line, const struct elf_segment *segment, uint64_t bias)
{
    return segment->type == PT_LOAD && interval_holds(pages_of(segment, bias), line->from) &&
           line->from - line->offset == bias + segment->address - segment->offset;
}

/* How many of the file's mappings are where a load at this bias puts them. */
static size_t count_fitting(const struct elf_file *file, uint64_t inode, struct lines near,
                            uint64_t bias)
{
    size_t count = 0;
    for (const struct maps_line *line = near.from; line < near.until; line++) {
        bool fits = false;
        for (size_t i = 0; line->inode == inode && i < file->segments.count; i++)
            fits |= is_from(line, &file->segments.items[i], bias);
        count += fits;
    }
    return count;
}

/* Segments may share a page of the file, so `data` could be from any of the writable ones. */
static bool find_bias(const struct elf_file *file, const struct maps_line *data, struct lines near,
                      uint64_t *bias)
{
    size_t most = 0, tried = 0;
    vector_for_each (segment, &file->segments) {
        uint64_t guess = data->from - data->offset + segment->offset - segment->address;
        if (!(segment->flags & PF_W) || !is_from(data, segment, guess) || tried++ >= MOST_LOADS)
            continue;
        size_t count = count_fitting(file, data->inode, near, guess);
        if (count >= most)
            *bias = guess;
        most = MAX(most, count);
    }
    return most;
}

static void add_overlaps(pid_t pid, const struct maps_line *code, const struct maps_line *data,
                         struct lines near, moved_text_list *found)
{
    CLEANUP(elf_file_destroyp) struct elf_file *file = open_file(pid, data);
    uint64_t bias = 0;
    if (!file || !find_bias(file, data, near, &bias))
        return;
    vector_for_each (segment, &file->segments) {
        struct interval range = pages_of(segment, bias);
        interval_narrow(&range, (struct interval){code->from, code->until});
        if (segment->type != PT_LOAD || !(segment->flags & PF_X) || range.from >= range.until)
            continue;
        struct maps_line line = *data;
        line.from = range.from;
        line.until = range.until;
        line.offset = range.from - bias - segment->address + segment->offset;
        line.protection = code->protection;
        add_line(found, line);
    }
}

/* The writable mapping of the next file, as a binary's data follows its code. */
static const struct maps_line *find_data(const struct maps_line *code, struct lines near)
{
    const struct maps_line *next = NULL;
    for (const struct maps_line *line = code + 1; line < near.until; line++) {
        if (!line->inode || moved_text_is_anonymous(line))
            continue;
        next = next ?: line;
        if (line->inode != next->inode || line->is_shared)
            return NULL;
        if (line->protection & PROT_WRITE)
            return line;
    }
    return NULL;
}

void moved_text_find(pid_t pid, moved_text_list *found)
{
    CLEANUP(moved_text_list_deinit) moved_text_list all = {0};
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    maps_reader_open(&maps, pid);
    for (struct maps_line line; maps_reader_next(&maps, &line);)
        add_line(&all, line);
    for (size_t i = 0; i < all.count; i++) {
        const struct maps_line *code = &all.items[i];
        struct lines near = {code - MIN(i, REACH), code + MIN(all.count - i, REACH)};
        const struct maps_line *data = code->protection & PROT_EXEC && moved_text_is_anonymous(code)
                                           ? find_data(code, near)
                                           : NULL;
        if (data)
            add_overlaps(pid, code, data, near, found);
    }
}
