/* Where a process's JIT names come from: the recording, else an archive, else the files that the
 * runtime wrote. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "image/jit/jit_code.h"
#include "image/store/jit_files.h"
#include "image/store/store.h"

#define READ_SIZE ((size_t)256 << 10)

#define HOW_TO_NAME_JIT_CODE                                                                       \
    "the runtime wrote no names for its JIT code; record it with 'stint record -g', which reads "  \
    "those of "                                                                                    \
    "Java and node, or have it write a perf map, as with node --perf-basic-prof or "               \
    "DOTNET_PerfMapEnabled=1"

struct jit_file {
    char *path;
    bool saved; /* the recording or an archive has it, so the path is not read */
    ino_t inode;
    uint64_t position;
};

struct jit_process {
    int32_t pid;
    /* A file has only the names of the last process to have had the pid. */
    _Atomic uint32_t last_incarnation;
    pthread_mutex_t lock; /* over the rest */
    struct jit_code code;
    struct jit_file files[2]; /* by enum jit_format */
    bool opened, times_doubted;
    const char *refusal;
};

static struct jit_process *process_unlocked(struct image_store *store, int32_t pid)
{
    struct u64_entry *entry = u64_table_get(&store->jit_processes, (uint32_t)pid);
    if (!entry->pointer) {
        struct jit_process *process = NEW(struct jit_process);
        process->pid = pid;
        process->code.no_demangle = store->options.no_demangle;
        entry->pointer = process;
    }
    return entry->pointer;
}

static struct jit_process *process_of(struct image_store *store, int32_t pid)
{
    pthread_mutex_lock(&store->lock);
    struct jit_process *process = process_unlocked(store, pid);
    pthread_mutex_unlock(&store->lock);
    return process;
}

void jit_adopt(struct image *image)
{
    image->jit = process_unlocked(image->store, image->key.pid);
    if (image->key.incarnation > image->jit->last_incarnation)
        image->jit->last_incarnation = image->key.incarnation;
}

void jit_process_destroy(struct jit_process *process)
{
    jit_code_deinit(&process->code);
    free(process->files[JIT_PERF_MAP].path);
    free(process->files[JIT_DUMP].path);
    free(process);
}

static void append(struct image_store *store, struct jit_process *process, enum jit_format format,
                   struct bytes piece)
{
    jit_code_append(&process->code, format, piece);
    if (process->code.problem)
        warnings_add(store->warnings, "jit-names",
                     "the rest of the %s of process %d is left out, because %s",
                     format == JIT_DUMP ? "jitdump" : "perf map", process->pid,
                     TAKE(process->code.problem));
}

static void refuse(struct image_store *store, struct jit_process *process, const char *path,
                   const char *reason)
{
    if (process->refusal != reason)
        warnings_add(store->warnings, "jit-names", "%s is not used: %s", path, reason);
    process->refusal = reason;
}

/* Anyone can put a file in /tmp, and the names in it would be believed. */
static int open_trusted(struct image_store *store, struct jit_process *process, const char *path,
                        struct stat *status)
{
    if (lstat(path, status))
        return -1;
    AUTO_CLOSE int fd =
        S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    if (fd < 0 || fstat(fd, status) || !S_ISREG(status->st_mode)) {
        refuse(store, process, path,
               "it is a link or is not a readable regular file; put the file itself there");
        return -1;
    }
    if (status->st_uid && status->st_uid != geteuid() && !store->options.force) {
        refuse(store, process, path, "it belongs to another user; use --force to trust it");
        return -1;
    }
    return take_fd(&fd);
}

/* Reads rather than maps, because the runtime may cut the file short. */
static void read_new_part(struct image_store *store, struct jit_process *process,
                          enum jit_format format)
{
    struct jit_file *file = &process->files[format];
    struct stat status;
    AUTO_CLOSE int fd =
        file->path && !file->saved ? open_trusted(store, process, file->path, &status) : -1;
    if (fd < 0)
        return;
    if (status.st_ino != file->inode || (uint64_t)status.st_size < file->position) {
        jit_code_forget(&process->code, format);
        file->inode = status.st_ino;
        file->position = 0;
    }
    AUTO_FREE uint8_t *buffer = xmalloc(READ_SIZE);
    while (file->position < (uint64_t)status.st_size && !process->code.streams[format].given_up) {
        ssize_t size = pread_fully(fd, buffer, READ_SIZE, file->position);
        if (size <= 0)
            break;
        file->position += (size_t)size;
        append(store, process, format, (struct bytes){buffer, (size_t)size});
    }
}

void jit_leaf_name(int32_t pid, enum jit_format format, char leaf[JIT_LEAF_SIZE])
{
    snprintf(leaf, JIT_LEAF_SIZE, format == JIT_DUMP ? "jit-%d.dump" : "perf-%d.map", pid);
}

static bool open_archived(struct image_store *store, const struct jit_process *process,
                          enum jit_format format, struct mapped_file *contents)
{
    char leaf[JIT_LEAF_SIZE];
    jit_leaf_name(process->pid, format, leaf);
    return store_open_cached(store, &store->recording_id, leaf, contents);
}

static void open_source(struct image_store *store, struct jit_process *process,
                        enum jit_format format)
{
    struct mapped_file contents;
    if (!process->files[format].saved && open_archived(store, process, format, &contents)) {
        process->files[format].saved = true;
        append(store, process, format, contents.bytes);
        mapped_file_deinit(&contents);
    }
    read_new_part(store, process, format);
}

static char *path_in_symfs(const struct image_store *store, const char *path)
{
    return xasprintf("%s%s", store->options.symfs ? store->options.symfs : "", path);
}

