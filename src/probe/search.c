#include "probe/search.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/output.h"
#include "base/parse.h"
#include "host/maps.h"
#include "image/elf/elf_file.h"

#define LARGEST_FILE ((size_t)256 << 20)
#define MOST_LIBRARIES 1024
#define USUAL_FOLDERS "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib"

/* Whether `path` is ELF for the same machine as `user`; with no user, any regular file. */
static bool suits(const char *path, const struct elf_file *user)
{
    struct stat status;
    if (!user)
        return !stat(path, &status) && S_ISREG(status.st_mode);
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open(path);
    return file && file->machine == user->machine && file->wide == user->wide;
}

static char *in_folders(const char *folders, const char *origin, const char *name,
                        const struct elf_file *user)
{
    CLEANUP(string_list_deinit) string_list list = {0};
    string_list_split(&list, folders ? folders : "", ":");
    vector_for_each (folder, &list) {
        const char *rest = after_prefix(*folder, "$ORIGIN");
        rest = rest ? rest : after_prefix(*folder, "${ORIGIN}");
        AUTO_FREE char *path =
            xasprintf("%s%s/%s", rest ? origin : "", rest ? rest : *folder, name);
        if (suits(path, user))
            return TAKE(path);
    }
    return NULL;
}

/* Every version of the linker's cache ends in a table of terminated paths, which is all we need. */
static char *in_linker_cache(const char *name, const struct elf_file *user)
{
    AUTO_FREE char *cache = NULL;
    size_t size;
    if (error_discard(file_read("/etc/ld.so.cache", LARGEST_FILE, &cache, &size)))
        return NULL;
    for (const char *path = cache; path < cache + size; path += strlen(path) + 1) {
        const char *rest = *path == '/' ? after_prefix(path_base_name(path), name) : NULL;
        if (rest && (!*rest || after_prefix(rest, ".so")) && suits(path, user))
            return xstrdup(path);
    }
    return NULL;
}

static char *find_library(const char *name, const char *run_path, const char *origin,
                          const struct elf_file *user)
{
    if (strchr(name, '/'))
        return xstrdup(name);
    char *path = in_folders(getenv("LD_LIBRARY_PATH"), origin, name, user);
    path = path ? path : in_folders(run_path, origin, name, user);
    path = path ? path : in_linker_cache(name, user);
    return path ? path : in_folders(USUAL_FOLDERS, origin, name, user);
}

static char *find_command(const char *name)
{
    return strchr(name, '/') ? xstrdup(name) : in_folders(getenv("PATH"), "", name, NULL);
}

char *search_binary(const char *name)
{
    char *path = suits(name, NULL) ? xstrdup(name) : find_command(name);
    if (path)
        return path;
    CLEANUP(elf_file_destroyp) struct elf_file *self = elf_file_open("/proc/self/exe");
    path = find_library(name, NULL, "", self);
    return path ? path : xstrdup(name);
}

static void add_once(string_list *paths, const char *path)
{
    AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
    if (real && paths->count < MOST_LIBRARIES && !string_list_contains(paths, real))
        vector_push(paths, TAKE(real));
}

static void add_needed(const char *path, string_list *paths)
{
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open(path);
    const struct elf_section *dynamic = elf_section_of_type(file, SHT_DYNAMIC);
    if (!dynamic)
        return;
    struct bytes strings = elf_linked_strings(file, dynamic);
    AUTO_VECTOR VECTOR(const char *) needed = {0};
    const char *run_path = NULL;
    for (struct cursor cursor = elf_cursor(file, dynamic->bytes); cursor_left(&cursor);) {
        uint64_t tag = elf_word(file, &cursor), value = elf_word(file, &cursor);
        if (value >= strings.size)
            continue;
        if (tag == DT_NEEDED && needed.count < MOST_LIBRARIES)
            vector_push(&needed, (const char *)strings.data + value);
        else if (tag == DT_RUNPATH || (tag == DT_RPATH && !run_path))
            run_path = (const char *)strings.data + value;
    }
    AUTO_FREE char *origin = xstrndup(path, (size_t)(path_base_name(path) - path));
    vector_for_each (name, &needed) {
        AUTO_FREE char *library = find_library(*name, run_path, origin, file);
        add_once(paths, library);
    }
}

