/* An entry is the folder PATH/ID, which holds "elf", "debug", "vdso", "memory" or "kallsyms", and a
 * link to it from .build-id/xx/REST. A module's entry holds its own lines of kallsyms, which perf
 * does not use. */
#include "image/store/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/parse.h"
#include "host/kallsyms_lines.h"
#include "image/elf/elf_copy.h"
#include "image/installed.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/running.h"
#include "image/store/made_id.h"

#define MOST_COPY_STEP ((size_t)1 << 30)
#define LARGEST_INSTALLED_COPY ((size_t)1 << 20)

/* What to store. `make` creates the file `name` in the entry's folder, and gives 0 or an errno. */
struct contents {
    int (*make)(const struct contents *contents, int folder, const char *name);
    const char *leaf;
    const struct elf_file *file; /* NULL for plain bytes */
    int fd;
    struct bytes bytes;
};

char *cache_folder_path(const char *folder)
{
    if (!folder || !*folder)
        folder = getenv("PERF_BUILDID_DIR");
    if (folder && *folder)
        return xstrdup(folder);
    const char *home = getenv("HOME");
    return home && *home ? xasprintf("%s/.debug", home) : NULL;
}

char *cache_entry_name(const char *path, const struct build_id *id)
{
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format_entry(id, text);
    /* A path from a recording must not lead out of the cache. */
    CLEANUP(string_list_deinit) string_list parts = {0};
    string_list_split(&parts, path, "/");
    vector_for_each (part, &parts) {
        if (!strcmp(*part, "..") || !strcmp(*part, ".") || !strcmp(*part, ".build-id"))
            (*part)[0] = '_';
    }
    string_list_add(&parts, text);
    return string_list_join(&parts, "/");
}

const char *cache_leaf_of(const char *path, const struct elf_file *file)
{
    return !strcmp(path, "[vdso]") ? "vdso" : file && file->lacks_code ? "memory" : "elf";
}

static char *path_by_id(const char *folder, const struct build_id *id, const char *leaf)
{
    char text[BUILD_ID_TEXT_SIZE] = "";
    build_id_format_entry(id, text);
    return xasprintf("%s/.build-id/%.2s/%s%s%s", folder, text, text + 2, *leaf ? "/" : "", leaf);
}

bool cache_open_entry(const char *folder, const struct build_id *id, const char *leaf,
                      struct mapped_file *contents)
{
    if (!folder)
        return false;
    AUTO_FREE char *path = path_by_id(folder, id, leaf);
    if (mapped_file_open(contents, path))
        return true;
    /* Before Linux 4.8, perf's link led to the file itself. */
    AUTO_FREE char *link = path_by_id(folder, id, "");
    return errno == ENOTDIR && mapped_file_open(contents, link);
}

/* The time of an entry's folder says when a recording last needed it. */
static void note_use(const char *folder, const struct build_id *id)
{
    AUTO_FREE char *path = path_by_id(folder, id, ".");
    utimensat(AT_FDCWD, path, NULL, 0);
}

static bool has_entry(const char *folder, const struct build_id *id, const char *leaf)
{
    AUTO_FREE char *path = path_by_id(folder, id, leaf);
    struct stat status;
    note_use(folder, id);
    return !stat(path, &status) && status.st_size;
}

/* A hard link changes with its file, so an entry may no longer be what its name says. */
static bool has_build(const char *folder, const struct build_id *id, const char *leaf)
{
    AUTO_FREE char *path = path_by_id(folder, id, leaf);
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open(path);
    note_use(folder, id);
    return elf_is_build(file, id);
}

/* Opens the folder `path` below `base`, making what is missing and following no link. */
static int open_below(int base, const char *path)
{
    AUTO_FREE char *parts = xstrdup(path);
    AUTO_CLOSE int fd = fcntl(base, F_DUPFD_CLOEXEC, 0);
    for (char *rest = NULL, *part = strtok_r(parts, "/", &rest); part && fd >= 0;
         part = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = take_fd(&fd);
        int made = mkdirat(parent, part, 0700) ? errno : 0;
        fd = openat(parent, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT && made)
            errno = made;
    }
    return take_fd(&fd);
}

