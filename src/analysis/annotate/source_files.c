#include "analysis/annotate/source_files.h"

#include <sys/stat.h>

#include "base/file.h"

#define LARGEST_SOURCE ((size_t)64 << 20)

static int open_under(const char *folder, const char *path)
{
    AUTO_FREE char *joined = folder ? xasprintf("%s/%s", folder, path) : NULL;
    return joined ? file_open_regular(joined) : -1;
}

static int open_source(const struct source_places *places, const char *path)
{
    const char *rest = path;
    for (uint64_t i = 0; i < places->strip && *rest && strchr(rest + 1, '/'); i++)
        rest = strchr(rest + 1, '/');
    int fd = open_under(places->prefix, rest);
    if (fd < 0)
        fd = open_under(places->root, path);
    return fd < 0 ? file_open_regular(path) : fd;
}

static const char *load(struct source_file *file, const struct source_places *places)
{
    AUTO_CLOSE int fd = open_source(places, file->path);
    struct stat status;
    size_t size;
    if (fd < 0 || fstat(fd, &status))
        return "it is missing or unreadable; say where it is with --prefix and --prefix-strip";
    if (error_discard(file_read_fd(fd, file->path, LARGEST_SOURCE, &file->text, &size)))
        return "it is unreadable or larger than 64 MB";
    file->modified = status.st_mtime;
    for (char *line = file->text, *limit = line + size; line < limit;) {
        char *end = memchr(line, '\n', (size_t)(limit - line));
        end = end ? end : limit;
        end[end > line && end[-1] == '\r' ? -1 : 0] = '\0';
        vector_push(&file->lines, line);
        line = end + 1;
    }
    return NULL;
}

const struct source_file *source_files_get(struct source_files *files, const char *path)
{
    uint32_t id = interner_add_string(&files->paths, path);
    if (id == files->list.count) {
        struct source_file file = {interner_string(&files->paths, id)};
        file.problem = load(&file, &files->places);
        vector_push(&files->list, file);
    }
    return &files->list.items[id];
}

void source_files_deinit(struct source_files *files)
{
    vector_for_each (file, &files->list) {
        free(file->text);
        vector_deinit(&file->lines);
    }
    vector_deinit(&files->list);
    interner_deinit(&files->paths);
}