void jit_load_symbols(struct image *image)
{
    struct jit_process *process = image->jit;
    pthread_mutex_lock(&process->lock);
    if (!process->opened) {
        process->opened = true;
        process->files[JIT_PERF_MAP].path = path_in_symfs(image->store, image->key.path);
        open_source(image->store, process, JIT_PERF_MAP);
        open_source(image->store, process, JIT_DUMP);
    }
    pthread_mutex_unlock(&process->lock);
}

bool jit_open_file(struct image *image, enum jit_format format, struct mapped_file *contents)
{
    struct jit_process *process = image->jit;
    if (open_archived(image->store, process, format, contents))
        return true;
    image_load_symbols(image);
    pthread_mutex_lock(&process->lock);
    const struct jit_file *file = &process->files[format];
    struct stat status;
    AUTO_CLOSE int fd =
        file->path && !file->saved ? open_trusted(image->store, process, file->path, &status) : -1;
    pthread_mutex_unlock(&process->lock);
    return fd >= 0 && mapped_file_open_fd(contents, fd);
}

bool jit_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    struct jit_process *process = image->jit;
    if (image->key.incarnation != process->last_incarnation)
        return false;
    pthread_mutex_lock(&process->lock);
    bool found = jit_code_find(&process->code, offset, symbol);
    pthread_mutex_unlock(&process->lock);
    return found;
}

size_t jit_source_frame(struct image *image, uint64_t offset, struct source_frame *frame)
{
    struct jit_process *process = image->jit;
    if (image->key.incarnation != process->last_incarnation)
        return 0;
    pthread_mutex_lock(&process->lock);
    bool found = jit_code_find_line(&process->code, offset, frame);
    pthread_mutex_unlock(&process->lock);
    return found;
}

const char *jit_symbols_missing(struct image *image)
{
    struct jit_process *process = image->jit;
    pthread_mutex_lock(&process->lock);
    const char *reason = NULL;
    if (jit_code_is_empty(&process->code))
        reason = process->refusal ? process->refusal : HOW_TO_NAME_JIT_CODE;
    else if (image->key.incarnation != process->last_incarnation)
        reason = "a later process had the same pid, and its JIT names took the place of these";
    pthread_mutex_unlock(&process->lock);
    return reason;
}

void image_store_doubt_jit_times(struct image_store *store)
{
    store->has_other_clock = true;
}

static void check_times(struct image_store *store, struct jit_process *process, uint64_t address)
{
    bool comparable = !store->has_other_clock && !process->code.dump_has_own_clock;
    if (comparable || process->times_doubted || !jit_code_is_reused(&process->code, address))
        return;
    process->times_doubted = true;
    warnings_add(store->warnings, "jit-names",
                 "process %d reused addresses for JIT code, and its jitdump has another clock than "
                 "the samples, so some names may be wrong; record with -k mono",
                 process->pid);
}

uint64_t image_jit_offset(struct image *image, uint64_t address, uint64_t time,
                          struct interval *valid)
{
    struct jit_process *process = image->jit;
    if (!process)
        return address;
    pthread_mutex_lock(&process->lock);
    bool has_dump = process->files[JIT_DUMP].path;
    pthread_mutex_unlock(&process->lock);
    if (has_dump)
        image_load_symbols(image);
    pthread_mutex_lock(&process->lock);
    uint64_t offset = jit_code_offset(&process->code, address, time, valid);
    check_times(image->store, process, address);
    pthread_mutex_unlock(&process->lock);
    return offset;
}

bool image_jit_may_unwind(struct image *image)
{
    struct jit_process *process = image->jit;
    if (!process)
        return false;
    pthread_mutex_lock(&process->lock);
    bool may = process->code.dump_unwinds ||
               (process->files[JIT_DUMP].path && !process->code.dump_symbols.count);
    pthread_mutex_unlock(&process->lock);
    return may;
}

struct jit_unwinding image_jit_unwinding(struct image *image, uint64_t offset)
{
    struct jit_process *process = image->jit;
    pthread_mutex_lock(&process->lock);
    struct jit_unwinding unwinding = jit_code_find_unwinding(&process->code, offset);
    pthread_mutex_unlock(&process->lock);
    return unwinding;
}

void image_store_add_jit_data(struct image_store *store, int32_t pid, enum jit_format format,
                              struct bytes piece)
{
    struct jit_process *process = process_of(store, pid);
    pthread_mutex_lock(&process->lock);
    if (!process->files[format].saved)
        jit_code_forget(&process->code, format);
    process->files[format].saved = true;
    append(store, process, format, piece);
    pthread_mutex_unlock(&process->lock);
}

void image_store_add_jit_dump_path(struct image_store *store, int32_t pid, const char *path)
{
    struct jit_process *process = process_of(store, pid);
    pthread_mutex_lock(&process->lock);
    free(process->files[JIT_DUMP].path);
    process->files[JIT_DUMP].path = path_in_symfs(store, path);
    if (process->opened)
        read_new_part(store, process, JIT_DUMP);
    pthread_mutex_unlock(&process->lock);
}

void image_store_refresh_jit(struct image_store *store)
{
    pthread_mutex_lock(&store->lock);
    size_t count = store->jit_processes.count;
    pthread_mutex_unlock(&store->lock);
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&store->lock);
        struct jit_process *process = store->jit_processes.items[i].pointer;
        pthread_mutex_unlock(&store->lock);
        pthread_mutex_lock(&process->lock);
        if (process->opened) {
            read_new_part(store, process, JIT_PERF_MAP);
            read_new_part(store, process, JIT_DUMP);
        }
        pthread_mutex_unlock(&process->lock);
    }
}
