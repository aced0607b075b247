#include "host/maps.h"

#include <errno.h>

#include "base/file.h"

int maps_reader_open(struct maps_reader *reader, pid_t tid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/maps", tid);
    *reader = (struct maps_reader){.file = fopen(path, "re")};
    return reader->file ? 0 : errno;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_line(char *text, struct maps_line *line)
{
    char access[4];
    int path_start;
    text[strcspn(text, "\n")] = '\0';
    if (sscanf(text, "%" SCNx64 "-%" SCNx64 " %4c %" SCNx64 " %x:%x %" SCNu64 " %n", &line->from,
               &line->until, access, &line->offset, &line->major, &line->minor, &line->inode,
               &path_start) != 7)
        return false;
    line->protection = (access[0] == 'r' ? PROT_READ : 0) | (access[1] == 'w' ? PROT_WRITE : 0) |
                       (access[2] == 'x' ? PROT_EXEC : 0);
    line->is_shared = access[3] == 's';
    line->path = text + path_start;
    return true;
}

bool maps_reader_next(struct maps_reader *reader, struct maps_line *line)
{
    while (reader->file && getline(&reader->buffer, &reader->capacity, reader->file) > 0) {
        if (parse_line(reader->buffer, line))
            return true;
    }
    return false;
}

void maps_reader_deinit(struct maps_reader *reader)
{
    fclosep(&reader->file);
    free(reader->buffer);
}

char *maps_file_link(pid_t pid, uint64_t from, uint64_t until)
{
    return xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, from, until);
}
