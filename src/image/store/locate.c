/* Finds the file behind an image and its debug files, and proves that each is the right one. */
#include <glob.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <zlib.h>

#include "base/file.h"
#include "base/parse.h"
#include "image/kernel/module_path.h"
#include "image/kernel/running.h"
#include "image/store/archive.h"
#include "image/store/cache.h"
#include "image/store/debug_file.h"
#include "image/store/debuginfod.h"
#include "image/store/held_files.h"
#include "image/store/made_id.h"
#include "image/store/store.h"

#define DEBUG_FOLDER "/usr/lib/debug"
/* overlayfs keeps the number of the layer in the highest bits of what stat gives. */
#define INODE_BITS ((UINT64_C(1) << 48) - 1)

/* The best file so far among candidates that are the same build. */
struct search {
    struct image *image; /* NULL for a search that only tries paths */
    struct build_id id;
    struct bytes whole_id;    /* empty unless a file gave it */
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
    return 1 + !file->lacks_code + (elf_section_of_type(file, SHT_SYMTAB) ? 1 : 0) +
           (elf_has_dwarf(file) ? 2 : 0);
}

static bool is_same_build(const struct search *search, const struct elf_file *file)
{
    if (search->image && search->image->key.is_32_bit && file->wide)
        return false;
    if (search->whole_id.size > BUILD_ID_MOST)
        return file->whole_id.size == search->whole_id.size &&
               !memcmp(file->whole_id.data, search->whole_id.data, file->whole_id.size);
    if (search->id.size)
        return elf_is_build(file, &search->id);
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

static struct bytes longest_id(const struct search *search)
{
    return search->whole_id.size ? search->whole_id
                                 : (struct bytes){search->id.bytes, search->id.size};
}

static void consider_id_folder(struct search *search, const char *root)
{
    if (!search->id.size)
        return;
    AUTO_FREE char *id = build_id_text(longest_id(search));
    AUTO_FREE char *stem = xasprintf("%s" DEBUG_FOLDER "/.build-id/%.2s/%s", root, id, id + 2);
    consider_path(search, "%s.debug", stem);
    if (search->best || search->whole_id.size || search->id.size < BUILD_ID_MOST)
        return;
    /* The recording may have only the start of the id. */
    AUTO_FREE char *pattern = xasprintf("%s*.debug", stem);
    CLEANUP(globfree) glob_t longer = {0};
    if (!glob(pattern, 0, NULL, &longer) && longer.gl_pathc == 1)
        consider_path(search, "%s", longer.gl_pathv[0]);
}

static void consider_debug_folders(struct search *search)
{
    if (*symfs(search->image))
        consider_id_folder(search, symfs(search->image));
    consider_id_folder(search, "");
    consider_cached(search, "debug");
}

static void consider_held(struct search *search,
                          struct elf_file *(*lend)(struct held_files *, struct held_file *))
{
    struct held_files *held = search->image->store->options.held;
    if (held && !search->best && search->id.size)
        consider(search, lend(held, held_files_get(held, &search->image->key)), NULL);
}

static void consider_server(struct search *search, enum debuginfod_kind kind)
{
    if (!search->id.size || is_made_id(&search->id) || elf_has_dwarf(search->best) ||
        search->image->store->options.offline)
        return;
    AUTO_FREE char *path = debuginfod_fetch(search->image, longest_id(search), kind);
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
        image->file_problem = "the file is missing or unreadable; bring it from where it was "
                              "recorded with 'stint archive' "
                              "and --archive, or give a copy with --symfs";
        return NULL;
    }
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open_fd(fd);
    if (key->build_id.size)
        image->file_differs = file && !elf_is_build(file, &key->build_id);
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
    consider_held(search, held_files_lend);
    AUTO_FREE char *path = xasprintf("%s%s", symfs(image), image->key.path);
    if (!search->id.size) {
        search->best = open_recorded_path(image, path);
        search->best_path = TAKE(path);
    } else if (!elf_has_dwarf(search->best)) {
        consider(search, open_recorded_path(image, path), path);
    }
    if (!search->best)
        consider_server(search, DEBUGINFOD_EXECUTABLE);
    if (!search->best)
        consider_cached(search, "memory");
}