static struct error *open_cache(const char *folder, int *fd)
{
    AUTO_FREE char *resolved = NULL;
    TRY(path_resolve_trusted(folder, &resolved));
    AUTO_CLOSE int base = open(resolved[0] == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    *fd = open_below(base, resolved);
    return *fd < 0 ? error_system(errno, "cannot create the build-id cache %s", folder) : NULL;
}

static int create_in(int folder, const char *name)
{
    return openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* Takes `fd`. A network file system may report a failed write only now. */
static int finish_file(int fd, int number)
{
    return close(fd) && !number ? errno : number;
}

static int make_from_bytes(const struct contents *contents, int folder, const char *name)
{
    int fd = create_in(folder, name);
    return fd < 0 ? errno
                  : finish_file(fd, write_fully(fd, contents->bytes.data, contents->bytes.size));
}

static int make_reflink(const struct contents *contents, int folder, const char *name)
{
    int fd = create_in(folder, name);
    return fd < 0 ? errno : finish_file(fd, ioctl(fd, FICLONE, contents->fd) ? errno : 0);
}

static int make_hard_link(const struct contents *contents, int folder, const char *name)
{
    AUTO_FREE char *source = xasprintf("/proc/self/fd/%d", contents->fd);
    return linkat(AT_FDCWD, source, folder, name, AT_SYMLINK_FOLLOW) ? errno : 0;
}

static int send_all(int to, int from)
{
    for (off_t position = 0;;) {
        ssize_t count = sendfile(to, from, &position, MOST_COPY_STEP);
        if (count <= 0 && (!count || errno != EINTR))
            return count ? errno : 0;
    }
}

static int make_copy(const struct contents *contents, int folder, const char *name)
{
    int fd = create_in(folder, name);
    return fd < 0 ? errno : finish_file(fd, send_all(fd, contents->fd));
}

static int make_sparse_copy(const struct contents *contents, int folder, const char *name)
{
    int fd = create_in(folder, name);
    return fd < 0 ? errno : finish_file(fd, elf_copy_sparsely(contents->file, fd, 0, NULL));
}

static int make_symbols(const struct contents *contents, int folder, const char *name)
{
    int fd = create_in(folder, name);
    return fd < 0 ? errno : finish_file(fd, elf_copy_symbols(contents->file, fd));
}

static bool is_build(int folder, const char *name, const struct build_id *id)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    CLEANUP(elf_file_destroyp) struct elf_file *file = fd < 0 ? NULL : elf_file_open_fd(fd);
    return elf_is_build(file, id);
}

/* 0 or an errno; ESTALE if a binary turns out not to have this id. */
static int write_file(int folder, const struct contents *contents, const struct build_id *id)
{
    AUTO_FREE char *temporary = xasprintf(".%s.%d.part", contents->leaf, gettid());
    unlinkat(folder, temporary, 0);
    int number = contents->make(contents, folder, temporary);
    if (!number && contents->file && !is_build(folder, temporary, id))
        number = ESTALE;
    if (!number && renameat(folder, temporary, folder, contents->leaf))
        number = errno;
    /* A rename onto another name of the same file leaves both. */
    unlinkat(folder, temporary, 0);
    return number;
}

static int link_entry(int cache, const char *entry, const struct build_id *id)
{
    char text[BUILD_ID_TEXT_SIZE] = "";
    build_id_format_entry(id, text);
    AUTO_FREE char *links = xasprintf(".build-id/%.2s", text);
    AUTO_FREE char *target = xasprintf("../../%s", entry);
    AUTO_FREE char *temporary = xasprintf(".%d.part", gettid());
    AUTO_CLOSE int folder = open_below(cache, links);
    if (folder < 0)
        return errno;
    unlinkat(folder, temporary, 0);
    if (symlinkat(target, folder, temporary))
        return errno;
    int number = renameat(folder, temporary, folder, text + 2) ? errno : 0;
    if (number)
        unlinkat(folder, temporary, 0);
    return number;
}

static struct error *store(const char *folder, const char *path, const struct build_id *id,
                           struct contents contents)
{
    AUTO_CLOSE int cache = -1;
    TRY(open_cache(folder, &cache));
    AUTO_FREE char *name = cache_entry_name(path, id);
    AUTO_CLOSE int entry = open_below(cache, name);
    int number = entry < 0 ? errno : write_file(entry, &contents, id);
    if (!number)
        number = link_entry(cache, name, id);
    if (number == ESTALE)
        return error_create("%s changed before it could be copied to the build-id cache", path);
    if (number)
        return error_advise(error_system(number, "cannot copy %s to %s", path, folder),
                            "choose another cache with --buildid-dir, or none with -N");
    return NULL;
}

static struct error *store_bytes(const char *folder, const char *path, const struct build_id *id,
                                 const char *leaf, struct bytes bytes)
{
    return store(folder, path, id,
                 (struct contents){.make = make_from_bytes, .leaf = leaf, .bytes = bytes});
}

static bool belongs_to(const char *folder, const char *name, uid_t owner)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    struct stat status;
    return !stat(path, &status) && status.st_uid == owner;
}

