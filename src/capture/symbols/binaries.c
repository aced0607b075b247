#include "capture/symbols/binaries.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parallel.h"
#include "host/maps.h"
#include "image/installed.h"
#include "image/live/loaded_file.h"
#include "image/store/cache.h"
#include "image/store/debug_file.h"
#include "image/store/made_id.h"

/* Where an MMAP2 record has either its file's identity or its build id. */
#define IDENTITY_OFFSET 40
#define IDENTITY_SIZE 24

struct opened_binary {
    struct elf_file *file; /* NULL if it was not found */
    char *path;            /* that led to it */
};

static void opened_binary_deinit(struct opened_binary *opened)
{
    elf_file_destroy(opened->file);
    free(opened->path);
}

void binaries_init(struct binaries *binaries, struct warnings *warnings)
{
    *binaries = (struct binaries){.held = held_files_create(warnings), .last_sampled = -1};
}

/* The 64-bit one is our own too. */
static bool is_32_bit_vdso(const struct mmap_record *mmap)
{
    return mmap->start <= UINT32_MAX && !strcmp(mmap->path, "[vdso]");
}

static struct opened_binary read_loaded(const struct side_record *side, const struct build_id *id)
{
    const struct mmap_record *mmap = &side->mmap;
    CLEANUP(elf_file_destroyp)
    struct elf_file *file = is_32_bit_vdso(mmap)
                                ? loaded_vdso_read(side->subject_pid, mmap->start, mmap->size)
                                : loaded_file_read(side->subject_pid, mmap->start);
    if (!file || (id->size && !build_id_equal(id, &file->build_id)))
        return (struct opened_binary){0};
    return (struct opened_binary){TAKE(file), xstrdup("")};
}

/* The mapped file, by `id` if that is known and else by its inode. An installed file of the same
 * build goes first, because holding that keeps no jail's mount busy. */
static struct opened_binary open_mapped(const struct side_record *side, const struct build_id *id)
{
    const struct mmap_record *mmap = &side->mmap;
    int pid = side->subject_pid;
    if (is_32_bit_vdso(mmap))
        return read_loaded(side, id);
    AUTO_FREE char *through_root = xasprintf("/proc/%d/root%s", pid, mmap->path);
    AUTO_FREE char *through_mapping = maps_file_link(pid, mmap->start, mmap->start + mmap->size);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    const char *const paths[] = {mmap->path, through_root, through_mapping, program, mmap->path};
    for (size_t i = id->size && installed_inode(mmap->path) ? 0 : 1; i < ARRAY_SIZE(paths); i++) {
        AUTO_CLOSE int fd = file_open_regular(paths[i]);
        struct stat status;
        if (fd < 0 || (!id->size && (fstat(fd, &status) || status.st_ino != mmap->inode)))
            continue;
        CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open_fd(fd);
        if (file && (!id->size || elf_is_build(file, id)))
            return (struct opened_binary){TAKE(file), xstrdup(paths[i])};
    }
    /* By now, another file may be where a later mapping was, and only an id could tell. */
    return id->size || !side->time ? read_loaded(side, id) : (struct opened_binary){0};
}

struct elf_file *binaries_open_mapped(const struct side_record *side)
{
    struct build_id id = build_id_shorten(side->mmap.build_id);
    struct opened_binary opened = open_mapped(side, &id);
    free(opened.path);
    return opened.file;
}

/* None for a file that a reader can find by its path, since perf would not know the id. */
static struct build_id make_id(struct binaries *binaries, const struct mmap_record *mmap,
                               const struct opened_binary *opened)
{
    struct stat status;
    if ((!stat(mmap->path, &status) && status.st_ino == mmap->inode) || stat(opened->path, &status))
        return (struct build_id){0};
    struct file_identity key = {status.st_dev, status.st_ino,
                                (uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND +
                                    (uint64_t)status.st_ctim.tv_nsec};
    struct identified_file *file = table_get(&binaries->made, &key);
    if (!file->known)
        *file = (struct identified_file){key, made_id_of(opened->file), true};
    return file->id;
}

static struct build_id read_build_id(struct binaries *binaries, const struct side_record *side)
{
    const struct build_id unknown = {0};
    CLEANUP(opened_binary_deinit) struct opened_binary opened = open_mapped(side, &unknown);
    if (!opened.file)
        return unknown;
    return opened.file->build_id.size ? opened.file->build_id
                                      : make_id(binaries, &side->mmap, &opened);
}

/* What ran at the start is all seen at one instant. Later a file may have been written over. */
static struct build_id find_build_id(struct binaries *binaries, const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    if (side->time || !mmap->inode)
        return read_build_id(binaries, side);
    struct file_identity key = {(uint64_t)mmap->major << 32 | mmap->minor, mmap->inode,
                                mmap->inode_generation};
    struct identified_file *file = table_get(&binaries->identified, &key);
    if (!file->known)
        *file = (struct identified_file){key, read_build_id(binaries, side), true};
    return file->id;
}

/* An old kernel gives no build id, and a new one gives none if the file's first page is not in
 * memory. The id then goes into the record in place of the inode. */
static void identify(struct binaries *binaries, const struct side_record *side, struct build_id *id)
{
    *id = find_build_id(binaries, side);
    if (id->size) {
        uint8_t *data = (uint8_t *)side->record.data, field[IDENTITY_SIZE] = {id->size};
        uint16_t misc = side->record.misc | PERF_RECORD_MISC_MMAP_BUILD_ID;
        memcpy(field + 4, id->bytes, id->size);
        memcpy(data + IDENTITY_OFFSET, field, sizeof field);
        memcpy(data + offsetof(struct perf_event_header, misc), &misc, sizeof misc);
    }
}

static bool shares_our_tree(int pid, const char *root)
{
    AUTO_FREE char *mounts = xasprintf("/proc/%d/ns/mnt", pid);
    const char *const pairs[][2] = {{root, "/"}, {mounts, "/proc/self/ns/mnt"}};
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        struct stat theirs, ours;
        if (!stat(pairs[i][0], &theirs) && !stat(pairs[i][1], &ours) &&
            (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino))
            return false;
    }
    return true;
}

