#include "capture/symbols/jit_follower.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/parse.h"
#include "host/threads.h"
#include "perfdata/encode.h"

#define UNKNOWN_OWNER ((uid_t)-1)
#define MOST_FOLLOWED 256
#define MOST_AT_ONCE ((size_t)4 << 20)
#define LARGEST_FILE (UINT64_C(1) << 30)
/* For a process that is gone before we look, and for the rounding of file times. */
#define START_SLACK 2

static uint64_t key_of(int32_t pid, enum jit_format format)
{
    return (uint64_t)(uint32_t)pid << 32 | format;
}

static int64_t start_of(int32_t pid)
{
    struct thread_stat stat;
    uint64_t now = clock_ns(CLOCK_BOOTTIME);
    uint64_t start = thread_read_stat(pid, false, &stat) ? stat.start_ns : now;
    return time(NULL) - (int64_t)(now / NS_PER_SECOND - start / NS_PER_SECOND) - START_SLACK;
}

/* `dump` is the path of a jitdump, or NULL for the process's perf map. */
static void follow(struct jit_follower *follower, int32_t pid, const char *dump)
{
    uint64_t key = key_of(pid, dump ? JIT_DUMP : JIT_PERF_MAP);
    if (table_find(&follower->files, &key))
        return;
    if (follower->files.count == MOST_FOLLOWED) {
        follower->crowded_out = follower->crowded_out ?: pid;
        return;
    }
    int64_t inner_pid = thread_status_number(pid, "NSpid", pid);
    uid_t owner = (uid_t)thread_status_number(pid, "Uid", UNKNOWN_OWNER);
    AUTO_FREE char *folder =
        dump ? xstrndup(dump, (size_t)(path_base_name(dump) - dump)) : xstrdup("/tmp");
    AUTO_FREE char *inside = xasprintf("/proc/%d/root%s", pid, folder);
    int fd = open(inside, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *table_get(&follower->files, &key) = (struct followed_file){
        .key = key,
        .fd = -1,
        .folder = fd >= 0 ? fd : open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
        .leaf = dump ? xstrdup(path_base_name(dump)) : xasprintf("perf-%" PRId64 ".map", inner_pid),
        .owner = owner,
        .started = start_of(pid),
    };
}

static struct followed_file *find(struct jit_follower *follower, int32_t pid,
                                  enum jit_format format)
{
    return table_find(&follower->files, &(uint64_t){key_of(pid, format)});
}

static void note_mapping(struct jit_follower *follower, int32_t pid, const struct mmap_record *mmap)
{
    if (!(mmap->protection & PROT_EXEC))
        return;
    if (after_prefix(path_base_name(mmap->path), "jit-") && ends_with(mmap->path, ".dump")) {
        follow(follower, pid, mmap->path);
    } else if (mapping_is_anonymous(mmap) ||
               (mapping_is_code_buffer(mmap) && !mmap->build_id.size)) {
        follow(follower, pid, NULL);
        struct followed_file *file = find(follower, pid, JIT_PERF_MAP);
        if (file && file->is_inherited)
            file->is_inherited = file->exited = false;
    }
}

/* A child can compile into the memory that it inherits, with no mapping of its own. Most children
 * do not, so they take only half of the places. */
static void note_fork(struct jit_follower *follower, int32_t parent, int32_t pid)
{
    if (!find(follower, parent, JIT_PERF_MAP) || find(follower, pid, JIT_PERF_MAP) ||
        follower->files.count >= MOST_FOLLOWED / 2)
        return;
    follow(follower, pid, NULL);
    struct followed_file *file = find(follower, pid, JIT_PERF_MAP);
    file->is_inherited = true;
    /* Its exit may have come first, through another CPU's ring. */
    file->exited = file->owner == UNKNOWN_OWNER;
}

void jit_follower_note(struct jit_follower *follower, const struct side_record *side)
{
    uint32_t type = side->record.type;
    bool is_exec = type == PERF_RECORD_COMM && side->record.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (type == PERF_RECORD_MMAP2)
        note_mapping(follower, side->subject_pid, &side->mmap);
    if (type == PERF_RECORD_FORK)
        note_fork(follower, side->parent.pid, side->subject_pid);
    if (!is_exec && (type != PERF_RECORD_EXIT || side->subject_pid != side->subject_tid))
        return;
    for (enum jit_format format = 0; format <= JIT_DUMP; format++) {
        struct followed_file *file = find(follower, side->subject_pid, format);
        if (file && (!is_exec || file->is_inherited))
            file->exited = true;
    }
}

/* Anyone can put a file in /tmp, so it must belong to the process's own user, or to root. */
static void open_trusted(struct followed_file *file)
{
    struct stat status;
    if (fstatat(file->folder, file->leaf, &status, AT_SYMLINK_NOFOLLOW) ||
        !S_ISREG(status.st_mode) || (file->fd >= 0 && status.st_ino == file->inode))
        return;
    AUTO_CLOSE int fd =
        openat(file->folder, file->leaf, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    uid_t owner = file->owner == UNKNOWN_OWNER ? geteuid() : file->owner;
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
        (status.st_uid != owner && status.st_uid) || status.st_mtime < file->started)
        return;
    closep(&file->fd);
    file->fd = take_fd(&fd);
    file->inode = status.st_ino;
    if ((uint32_t)file->key == JIT_PERF_MAP)
        file->copied = 0;
}

/* Whether it has all been copied. */
static bool copy_growth(struct followed_file *file, struct output *output, size_t limit)
{
    struct stat status;
    open_trusted(file);
    if (file->fd < 0 || fstat(file->fd, &status) || (uint64_t)status.st_size == file->copied)
        return true;
    /* A map that was written anew is copied again; its later lines win. */
    if ((uint64_t)status.st_size < file->copied && (uint32_t)file->key == JIT_PERF_MAP)
        file->copied = 0;
    struct {
        uint32_t pid, format;
        uint8_t piece[EXTENSION_LARGEST_PAYLOAD - 8];
    } payload = {(uint32_t)(file->key >> 32), (uint32_t)file->key};
    while (output->size < limit && file->copied < LARGEST_FILE) {
        ssize_t count = pread_fully(file->fd, payload.piece, sizeof payload.piece, file->copied);
        if (count <= 0)
            return true;
        encode_extension(output, EXTENSION_JIT_DATA, &payload, 8 + (size_t)count);
        file->copied += (uint64_t)count;
    }
    return file->copied >= LARGEST_FILE;
}

static void forget(struct followed_file *file)
{
    closep(&file->folder);
    closep(&file->fd);
    free(file->leaf);
}

void jit_follower_copy(struct jit_follower *follower, struct output *output, bool all)
{
    size_t limit = all ? SIZE_MAX : output->size + MOST_AT_ONCE;
    follower->finished.count = 0;
    for (size_t i = follower->files.count; i--;) {
        struct followed_file *file = &follower->files.items[i];
        uint64_t key = file->key;
        bool is_done = copy_growth(file, output, limit);
        if (file->copied >= LARGEST_FILE && !follower->cut_short)
            follower->cut_short = (int32_t)(key >> 32);
        if (is_done && file->exited) {
            if (file->fd >= 0)
                vector_push(&follower->finished, key);
            forget(file);
            table_remove(&follower->files, &key);
        }
    }
}

void jit_follower_warn(const struct jit_follower *follower, struct warnings *warnings)
{
    if (follower->crowded_out)
        warnings_add(warnings, "jit-names",
                     "only %d perf maps and jitdumps are followed at a time, so the recording "
                     "lacks the JIT names of process %d and perhaps of later ones; keep their "
                     "files, or save them with 'stint archive'",
                     MOST_FOLLOWED, follower->crowded_out);
    if (follower->cut_short)
        warnings_add(warnings, "jit-names",
                     "the JIT names of process %d passed %" PRIu64 " GB, so the recording lacks "
                     "the later ones; record for a shorter time",
                     follower->cut_short, LARGEST_FILE >> 30);
}

void jit_follower_deinit(struct jit_follower *follower)
{
    vector_for_each (file, &follower->files)
        forget(file);
    table_deinit(&follower->files);
    vector_deinit(&follower->finished);
}