static void find_vdso(struct search *search)
{
    struct image *image = search->image;
    consider_cached(search, "vdso");
    consider_held(search, held_files_lend);
    if (search->id.size)
        consider(search, running_vdso_open(), NULL);
    else if (!image->key.is_32_bit && kernel_is_running(image->store))
        search->best = running_vdso_open();
    image->file_problem =
        image->key.is_32_bit
            ? "the 32-bit vDSO is read from its process while that runs; record with 'stint "
              "record', and to report elsewhere use 'stint archive' and --archive"
            : "the vDSO is another kernel's; bring it with 'stint archive' and --archive";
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

/* Our recordings name a module as [xfs]. */
static void consider_installed_module(struct search *search)
{
    const char *root = symfs(search->image);
    struct utsname system;
    if (!search->id.size || elf_has_dwarf(search->best) || uname(&system))
        return;
    AUTO_FREE char *folder = xasprintf("/lib/modules/%s", system.release);
    AUTO_FREE char *path = module_path_find(root, folder, search->image->key.name);
    if (!path)
        return;
    consider_path(search, "%s%s", root, path);
    consider_path(search, "%s" DEBUG_FOLDER "%s", root, path);
    consider_path(search, "%s" DEBUG_FOLDER "%s.debug", root, path);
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

static struct search search_for_debug_file(struct image *image, const struct elf_file *file)
{
    return (struct search){.image = image,
                           .id = file ? file->build_id : image->key.build_id,
                           .whole_id = file ? file->whole_id : (struct bytes){0}};
}

static void consider_debug_link(struct search *search, const struct elf_file *file,
                                const char *root, const char *path)
{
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

struct elf_file *debug_file_open_under(const char *root, const char *path,
                                       const struct elf_file *file)
{
    struct search search = search_for_debug_file(NULL, file);
    consider_id_folder(&search, root);
    consider_debug_link(&search, file, root, path);
    free(search.best_path);
    return search.best;
}

const struct elf_file *image_debug_file(struct image *image)
{
    const struct elf_file *file = image_file(image);
    if (!once_begin(&image->debug_once))
        return image->debug;
    struct search search = search_for_debug_file(image, file);
    if (!elf_has_dwarf(file) && image->key.kind != IMAGE_KERNEL) {
        consider_held(&search, held_files_lend_debug_file);
        consider_debug_folders(&search);
        consider_debug_link(&search, file, symfs(image), image->key.path);
        if (image->key.kind == IMAGE_MODULE)
            consider_installed_module(&search);
        consider_server(&search, DEBUGINFOD_DEBUG_FILE);
    }
    if (search.best && !file)
        elf_make_stand_in(search.best);
    image->debug = hand_over(&search);
    image->debug_path = search.best_path;
    once_end(&image->debug_once);
    return image->debug;
}

static void consider_beside(struct search *search, const char *file, const char *name)
{
    AUTO_FREE char *real = file ? realpath(file, NULL) : NULL;
    const char *const paths[] = {real, file};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        if (paths[i])
            consider_path(search, "%.*s%s", (int)(path_base_name(paths[i]) - paths[i]), paths[i],
                          name);
    }
}

struct elf_file *image_open_shared_debug_file(struct image *image, const struct elf_file *file)
{
    struct shared_link link = elf_shared_link(file);
    if (!link.path)
        return NULL;
    struct search search = {.image = image, .id = build_id_shorten(link.id), .whole_id = link.id};
    AUTO_FREE char *recorded = xasprintf("%s%s", symfs(image), image->key.path);
    const char *name = link.path[0] == '/' ? path_base_name(link.path) : link.path;
    if (link.path[0] == '/') {
        consider_path(&search, "%s%s", symfs(image), link.path);
        consider_path(&search, "%s", link.path);
    }
    consider_beside(&search, image->debug_path, name);
    consider_beside(&search, recorded, name);
    /* Where distributions keep them, for a debug file that came from the cache or an archive. */
    consider_path(&search, "%s" DEBUG_FOLDER "/%s", symfs(image),
                  strstr(link.path, ".dwz/") ?: name);
    consider_debug_folders(&search);
    if (!search.best)
        consider_server(&search, DEBUGINFOD_DEBUG_FILE);
    struct elf_file *shared = hand_over(&search);
    free(search.best_path);
    return shared;
}

/* A package has no build id. Each of its units has an id of its own, which is checked on use. */
struct elf_file *image_open_dwarf_package(struct image *image)
{
    struct mapped_file contents;
    if (store_open_cached(image->store, &image->key.build_id, "dwp", &contents))
        return elf_file_create(contents);
    const char *path = image->key.path, *debug = image->debug_path ?: "";
    CLEANUP(string_list_deinit) string_list paths = {0};
    vector_push(&paths, xasprintf("%s%s.dwp", symfs(image), path));
    vector_push(&paths, xasprintf("%s" DEBUG_FOLDER "%s.dwp", symfs(image), path));
    if (*debug)
        vector_push(&paths, xasprintf("%s.dwp", debug));
    if (ends_with(debug, ".debug"))
        vector_push(&paths, xasprintf("%.*s.dwp", (int)(strlen(debug) - strlen(".debug")), debug));
    struct search search = {.image = image};
    for (size_t i = 0; !search.best && i < paths.count; i++) {
        search.best_path = paths.items[i];
        search.best = elf_file_open(search.best_path);
    }
    return hand_over(&search);
}
