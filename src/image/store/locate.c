/* Finds the file behind an image and its debug files, and proves that each is the right one. */
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <zlib.h>

#include "base/file.h"
#include "base/parse.h"
#include "image/kernel/running.h"
#include "image/store/archive.h"
#include "image/store/cache.h"
#include "image/store/debuginfod.h"
#include "image/store/held_files.h"
#include "image/store/store.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* overlayfs keeps the number of the layer in the highest bits of what stat gives. */
#define INODE_BITS ((UINT64_C(1) << 48) - 1)

/* The best file so far among candidates that are the same build. */
struct search {
    struct image *image;
    struct build_id id;
    const uint32_t *checksum; /* of the debug link, which stands in for a missing id */
    struct elf_file *best;
    char *best_path;
};

static const char *symfs(const struct image *image)
{
    return image->store->options.symfs ? image->store->options.symfs : "";
}

bool store_open_cached(struct image_store *store, const struct build_id *id, const char *leaf,
                       struct mapped_file *contents)
{
    return id->size && (archive_reader_find(store->archive, id, leaf, contents) ||
                        cache_open_entry(store->cache_folder, id, leaf, contents));
}

static int worth(const struct elf_file *file)
{
    if (!file)
        return 0;
    return 1 + (elf_section_of_type(file, SHT_SYMTAB) ? 1 : 0) + (elf_has_dwarf(file) ? 2 : 0);
}

static bool is_same_build(const struct search *search, const struct elf_file *file)
{
    if (search->id.size)
        return build_id_equal(&search->id, &file->build_id);
    return search->checksum &&
           crc32_z(0, file->contents.bytes.data, file->contents.bytes.size) == *search->checksum;
}

/* Takes `file`, which may be NULL. */
static void consider(struct search *search, struct elf_file *file, const char *path)
{
    if (worth(file) > worth(search->best) && is_same_build(search, file)) {
        elf_file_destroy(search->best);
        free(search->best_path);
        search->best = TAKE(file);
        search->best_path = path ? xstrdup(path) : NULL;
    }
    elf_file_destroy(file);
}

PRINTF_LIKE(2, 3) static void consider_path(struct search *search, const char *format, ...)
{
    if (elf_has_dwarf(search->best))
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    consider(search, elf_file_open(path), path);
}

static void consider_cached(struct search *search, const char *leaf)
{
    struct mapped_file contents;
    if (!elf_has_dwarf(search->best) &&
        store_open_cached(search->image->store, &search->id, leaf, &contents))
        consider(search, elf_file_create(contents), NULL);
}

