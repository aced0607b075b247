#include "image/store/held_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <time.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/table.h"
#include "host/maps.h"
#include "image/elf/elf_copy.h"
#include "image/installed.h"
#include "image/store/made_id.h"

/* The kernel tells of no munmap, so the mappers are looked at: this often, or so that looking takes
 * this small a share of the time. */
#define LOOK_INTERVAL (100 * NS_PER_MS)
#define PAUSE_FOR_EACH_LOOK 50
#define LARGEST_EARLY_COPY ((size_t)16 << 20)
#define EARLY_COPIES_UNTIL ((size_t)256 << 20)
/* Half of the usual vm.max_map_count. */
#define MOST_MAPPINGS 32000

/* Only the thread changes or frees one that is in a list. */
struct held_mapping {
    struct held_mapping *next;
    struct mapped_file contents;
    char *installed_path; /* NULL unless it was an installed file, with this inode */
    uint64_t inode;
    bool is_urgent; /* to be copied at once */
    bool is_idle;   /* the target no longer maps it */
    enum {
        HELD_ORIGINAL,
        HELD_COPY, /* at `place` in the scratch file */
        HELD_FOR_GOOD,
    } state;
    uint64_t place;
};

struct keyed_file {
    struct digest key;
    struct held_file *file;
};

struct held_files {
    struct warnings *warnings;
    /* The thread that drains the rings takes it, and lends its priority to whoever has it. */
    pthread_mutex_t lock;
    TABLE(struct keyed_file) list;
    atomic_size_t mappings;
    bool has_thread;
    pthread_t thread;
    sem_t wake;
    atomic_bool stop;

    /* The thread's own. */
    int scratch;
    uint64_t scratch_end, scratch_used;
};

static struct elf_file *view_of(const struct mapped_file *contents)
{
    return elf_file_create(mapped_file_borrow(contents));
}

static uint64_t room_for(const struct held_mapping *mapping)
{
    return align_up(mapping->contents.bytes.size, (uint64_t)getpagesize());
}

/* 0 or an errno. A file that was cut short or written over is beyond saving, which is no error. */
static int write_copy(struct held_files *files, const struct held_mapping *mapping)
{
    struct bytes bytes = mapping->contents.bytes;
    CLEANUP(elf_file_destroyp) struct elf_file *original = view_of(&mapping->contents);
    int number = original
                     ? elf_copy_sparsely(original, files->scratch, files->scratch_end, &files->stop)
                     : EFAULT;
    if (number != EFAULT)
        return number;
    return ftruncate(files->scratch, (off_t)(files->scratch_end + bytes.size)) ? errno : 0;
}

/* Readers on other threads see the same bytes before and after. */
static int move_copy_into_place(const struct held_files *files, struct bytes bytes)
{
    void *copy =
        mmap(NULL, bytes.size, PROT_READ, MAP_PRIVATE, files->scratch, (off_t)files->scratch_end);
    if (copy == MAP_FAILED)
        return errno;
    if (mremap(copy, bytes.size, bytes.size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes.data) !=
        MAP_FAILED)
        return 0;
    int number = errno;
    munmap(copy, bytes.size);
    return number;
}

static struct error *replace_by_copy(struct held_files *files, struct held_mapping *mapping)
{
    if (files->scratch < 0)
        TRY(file_open_scratch(&files->scratch));
    int number = write_copy(files, mapping) ?: move_copy_into_place(files, mapping->contents.bytes);
    if (number) {
        UNUSED int ignored = ftruncate(files->scratch, (off_t)files->scratch_end);
        return error_advise(error_system(number, "cannot write a temporary file"),
                            "set TMPDIR to a folder with more room");
    }
    mapping->place = files->scratch_end;
    files->scratch_end += room_for(mapping);
    files->scratch_used += room_for(mapping);
    return NULL;
}

static bool is_build(const struct mapped_file *contents, const struct build_id *id)
{
    CLEANUP(elf_file_destroyp) struct elf_file *file = view_of(contents);
    return elf_is_build(file, id);
}

static void let_go(struct held_files *files, struct held_file *file, struct held_mapping *mapping)
{
    CLEANUP(error_destroyp) struct error *error = replace_by_copy(files, mapping);
    mapping->state = error ? HELD_FOR_GOOD : HELD_COPY;
    if (error && !files->stop)
        warnings_add(files->warnings, "held-files",
                     "binaries that no longer run were kept open until the end, and so were their "
                     "file systems: %s",
                     error->message);
    bool is_intact = is_build(&mapping->contents, &file->id);
    mapped_file_evict(&mapping->contents, mapping->contents.bytes);
    /* If it was written over, the next process that maps this build provides it anew. */
    pthread_mutex_lock(&files->lock);
    if (file->binary == mapping && !is_intact)
        file->binary = NULL;
    pthread_mutex_unlock(&files->lock);
}