/* A link would keep a privileged program alive after its upgrade. In another user's folder, a
 * chown -R would give the installed file away. And overlayfs copies a file in order to link it. */
static bool may_hard_link(const char *cache, int fd)
{
    struct stat status;
    struct statfs system;
    return !fstat(fd, &status) && (status.st_mode & (S_ISUID | S_ISGID | S_IROTH)) == S_IROTH &&
           fgetxattr(fd, "security.capability", NULL, 0) < 0 &&
           belongs_to(cache, ".", status.st_uid) && belongs_to(cache, "..", status.st_uid) &&
           !fstatfs(fd, &system) && system.f_type != OVERLAYFS_SUPER_MAGIC;
}

/* Stores the file that is at its path in the cheapest way that is safe. */
static struct error *store_file(const char *cache, const char *path, const struct build_id *id,
                                const struct elf_file *file, int fd)
{
    struct contents contents = {.make = make_reflink, .leaf = "elf", .file = file, .fd = fd};
    if (!error_discard(store(cache, path, id, contents)))
        return NULL;
    bool is_installed = installed_is_open_at(path, fd);
    contents.make = make_hard_link;
    if (is_installed && may_hard_link(cache, fd) &&
        !error_discard(store(cache, path, id, contents)))
        return NULL;
    contents.make = make_copy;
    if (!is_installed || file->contents.bytes.size <= LARGEST_INSTALLED_COPY ||
        !file->sections.count)
        return store(cache, path, id, contents);
    contents = (struct contents){.make = make_symbols, .leaf = "debug", .file = file};
    return has_build(cache, id, "debug") ? NULL : store(cache, path, id, contents);
}

struct error *cache_add_binary(const char *folder, const char *path, const struct build_id *id,
                               const struct elf_file *held)
{
    AUTO_FREE char *cache = cache_folder_path(folder);
    if (!cache || !id->size || has_build(cache, id, "elf"))
        return NULL;
    AUTO_CLOSE int fd = path[0] == '/' ? file_open_regular(path) : -1;
    CLEANUP(elf_file_destroyp) struct elf_file *present = fd < 0 ? NULL : elf_file_open_fd(fd);
    if (present && build_id_equal(&present->build_id, id))
        return store_file(cache, path, id, present, fd);
    if (!held || has_build(cache, id, cache_leaf_of(path, held)))
        return NULL;
    return store(cache, path, id,
                 (struct contents){
                     .make = make_sparse_copy, .leaf = cache_leaf_of(path, held), .file = held});
}

/* The path under which this build is filed already, or else `path`; for the caller to free. */
static char *filed_path(const char *cache, const struct build_id *id, const char *path)
{
    AUTO_FREE char *link = path_by_id(cache, id, "");
    char target[PATH_MAX] = "";
    const char *entry = readlink(link, target, sizeof target - 1) > 0 && file_exists(link)
                            ? after_prefix(target, "../../")
                            : NULL;
    return entry ? path_folder(entry) : xstrdup(path);
}

