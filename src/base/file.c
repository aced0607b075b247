#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/output.h"
#include "base/parse.h"

#define SMALL_FILE_LIMIT ((size_t)16 << 20)

int write_fully(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count < 0 && errno != EINTR)
            return errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static ssize_t read_all(int fd, char *data, size_t size, const uint64_t *offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = offset ? pread(fd, data + done, size - done, (off_t)(*offset + done))
                               : read(fd, data + done, size - done);
        if (count < 0 && errno != EINTR)
            return -1;
        if (count == 0)
            break;
        done += count > 0 ? (size_t)count : 0;
    }
    return (ssize_t)done;
}

ssize_t read_fully(int fd, void *data, size_t size)
{
    return read_all(fd, data, size, NULL);
}

ssize_t pread_fully(int fd, void *data, size_t size, uint64_t offset)
{
    return read_all(fd, data, size, &offset);
}

struct error *file_read_fd(int fd, const char *name, size_t limit, char **data, size_t *size)
{
    AUTO_OUTPUT struct output contents = OUTPUT_MEMORY;
    for (;;) {
        char *at = output_reserve(&contents, 4096);
        size_t room = contents.capacity - contents.size - 1;
        ssize_t count = read_fully(fd, at, room);
        if (count < 0)
            return error_system(errno, "cannot read %s", name);
        contents.size += (size_t)count;
        if (contents.size > limit)
            return error_create("%s is larger than the limit of %zu bytes", name, limit);
        if ((size_t)count < room)
            break;
    }
    if (size)
        *size = contents.size;
    *data = output_take_string(&contents);
    return NULL;
}

struct error *file_read(const char *path, size_t limit, char **data, size_t *size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(errno, "cannot open %s", path);
    return file_read_fd(fd, path, limit, data, size);
}

PRINTF_LIKE(1, 0) static char *read_text(const char *path_format, va_list arguments)
{
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    char *text = NULL;
    size_t size = 0;
    if (error_discard(file_read(path, SMALL_FILE_LIMIT, &text, &size)))
        return NULL;
    while (size && strchr(" \t\r\n", text[size - 1]))
        text[--size] = '\0';
    return text;
}

char *file_read_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    char *text = read_text(path_format, arguments);
    va_end(arguments);
    return text;
}

int64_t file_read_number(int64_t fallback, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *text = read_text(path_format, arguments);
    va_end(arguments);
    int64_t value;
    return text && parse_signed(text, &value) ? value : fallback;
}

size_t file_read_start(char *start, size_t size, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? 0 : read_fully(fd, start, size);
    return (size_t)MAX(count, 0);
}

uint64_t file_inode(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = xvasprintf(path_format, arguments);
    va_end(arguments);
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

struct error *file_list_folder(const char *path, string_list *names)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_system(errno, "cannot list %s", path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            string_list_add(names, entry->d_name);
    }
    closedir(folder);
    string_list_sort(names);
    return NULL;
}

int file_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

bool file_exists(const char *path)
{
    struct stat status;
    return !stat(path, &status);
}

int file_check_access(const char *path, int mode)
{
    return faccessat(AT_FDCWD, path, mode, AT_EACCESS) ? errno : 0;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(const char *path)
{
    size_t length = (size_t)(path_base_name(path) - path);
    return length ? xstrndup(path, length) : xstrdup(".");
}

struct error *file_open_scratch(int *fd)
{
    const char *chosen = getenv("TMPDIR");
    const char *folder = chosen && *chosen                     ? chosen
                         : file_check_access("/var/tmp", W_OK) ? "/tmp"
                                                               : "/var/tmp";
    AUTO_FREE char *name = xasprintf("%s/stint-XXXXXX", folder);
    *fd = mkostemp(name, O_CLOEXEC);
    if (*fd < 0)
        return error_advise(error_system(errno, "cannot create a temporary file in %s", folder),
                            "set TMPDIR to a folder that you can write");
    unlink(name);
    return NULL;
}