/* A debug file in a container cannot be found later. */
static void hold_debug_file(struct binaries *binaries, struct held_file *file,
                            const struct elf_file *binary, int pid)
{
    AUTO_FREE char *root = xasprintf("/proc/%d/root", pid);
    if (elf_has_dwarf(binary) || !binary->build_id.size || shares_our_tree(pid, root))
        return;
    CLEANUP(elf_file_destroyp)
    struct elf_file *debug = debug_file_open_under(root, file->path, binary);
    /* A service with mounts of its own still sees ours. */
    CLEANUP(elf_file_destroyp)
    struct elf_file *ours = debug ? debug_file_open_under("", file->path, binary) : NULL;
    if (debug && !ours)
        held_files_hold_debug_file(binaries->held, file, &debug->contents);
}

void binaries_note_mapping(struct binaries *binaries, const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    bool is_file = mmap->path[0] == '/' && (mmap->build_id.size || mmap->inode);
    if (!(mmap->protection & PROT_EXEC) || !(is_file || is_32_bit_vdso(mmap)))
        return;
    struct image_key key = {
        .path = mmap->path, .build_id.size = (uint8_t)mmap->build_id.size, .inode = mmap->inode};
    if (key.build_id.size)
        memcpy(key.build_id.bytes, mmap->build_id.data, key.build_id.size);
    else
        identify(binaries, side, &key.build_id);
    struct mapper mapper = {side->subject_pid, mmap->start, mmap->start + mmap->size};
    struct held_file *file = held_files_get(binaries->held, &key);
    struct held_file *before = binary_users_add(&binaries->users, mapper.pid, mapper.start, file);
    if (before)
        held_files_remove_mapper(binaries->held, before, mapper.pid);
    if (held_files_add_mapper(binaries->held, file, mapper) || !key.build_id.size)
        return;
    CLEANUP(opened_binary_deinit) struct opened_binary opened = open_mapped(side, &key.build_id);
    if (!opened.file)
        return;
    hold_debug_file(binaries, file, opened.file, mapper.pid);
    held_files_hold(binaries->held, file, &opened.file->contents, opened.path, side->time);
}

bool binaries_are_covered_by(const struct binaries *binaries, const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    return mmap->protection & PROT_EXEC && mapping_is_anonymous(mmap) &&
           binary_users_overlap(&binaries->users, side->subject_pid,
                                (struct interval){mmap->start, mmap->start + mmap->size});
}

void binaries_note_fork(struct binaries *binaries, const struct side_record *side)
{
    if (side->subject_pid == side->parent.pid)
        return;
    binary_users_add_child(&binaries->users, side->subject_pid, side->parent.pid);
    /* The pid of a process that was forgotten has been used again. */
    if (side->subject_pid == binaries->last_sampled)
        binary_users_note_sample(&binaries->users, side->subject_pid);
}

void binaries_note_sampled_process(struct binaries *binaries, int32_t pid)
{
    binary_users_note_sample(&binaries->users, pid);
    binaries->last_sampled = pid;
}

struct error *binaries_cache(struct binaries *binaries, const char *folder)
{
    binary_users_mark_wanted(&binaries->users);
    struct held_file *file;
    for (size_t i = 0; (file = held_files_at(binaries->held, i)); i++) {
        if (!file->is_wanted)
            continue;
        CLEANUP(elf_file_destroyp) struct elf_file *held = held_files_lend(binaries->held, file);
        TRY(cache_add_binary(folder, file->path, &file->id, held));
        if (held)
            mapped_file_evict(&held->contents, held->contents.bytes);
        CLEANUP(elf_file_destroyp)
        struct elf_file *debug = held_files_lend_debug_file(binaries->held, file);
        if (debug)
            TRY(cache_add_debug_file(folder, file->path, debug));
    }
    return NULL;
}

void binaries_deinit(struct binaries *binaries)
{
    binary_users_deinit(&binaries->users);
    held_files_destroy(binaries->held);
    table_deinit(&binaries->identified);
    table_deinit(&binaries->made);
}