struct error *cache_add_named_file(const char *folder, const char *path, bool replaces)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    CLEANUP(elf_file_destroyp) struct elf_file *file = fd < 0 ? NULL : elf_file_open_fd(fd);
    int number = file_check_access(path, R_OK);
    if (!file)
        return number ? error_system(number, "cannot read %s", path)
                      : error_create("%s is not an ELF file", path);
    const struct build_id *id = &file->build_id;
    if (!id->size)
        return error_create("%s has no build id; link it with -Wl,--build-id", path);
    bool is_debug_file = file->sections.count && !elf_section_named(file, ".text");
    struct contents contents = {
        .make = make_reflink, .leaf = is_debug_file ? "debug" : "elf", .file = file, .fd = fd};
    AUTO_FREE char *entry = path_by_id(folder, id, contents.leaf);
    struct stat status;
    if (!replaces && has_build(folder, id, contents.leaf) && !stat(entry, &status) &&
        (size_t)status.st_size >= file->contents.bytes.size)
        return NULL;
    AUTO_FREE char *filed = filed_path(folder, id, path);
    if (!error_discard(store(folder, filed, id, contents)))
        return NULL;
    contents.make = make_copy;
    return store(folder, filed, id, contents);
}

struct error *cache_add_debug_file(const char *folder, const char *path,
                                   const struct elf_file *debug)
{
    AUTO_FREE char *cache = cache_folder_path(folder);
    if (!cache)
        return NULL;
    /* The entry may have only the symbols of the stripped binary. */
    AUTO_FREE char *entry = path_by_id(cache, &debug->build_id, "debug");
    struct stat status;
    if (!stat(entry, &status) && (size_t)status.st_size == debug->contents.bytes.size)
        return NULL;
    return store_bytes(cache, path, &debug->build_id, "debug", debug->contents.bytes);
}

struct error *cache_add_running_vdso(const char *folder)
{
    AUTO_FREE char *cache = cache_folder_path(folder);
    CLEANUP(elf_file_destroyp) struct elf_file *vdso = running_vdso_open();
    if (!cache || !vdso || !vdso->build_id.size || has_entry(cache, &vdso->build_id, "vdso"))
        return NULL;
    return store_bytes(cache, "[vdso]", &vdso->build_id, "vdso", vdso->contents.bytes);
}

struct uncached_module {
    struct running_module running;
    struct build_id id;
};
typedef VECTOR(struct uncached_module) module_list;

static void list_uncached_modules(const char *cache, module_list *modules)
{
    AUTO_VECTOR running_module_list loaded = {0};
    running_modules_list(&loaded);
    vector_for_each (module, &loaded) {
        struct build_id id;
        if (build_id_of_running_module(module->name, &id) && !has_entry(cache, &id, "kallsyms"))
            vector_push(modules, (struct uncached_module){*module, id});
    }
}

static struct error *store_modules(const char *cache, const module_list *modules,
                                   struct mapped_file contents)
{
    CLEANUP(kallsyms_destroyp)
    struct kallsyms *kallsyms = kallsyms_create((struct mapped_file){contents.bytes}, true);
    vector_for_each (module, modules) {
        const struct kallsyms_module *found = kallsyms_module(kallsyms, module->running.name);
        /* An entry is made even for one without symbols, so that it is not tried at every run. */
        struct bytes lines = found ? found->lines : (struct bytes){(const uint8_t *)"\n", 1};
        TRY(store_bytes(cache, module->running.name, &module->id, "kallsyms", lines));
    }
    return NULL;
}

struct error *cache_add_running_kernel(const char *folder)
{
    AUTO_FREE char *cache = cache_folder_path(folder);
    struct build_id id;
    if (!cache || !build_id_of_running_kernel(&id))
        return NULL;
    bool has_kernel = has_entry(cache, &id, "kallsyms");
    AUTO_VECTOR module_list modules = {0};
    list_uncached_modules(cache, &modules);
    if ((has_kernel && !modules.count) || !kallsyms_shows_addresses(RUNNING_KALLSYMS))
        return NULL;
    CLEANUP(mapped_file_deinit) struct mapped_file contents = {0};
    if (!mapped_file_open(&contents, RUNNING_KALLSYMS))
        return error_system(errno, "cannot read " RUNNING_KALLSYMS);
    if (!has_kernel)
        TRY(store_bytes(cache, KERNEL_NAME, &id, "kallsyms", contents.bytes));
    return modules.count ? store_modules(cache, &modules, contents) : NULL;
}