static void free_mappings(struct held_files *files, struct held_mapping *next)
{
    while (next) {
        AUTO_FREE struct held_mapping *mapping = next;
        next = mapping->next;
        if (mapping->state == HELD_COPY && !files->stop) {
            fallocate(files->scratch, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)mapping->place, (off_t)room_for(mapping));
            files->scratch_used -= room_for(mapping);
        }
        mapped_file_deinit(&mapping->contents);
        free(mapping->installed_path);
        files->mappings--;
    }
}

/* A wrong "no", as for a mapping that was split or a process that we may not look at, only costs a
 * copy. So it is enough to ask two of the processes, and the link costs them less than their maps.
 */
static bool still_maps(const struct mapper *mapper, const char *path)
{
    if (!mapper->pid)
        return false;
    AUTO_FREE char *link = maps_file_link(mapper->pid, mapper->start, mapper->end);
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target - 1);
    target[MAX(length, 0)] = '\0';
    return strstr(target, path_base_name(path));
}

static bool is_mapped(struct held_files *files, struct held_file *file)
{
    struct mapper mappers[ARRAY_SIZE(file->mappers)];
    pthread_mutex_lock(&files->lock);
    memcpy(mappers, file->mappers, sizeof mappers);
    pthread_mutex_unlock(&files->lock);
    if (still_maps(&mappers[0], file->path))
        return true;
    pthread_mutex_lock(&files->lock);
    file->mappers[0] = mappers[1];
    pthread_mutex_unlock(&files->lock);
    return still_maps(&mappers[1], file->path);
}

static bool is_still_installed(const struct held_mapping *mapping)
{
    return mapping->installed_path && installed_inode(mapping->installed_path) == mapping->inode;
}

/* The file's mappings, after dropping them if nobody will ask for them. */
static struct held_mapping *needed_mappings(struct held_files *files, struct held_file *file)
{
    struct held_mapping *unneeded = NULL;
    pthread_mutex_lock(&files->lock);
    if (!file->users && !file->is_wanted && !file->is_lent) {
        unneeded = TAKE(file->mappings);
        file->binary = file->debug = NULL;
    }
    struct held_mapping *needed = file->mappings;
    pthread_mutex_unlock(&files->lock);
    free_mappings(files, unneeded);
    return needed;
}

/* Marks the mappings that have become a burden. */
static void look_at(struct held_files *files, struct held_file *file)
{
    for (struct held_mapping *mapping = needed_mappings(files, file); mapping;
         mapping = mapping->next) {
        if (mapping->state == HELD_ORIGINAL)
            mapping->is_idle = !is_still_installed(mapping) && !is_mapped(files, file);
    }
}

static void copy_what_is_due(struct held_files *files, struct held_file *file)
{
    for (struct held_mapping *mapping = needed_mappings(files, file); mapping && !files->stop;
         mapping = mapping->next) {
        bool is_early = mapping->is_urgent && files->scratch_used < EARLY_COPIES_UNTIL;
        if (mapping->state == HELD_ORIGINAL && (is_early || mapping->is_idle))
            let_go(files, file, mapping);
    }
}

static void visit_all(struct held_files *files,
                      void (*visit)(struct held_files *files, struct held_file *file))
{
    struct held_file *file;
    for (size_t i = 0; !files->stop && (file = held_files_at(files, i)); i++)
        visit(files, file);
}

static void *watch(void *context)
{
    struct held_files *files = context;
    for (uint64_t next_look = 0; !files->stop;) {
        if (monotonic_ns() >= next_look) {
            uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
            visit_all(files, look_at);
            uint64_t cost = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before;
            next_look = monotonic_ns() + MAX(LOOK_INTERVAL, PAUSE_FOR_EACH_LOOK * cost);
        }
        visit_all(files, copy_what_is_due);
        struct timespec until = timespec_of(next_look);
        sem_clockwait(&files->wake, CLOCK_MONOTONIC, &until);
        while (!sem_trywait(&files->wake))
            continue;
    }
    return NULL;
}

struct held_files *held_files_create(struct warnings *warnings)
{
    struct held_files *files = NEW(struct held_files);
    files->warnings = warnings;
    files->scratch = -1;
    mutex_init_inheriting(&files->lock);
    sem_init(&files->wake, 0, 0);
    mapped_files_survive_truncation();
    return files;
}