static void consider_debug_folders(struct search *search)
{
    char id[BUILD_ID_TEXT_SIZE];
    build_id_format(&search->id, id);
    if (!search->id.size)
        return;
    if (*symfs(search->image))
        consider_path(search, "%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", symfs(search->image),
                      id, id + 2);
    consider_path(search, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
    consider_cached(search, "debug");
}

static void consider_server(struct search *search, enum debuginfod_kind kind)
{
    if (!search->id.size || elf_has_dwarf(search->best) || search->image->store->options.offline)
        return;
    AUTO_FREE char *path = debuginfod_fetch(&search->id, kind, search->image->store->warnings);
    if (path)
        consider_path(search, "%s", path);
}

static bool is_recorded_inode(const struct image *image, int fd)
{
    const struct image_key *key = &image->key;
    int64_t latest = image->store->recording_modified;
    struct stat status;
    long generation = 0;
    if (!key->inode)
        return true;
    if (fstat(fd, &status) || (status.st_ino ^ key->inode) & INODE_BITS)
        return false;
    /* cp overwrites a file without giving it a new inode. A date in the future means nothing. */
    if (latest && status.st_mtime > latest && status.st_mtime <= time(NULL))
        return false;
    return !key->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
           (uint32_t)generation == (uint32_t)key->inode_generation;
}

static struct elf_file *open_recorded_path(struct image *image, const char *path)
{
    const struct image_key *key = &image->key;
    AUTO_CLOSE int fd = key->path[0] == '/' ? file_open_regular(path) : -1;
    if (fd < 0) {
        image->file_problem = "the file is missing or unreadable; bring it with 'stint archive' "
                              "and --archive, or use --symfs";
        return NULL;
    }
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open_fd(fd);
    if (key->build_id.size)
        image->file_differs = file && !build_id_equal(&key->build_id, &file->build_id);
    else
        image->file_differs = !*symfs(image) && !is_recorded_inode(image, fd);
    if (file && !image->file_differs)
        return TAKE(file);
    image->file_problem = image->file_differs ? "the file is not the one that was recorded; give "
                                                "the original with --archive or --symfs"
                                              : "the file is not an ELF file";
    return NULL;
}

static void find_binary(struct search *search)
{
    struct image *image = search->image;
    /* The cache goes first because a rebuild does not overwrite its files. */
    consider_cached(search, "elf");
    struct held_files *held = image->store->options.held;
    if (held && !search->best && search->id.size)
        consider(search, held_files_lend(held, held_files_get(held, &image->key)), NULL);
    AUTO_FREE char *path = xasprintf("%s%s", symfs(image), image->key.path);
    if (!search->id.size) {
        search->best = open_recorded_path(image, path);
        search->best_path = TAKE(path);
    } else if (!elf_has_dwarf(search->best)) {
        consider(search, open_recorded_path(image, path), path);
    }
    if (!search->best)
        consider_server(search, DEBUGINFOD_EXECUTABLE);
}

static void find_vdso(struct search *search)
{
    struct image *image = search->image;
    consider_cached(search, "vdso");
    if (search->id.size)
        consider(search, running_vdso_open(), NULL);
    else if (!strcmp(image->key.path, "[vdso]") && kernel_is_running(image->store))
        search->best = running_vdso_open();
    image->file_problem =
        "the vDSO is another kernel's; bring it with 'stint archive' and --archive";
}

static void find_vmlinux(struct search *search)
{
    struct image *image = search->image;
    const char *given = image->store->options.vmlinux;
    image->file_problem = "there is no vmlinux; give one with --vmlinux";
    if (given) {
        if (search->id.size)
            consider_path(search, "%s", given);
        else
            search->best = elf_file_open(given);
        if (search->best)
            return;
        warnings_add(image->store->warnings, "changed-binary",
                     "%s is not used, because its build id is not that of the recorded kernel; "
                     "'stint buildid-list' shows which one is needed",
                     given);
    }
    struct utsname system;
    if (!search->id.size || uname(&system))
        return;
    consider_cached(search, "elf");
    consider_debug_folders(search);
    if (image->key.path[0] == '/')
        consider_path(search, "%s%s", symfs(image), image->key.path);
    consider_path(search, "%s/boot/vmlinux-%s", symfs(image), system.release);
    consider_path(search, "%s" DEBUG_FOLDER "/boot/vmlinux-%s", symfs(image), system.release);
    consider_path(search, "%s/lib/modules/%s/build/vmlinux", symfs(image), system.release);
}

/* The best file. During a capture, one that was found by a path must not stay mapped for good. */
static struct elf_file *hand_over(const struct search *search)
{
    const struct image *image = search->image;
    struct held_files *held = image->store->options.held;
    if (held && search->best && search->best_path && image->key.kind == IMAGE_FILE)
        held_files_adopt(held, held_files_get(held, &image->key), &search->best->contents,
                         search->best_path);
    return search->best;
}

const struct elf_file *image_file(struct image *image)
{
    if (!once_begin(&image->file_once))
        return image->file;
    struct search search = {image, image->key.build_id};
    /* Nothing else could prove that a module's file is the one that was loaded. */
    if (image->key.kind == IMAGE_FILE || (image->key.kind == IMAGE_MODULE && search.id.size))
        find_binary(&search);
    else if (image->key.kind == IMAGE_VDSO)
        find_vdso(&search);
    else if (image->key.kind == IMAGE_KERNEL)
        find_vmlinux(&search);
    image->file = hand_over(&search);
    free(search.best_path);
    once_end(&image->file_once);
    return image->file;
}

static void consider_debug_link(struct search *search, const struct elf_file *file)
{
    const char *root = symfs(search->image), *path = search->image->key.path;
    const struct elf_section *link = elf_section_named(file, ".gnu_debuglink");
    uint32_t checksum = 0;
    if (path[0] != '/')
        return;
    if (link) {
        struct cursor cursor = elf_cursor(file, link->bytes);
        const char *name = path_base_name(cursor_string(&cursor));
        cursor_take(&cursor, (cursor_left(&cursor) - link->bytes.size) & 3);
        checksum = cursor_u32(&cursor);
        search->checksum = cursor.failed ? NULL : &checksum;
        int folder = (int)(path_base_name(path) - path);
        consider_path(search, "%s%.*s%s", root, folder, path, name);
        consider_path(search, "%s%.*s.debug/%s", root, folder, path, name);
        consider_path(search, "%s" DEBUG_FOLDER "%.*s%s", root, folder, path, name);
    }
    consider_path(search, "%s" DEBUG_FOLDER "%s.debug", root, path);
    consider_path(search, "%s" DEBUG_FOLDER "%s", root, path);
    search->checksum = NULL;
}

const struct elf_file *image_debug_file(struct image *image)
{
    const struct elf_file *file = image_file(image);
    if (!once_begin(&image->debug_once))
        return image->debug;
    struct search search = {image, file ? file->build_id : image->key.build_id};
    if (!elf_has_dwarf(file) && image->key.kind != IMAGE_KERNEL) {
        consider_debug_folders(&search);
        consider_debug_link(&search, file);
        consider_server(&search, DEBUGINFOD_DEBUG_FILE);
    }
    if (search.best && !file)
        elf_make_stand_in(search.best);
    image->debug = hand_over(&search);
    image->debug_path = search.best_path;
    once_end(&image->debug_once);
    return image->debug;
}

struct elf_file *image_open_shared_debug_file(struct image *image, const struct elf_file *file)
{
    const struct elf_section *link = elf_section_named(file, ".gnu_debugaltlink");
    if (!link)
        return NULL;
    struct cursor cursor = elf_cursor(file, link->bytes);
    const char *name = cursor_string(&cursor);
    struct search search = {image, {(uint8_t)MIN(cursor_left(&cursor), BUILD_ID_MOST)}};
    memcpy(search.id.bytes, cursor.at, search.id.size);
    if (name[0] == '/') {
        consider_path(&search, "%s%s", symfs(image), name);
        consider_path(&search, "%s", name);
    } else {
        AUTO_FREE char *recorded = xasprintf("%s%s", symfs(image), image->key.path);
        AUTO_FREE char *real = image->debug_path ? realpath(image->debug_path, NULL) : NULL;
        const char *path = real ? real : recorded;
        consider_path(&search, "%.*s%s", (int)(path_base_name(path) - path), path, name);
    }
    consider_debug_folders(&search);
    if (!search.best)
        consider_server(&search, DEBUGINFOD_DEBUG_FILE);
    struct elf_file *shared = hand_over(&search);
    free(search.best_path);
    return shared;
}
