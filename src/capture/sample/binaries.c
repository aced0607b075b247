#include "capture/sample/binaries.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "image/store/cache.h"

#define MOST_OPEN_FILES 512
/* Where an MMAP2 record has either its file's identity or its build id. */
#define IDENTITY_OFFSET 40
#define IDENTITY_SIZE 24

/* The mapped file, by `id` if that is known and else by its inode, and its build id; or -1. */
static int open_mapped(const struct side_record *side, struct build_id *id)
{
    const struct mmap_record *mmap = &side->mmap;
    int pid = side->subject_pid;
    AUTO_FREE char *through_root = xasprintf("/proc/%d/root%s", pid, mmap->path);
    AUTO_FREE char *through_mapping = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                                mmap->start, mmap->start + mmap->size);
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", pid);
    const char *const paths[] = {through_root, through_mapping, program, mmap->path};
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO_CLOSE int fd = file_open_regular(paths[i]);
        struct stat status;
        struct build_id found;
        if (fd < 0 || (!id->size && (fstat(fd, &status) || status.st_ino != mmap->inode)) ||
            !build_id_of_file(fd, &found) || (id->size && !build_id_equal(id, &found)))
            continue;
        *id = found;
        return take_fd(&fd);
    }
    return -1;
}

/* An old kernel gives no build id, and a new one gives none if the file's first page is not in
 * memory. The id then goes into the record in place of the inode. */
static int identify(struct binaries *binaries, const struct side_record *side, struct build_id *id)
{
    const struct mmap_record *mmap = &side->mmap;
    struct file_identity key = {(uint64_t)mmap->major << 32 | mmap->minor, mmap->inode,
                                mmap->inode_generation};
    struct identified_file *file = table_get(&binaries->identified, &key);
    /* What ran at the start is all seen at one instant. Later a file may have been written over. */
    bool reuse = file->known && !side->time;
    int fd = reuse ? -1 : open_mapped(side, id);
    *id = reuse ? file->id : *id;
    *file = (struct identified_file){key, *id, true};
    if (id->size) {
        uint8_t *data = (uint8_t *)side->record.data, field[IDENTITY_SIZE] = {id->size};
        uint16_t misc = side->record.misc | PERF_RECORD_MISC_MMAP_BUILD_ID;
        memcpy(field + 4, id->bytes, id->size);
        memcpy(data + IDENTITY_OFFSET, field, sizeof field);
        memcpy(data + offsetof(struct perf_event_header, misc), &misc, sizeof misc);
    }
    return fd;
}

void binaries_note_mapping(struct binaries *binaries, const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    if (!(mmap->protection & PROT_EXEC) || mmap->path[0] != '/' ||
        (!mmap->build_id.size && !mmap->inode))
        return;
    struct build_id id = {(uint8_t)mmap->build_id.size};
    if (id.size)
        memcpy(id.bytes, mmap->build_id.data, id.size);
    AUTO_CLOSE int fd = id.size ? -1 : identify(binaries, side, &id);
    if (!id.size)
        return;
    pthread_mutex_lock(&binaries->lock);
    uint32_t index = interner_add(&binaries->ids, id.bytes, id.size);
    if (index == binaries->held.count)
        vector_push(&binaries->held, (struct held_binary){id, xstrdup(mmap->path), -1});
    struct held_binary *held = &binaries->held.items[index];
    if (held->fd < 0 && binaries->open_files < MOST_OPEN_FILES) {
        held->fd = fd >= 0 ? take_fd(&fd) : open_mapped(side, &id);
        binaries->open_files += held->fd >= 0;
    }
    pthread_mutex_unlock(&binaries->lock);
    if (!binaries->never_cached)
        table_get(&binaries->uses, &((struct binary_use_key){side->subject_pid, index}));
}

static struct mapping_process *process_for(struct binaries *binaries, int32_t pid)
{
    uint64_t key = (uint32_t)pid;
    return table_get(&binaries->processes, &key);
}

void binaries_note_fork(struct binaries *binaries, const struct side_record *side)
{
    if (side->subject_pid != side->parent.pid && !binaries->never_cached)
        process_for(binaries, side->subject_pid)->parent = side->parent.pid;
}

void binaries_note_sampled_process(struct binaries *binaries, int32_t pid)
{
    if (!binaries->never_cached)
        process_for(binaries, pid)->sampled = true;
    binaries->last_sampled = pid;
}

int binaries_open(void *untyped, const struct build_id *id)
{
    struct binaries *binaries = untyped;
    uint32_t index;
    pthread_mutex_lock(&binaries->lock);
    int fd = interner_find(&binaries->ids, id->bytes, id->size, &index)
                 ? binaries->held.items[index].fd
                 : -1;
    pthread_mutex_unlock(&binaries->lock);
    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

static void choose_wanted(struct binaries *binaries)
{
    /* A forked child runs its parent's binaries. */
    for (size_t i = 0; i < binaries->processes.count; i++) {
        struct mapping_process *process = &binaries->processes.items[i];
        while (process->sampled && process->parent) {
            int32_t parent = process->parent;
            process->parent = 0;
            process = process_for(binaries, parent);
            process->sampled = true;
        }
    }
    vector_for_each (use, &binaries->uses)
        binaries->held.items[use->key.binary].wanted |=
            process_for(binaries, use->key.pid)->sampled;
}

struct error *binaries_cache(struct binaries *binaries, const char *folder)
{
    choose_wanted(binaries);
    vector_for_each (held, &binaries->held) {
        if (!held->wanted)
            continue;
        AUTO_CLOSE int reopened = held->fd < 0 ? file_open_regular(held->path) : -1;
        int fd = held->fd < 0 ? reopened : held->fd;
        struct build_id now;
        if (fd >= 0 && build_id_of_file(fd, &now) && build_id_equal(&now, &held->id))
            TRY(cache_add_file(folder, fd, held->path, &held->id));
    }
    return NULL;
}

void binaries_deinit(struct binaries *binaries)
{
    vector_for_each (held, &binaries->held) {
        closep(&held->fd);
        free(held->path);
    }
    vector_deinit(&binaries->held);
    interner_deinit(&binaries->ids);
    table_deinit(&binaries->uses);
    table_deinit(&binaries->identified);
    table_deinit(&binaries->processes);
}
