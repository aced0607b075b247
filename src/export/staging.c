#include "export/staging.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/destination.h"
#include "base/file.h"

#define DEEPEST_FOLDER 4

static struct error *check_vacant(const char *path)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    if (!file_exists(path))
        return NULL;
    if (error_discard(file_list_folder(path, &names)) || names.count)
        return error_create("%s exists and is not an empty folder; remove it or name another",
                            path);
    return NULL;
}

struct error *staging_open(struct staging *staging, const char *path)
{
    TRY(path_resolve_trusted(path, &staging->path));
    TRY(check_vacant(staging->path));
    /* Gives "." and "folder/." a last part that can be renamed. */
    char *existing = realpath(staging->path, NULL);
    if (existing) {
        free(staging->path);
        staging->path = existing;
    }
    for (size_t end = strlen(staging->path); end > 1 && staging->path[end - 1] == '/'; end--)
        staging->path[end - 1] = '\0';
    const char *base = path_base_name(staging->path);
    staging->is_inside = path_is_pinned(staging->path);
    AUTO_FREE char *name = staging->is_inside
                               ? xasprintf("%s/.part-XXXXXX", staging->path)
                               : xasprintf("%.*s.%.200s.part-XXXXXX", (int)(base - staging->path),
                                           staging->path, base);
    if (!mkdtemp(name))
        return error_system(errno, "cannot create %s", path);
    staging->temporary = TAKE(name);
    return NULL;
}

static struct error *move_contents_up(const struct staging *staging)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(file_list_folder(staging->temporary, &names));
    vector_for_each (name, &names) {
        AUTO_FREE char *from = xasprintf("%s/%s", staging->temporary, *name);
        AUTO_FREE char *to = xasprintf("%s/%s", staging->path, *name);
        if (rename(from, to))
            return error_system(errno, "cannot create %s", to);
    }
    return NULL;
}

struct error *staging_finish(struct staging *staging)
{
    if (staging->is_inside)
        TRY(move_contents_up(staging));
    if (staging->is_inside ? rmdir(staging->temporary) : rename(staging->temporary, staging->path))
        return error_system(errno, "cannot create %s", staging->path);
    free(TAKE(staging->temporary));
    return NULL;
}

/* readdir allocates, which a signal handler must not. */
static void remove_at(int parent, const char *name, int depth)
{
    if (!unlinkat(parent, name, 0) || depth > DEEPEST_FOLDER)
        return;
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    _Alignas(struct dirent64) char buffer[2048];
    for (ssize_t size; (size = getdents64(folder, buffer, sizeof buffer)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_at(folder, entry->d_name, depth + 1);
            at += entry->d_reclen;
        }
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

void staging_remove(const char *temporary)
{
    remove_at(AT_FDCWD, temporary, 0);
}

void staging_deinit(struct staging *staging)
{
    if (staging->temporary)
        staging_remove(staging->temporary);
    free(TAKE(staging->temporary));
    free(TAKE(staging->path));
}
