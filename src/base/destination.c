#include "base/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

#define MOST_LINKS 40

/* A link such as /proc/self/fd/1 names an open file, not a path that could be followed by hand. */
static bool is_in_proc(const char *folder)
{
    struct statfs status;
    return !statfs(*folder ? folder : ".", &status) && status.f_type == PROC_SUPER_MAGIC;
}

struct error *path_resolve_trusted(const char *path, char **resolved)
{
    AUTO_FREE char *text = xstrdup(path);
    int links = 0;
    for (size_t end = 0; text[end];) {
        size_t start = end + strspn(text + end, "/");
        end = start + strcspn(text + start, "/");
        AUTO_FREE char *prefix = xstrndup(text, end);
        AUTO_FREE char *folder = xstrndup(text, start);
        struct stat status;
        if (lstat(prefix, &status) || !S_ISLNK(status.st_mode) || is_in_proc(folder))
            continue;
        if (status.st_uid != 0 && status.st_uid != geteuid())
            return error_create("%s is a symbolic link that belongs to another user (uid %u); "
                                "remove it or choose another path",
                                prefix, status.st_uid);
        char target[PATH_MAX];
        ssize_t length = readlink(prefix, target, sizeof target - 1);
        if (length <= 0 || ++links > MOST_LINKS)
            return error_system(length < 0 ? errno : ELOOP, "cannot follow %s", prefix);
        target[length] = '\0';
        char *followed = xasprintf("%s%s%s", target[0] == '/' ? "" : folder, target, text + end);
        free(text);
        text = followed;
        end = 0;
    }
    *resolved = TAKE(text);
    return NULL;
}

bool path_is_pinned(const char *path)
{
    AUTO_FREE char *folder = path_folder(path);
    struct statx status;
    return !statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &status) &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT || file_check_access(folder, W_OK));
}

static int open_temporary(struct destination *destination)
{
    const char *base = path_base_name(destination->path);
    for (int attempt = 0;; attempt++) {
        AUTO_FREE char *name = xasprintf("%.*s.%.200s.%d-%d.part", (int)(base - destination->path),
                                         destination->path, base, getpid(), attempt);
        int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE_MODE);
        if (fd >= 0)
            destination->temporary = TAKE(name);
        if (fd >= 0 || errno != EEXIST || attempt == 100)
            return fd;
    }
}

/* The path has been resolved, so a link at its end has been planted since, or else is one of those
 * in /proc, whose file someone else opened for us and chose the mode of. */
static int open_in_place(const char *path, int flags)
{
    AUTO_FREE char *folder = path_folder(path);
    if (is_in_proc(folder))
        return open(path, O_WRONLY | O_CLOEXEC | flags, PRIVATE_FILE_MODE);
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | flags, PRIVATE_FILE_MODE);
    struct stat status;
    /* This fails for a file of another user, who has let us write it and may read it anyway. */
    if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode))
        fchmod(fd, PRIVATE_FILE_MODE);
    return fd;
}

static struct error *adopt(struct destination *destination, int fd, const char *typed_path)
{
    destination->output = OUTPUT_FD(fd, destination->path);
    destination->output.truncates = destination->kind == DESTINATION_FILE_IN_PLACE;
    return fd < 0 ? error_system(errno, "cannot write to %s", typed_path) : NULL;
}

struct error *destination_open(struct destination *destination, const char *path, int fallback_fd)
{
    bool dash = path && !strcmp(path, "-");
    destination->output = dash || fallback_fd == STDOUT_FILENO ? OUTPUT_STDOUT : OUTPUT_STDERR;
    if (!path || dash)
        return NULL;
    TRY(path_resolve_trusted(path, &destination->path));
    struct stat status;
    if (!lstat(destination->path, &status) && !S_ISREG(status.st_mode))
        return adopt(destination, open_in_place(destination->path, O_APPEND), path);
    if (path_is_pinned(destination->path)) {
        destination->kind = DESTINATION_FILE_IN_PLACE;
        return adopt(destination, open_in_place(destination->path, 0), path);
    }
    destination->kind = DESTINATION_NEW_FILE;
    return adopt(destination, open_temporary(destination), path);
}

struct error *destination_open_to_append(struct destination *destination, const char *path)
{
    TRY(path_resolve_trusted(path, &destination->path));
    return adopt(destination, open_in_place(destination->path, O_CREAT | O_APPEND), path);
}

struct error *destination_publish(struct destination *destination)
{
    if (destination->temporary && rename(destination->temporary, destination->path))
        return error_system(errno, "cannot create %s", destination->path);
    free(TAKE(destination->temporary));
    destination->published = true;
    return NULL;
}

struct error *destination_finish(struct destination *destination)
{
    TRY(output_flush(&destination->output));
    if (destination->path && close(take_fd(&destination->output.fd)))
        return error_system(errno, "cannot write to %s", destination->path);
    return destination_publish(destination);
}

void destination_deinit(struct destination *destination)
{
    struct output *output = &destination->output;
    if (destination->kind == DESTINATION_FILE_IN_PLACE && !destination->published &&
        output->flushed)
        (void)!ftruncate(output->fd, 0);
    if (destination->path)
        closep(&output->fd);
    if (destination->temporary)
        unlink(destination->temporary);
    output_deinit(output);
    free(destination->path);
    free(destination->temporary);
    *destination = (struct destination){0};
}