void held_files_destroy(struct held_files *files)
{
    files->stop = true;
    sem_post(&files->wake);
    if (files->has_thread)
        pthread_join(files->thread, NULL);
    vector_for_each (entry, &files->list) {
        free_mappings(files, entry->file->mappings);
        free(entry->file->path);
        free(entry->file);
    }
    table_deinit(&files->list);
    closep(&files->scratch);
    sem_destroy(&files->wake);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

struct held_file *held_files_get(struct held_files *files, const struct image_key *key)
{
    const struct build_id *id = &key->build_id;
    struct digest digest =
        id->size ? digest_bytes(id->bytes, id->size) : digest_bytes(key->path, strlen(key->path));
    digest.low ^= id->size ? 0 : key->inode;
    pthread_mutex_lock(&files->lock);
    struct keyed_file *entry = table_get(&files->list, &digest);
    if (!entry->file) {
        entry->file = NEW(struct held_file);
        entry->file->id = *id;
        entry->file->path = xstrdup(key->path);
    }
    struct held_file *file = entry->file;
    pthread_mutex_unlock(&files->lock);
    return file;
}

struct held_file *held_files_at(struct held_files *files, size_t index)
{
    pthread_mutex_lock(&files->lock);
    struct held_file *file = index < files->list.count ? files->list.items[index].file : NULL;
    pthread_mutex_unlock(&files->lock);
    return file;
}

bool held_files_add_mapper(struct held_files *files, struct held_file *file, struct mapper mapper)
{
    pthread_mutex_lock(&files->lock);
    file->mappers[file->mappers[0].pid != 0] = mapper;
    file->text_size = MAX(file->text_size, mapper.end - mapper.start);
    bool is_held = file->binary;
    pthread_mutex_unlock(&files->lock);
    return is_held;
}

void held_files_remove_mapper(struct held_files *files, struct held_file *file, int32_t pid)
{
    pthread_mutex_lock(&files->lock);
    for (size_t i = 0; i < ARRAY_SIZE(file->mappers); i++) {
        if (file->mappers[i].pid == pid)
            file->mappers[i].pid = 0;
    }
    pthread_mutex_unlock(&files->lock);
}

/* Leaves `contents` borrowed. */
static struct held_mapping *take_mapping(struct mapped_file *contents, const char *path)
{
    struct held_mapping *mapping = NEW(struct held_mapping);
    mapping->contents = *contents;
    mapping->state = contents->ownership == CONTENTS_MAPPED ? HELD_ORIGINAL : HELD_FOR_GOOD;
    mapping->inode = installed_inode(path);
    mapping->installed_path = mapping->inode ? xstrdup(path) : NULL;
    *contents = mapped_file_borrow(contents);
    return mapping;
}

/* One without a `role` is in use already. */
static void add_mapping(struct held_files *files, struct held_file *file,
                        struct held_mapping *mapping, struct held_mapping **role)
{
    pthread_mutex_lock(&files->lock);
    mapping->next = file->mappings;
    file->mappings = mapping;
    if (role)
        *role = mapping;
    else
        file->is_lent = true;
    files->mappings++;
    files->has_thread = files->has_thread || thread_start(&files->thread, watch, files);
    if (mapping->is_urgent)
        sem_post(&files->wake);
    pthread_mutex_unlock(&files->lock);
}

void held_files_hold(struct held_files *files, struct held_file *file, struct mapped_file *contents,
                     const char *path, bool is_new)
{
    if (files->mappings >= MOST_MAPPINGS)
        return;
    mapped_file_evict(contents, contents->bytes);
    struct held_mapping *mapping = take_mapping(contents, path);
    mapping->is_urgent =
        is_new && !mapping->installed_path && contents->bytes.size <= LARGEST_EARLY_COPY;
    add_mapping(files, file, mapping, &file->binary);
}

void held_files_hold_debug_file(struct held_files *files, struct held_file *file,
                                struct mapped_file *contents)
{
    if (files->mappings < MOST_MAPPINGS)
        add_mapping(files, file, take_mapping(contents, ""), &file->debug);
}

void held_files_adopt(struct held_files *files, struct held_file *file,
                      struct mapped_file *contents, const char *path)
{
    struct held_mapping *mapping = take_mapping(contents, path);
    mapping->is_urgent = !mapping->installed_path && contents->bytes.size <= LARGEST_EARLY_COPY;
    add_mapping(files, file, mapping, NULL);
}

static struct elf_file *lend(struct held_files *files, struct held_file *file,
                             struct held_mapping *const *role)
{
    pthread_mutex_lock(&files->lock);
    const struct held_mapping *mapping = *role;
    file->is_lent |= mapping != NULL;
    pthread_mutex_unlock(&files->lock);
    CLEANUP(elf_file_destroyp)
    struct elf_file *binary = mapping ? view_of(&mapping->contents) : NULL;
    return elf_is_build(binary, &file->id) ? TAKE(binary) : NULL;
}

struct elf_file *held_files_lend(struct held_files *files, struct held_file *file)
{
    return lend(files, file, &file->binary);
}

struct elf_file *held_files_lend_debug_file(struct held_files *files, struct held_file *file)
{
    return lend(files, file, &file->debug);
}