/* The program that a script's first line names, for the caller to free; else NULL. */
static char *find_interpreter(const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    char start[256] = "";
    if (fd < 0 || read_fully(fd, start, sizeof start - 1) < 0 || !after_prefix(start, "#!"))
        return NULL;
    start[strcspn(start, "\n")] = '\0';
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, start + 2, " \t");
    if (!words.count)
        return NULL;
    return find_command(words.items[words.count > 1 && ends_with(words.items[0], "/env")]);
}

static void search_command_files(const char *command, string_list *paths)
{
    size_t first = paths->count;
    AUTO_FREE char *program = find_command(command);
    AUTO_FREE char *interpreter = program ? find_interpreter(program) : NULL;
    add_once(paths, interpreter ? interpreter : program);
    for (size_t i = first; i < paths->count; i++)
        add_needed(paths->items[i], paths);
}

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* The path by which a mapping's file can be opened here, for the caller to free. In a container, or
 * once the file is replaced, its name means another. */
static char *mapped_path(pid_t pid, const struct maps_line *line)
{
    AUTO_FREE char *link = maps_file_link(pid, line->from, line->until);
    return same_file(line->path, link) || !file_exists(link) ? xstrdup(line->path) : TAKE(link);
}

static void search_process_files(pid_t pid, string_list *paths)
{
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    if (maps_reader_open(&maps, pid))
        return;
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    size_t first = paths->count;
    for (struct maps_line line; paths->count < MOST_LIBRARIES && maps_reader_next(&maps, &line);) {
        if (*line.path != '/' || !(line.protection & PROT_EXEC))
            continue;
        AUTO_FREE char *usable = mapped_path(pid, &line);
        if (string_list_contains(paths, usable))
            continue;
        string_list_add(paths, usable);
        if (same_file(usable, program)) {
            char *added = *vector_last(paths);
            *vector_last(paths) = paths->items[first];
            paths->items[first] = added;
        }
    }
}

void search_subject_files(struct probe_subject subject, string_list *paths)
{
    if (subject.pid)
        search_process_files(subject.pid, paths);
    else if (subject.command)
        search_command_files(subject.command, paths);
}

/* Where a path leads for a process, through its own links, for the caller to free; else NULL. */
static char *resolve_in_root(pid_t pid, const char *path)
{
    AUTO_FREE char *root_path = xasprintf("/proc/%d/root", pid);
    AUTO_CLOSE int root = open(root_path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char target[PATH_MAX] = "";
    return readlink(link, target, sizeof target - 1) > 0 ? xstrdup(target) : NULL;
}

/* Whether a mapping is of the file at `wanted`; without a folder, of that program or library. */
static bool is_mapping_of(const struct maps_line *line, const char *wanted)
{
    bool has_folder = strchr(wanted, '/');
    const char *rest = after_prefix(has_folder ? line->path : path_base_name(line->path), wanted);
    return rest && *line->path == '/' && line->protection & PROT_EXEC &&
           (!*rest || !strcmp(rest, " (deleted)") || (!has_folder && after_prefix(rest, ".so")));
}

static char *find_mapped(pid_t pid, const char *wanted)
{
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    maps_reader_open(&maps, pid);
    for (struct maps_line line; maps_reader_next(&maps, &line);) {
        if (is_mapping_of(&line, wanted))
            return mapped_path(pid, &line);
    }
    return NULL;
}

char *search_subject_binary(struct probe_subject subject, const char *name)
{
    if (!subject.pid || after_prefix(name, "/proc/"))
        return search_binary(name);
    if (!strchr(name, '/') && !suits(name, NULL))
        return find_mapped(subject.pid, name) ?: search_binary(name);
    AUTO_FREE char *absolute = *name == '/' ? xstrdup(name) : realpath(name, NULL);
    AUTO_FREE char *resolved = absolute ? resolve_in_root(subject.pid, absolute) : NULL;
    char *mapped = absolute ? find_mapped(subject.pid, resolved ?: absolute) : NULL;
    if (mapped || !absolute)
        return mapped ?: xstrdup(name);
    /* It may load the file later. */
    AUTO_FREE char *inside = xasprintf("/proc/%d/root%s", subject.pid, resolved ?: absolute);
    return suits(inside, NULL) && !same_file(inside, name) ? TAKE(inside) : xstrdup(name);
}
