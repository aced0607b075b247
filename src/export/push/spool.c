#include "export/push/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/parse.h"

#define MAGIC "STINTSP1"
#define SUFFIX ".parcel"
#define INCOMING "incoming"
#define BLOCK_SIZE 4096
#define LARGEST_PARCEL ((size_t)64 << 20)
#define REMEDY "name a folder of your own with --spool"

struct parcel_head {
    char magic[8];
    uint64_t is_in_doubt;
    uint64_t checksum; /* of all that follows it */
    uint64_t first_size;
};

#define CHECKED_FROM offsetof(struct parcel_head, first_size)

/* A name says all that eviction needs, which saves opening thousands of files. */
struct parcel_name {
    uint64_t time, checksum, samples, size;
};

static bool parse_name(const char *name, struct parcel_name *fields)
{
    uint64_t *const numbers[] = {&fields->time, &fields->checksum, &fields->samples, &fields->size};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        char *end;
        *numbers[i] = strtoull(name, &end, 10);
        if (end == name || (i + 1 < ARRAY_SIZE(numbers) && *end++ != '_'))
            return false;
        name = end;
    }
    return !strcmp(name, SUFFIX);
}

uint64_t parcel_samples(const char *name)
{
    struct parcel_name fields;
    return parse_name(name, &fields) ? fields.samples : 0;
}

static uint64_t room_taken(const char *name)
{
    struct parcel_name fields;
    return parse_name(name, &fields) ? align_up(MIN(fields.size, LARGEST_PARCEL), BLOCK_SIZE) : 0;
}

void parcel_deinit(struct parcel *parcel)
{
    for (size_t i = 0; i < PARCEL_PIECES; i++)
        output_deinit(&parcel->pieces[i]);
}

static char *default_root(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        return xasprintf("%s/stint/spool", state);
    return home && *home ? xasprintf("%s/.local/state/stint/spool", home) : NULL;
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Before each use, since a cleaner may have removed it. */
static struct error *ensure_folder(const struct parcel_spool *spool)
{
    struct stat status;
    if (lstat(spool->folder, &status)) {
        AUTO_FREE char *path = xstrdup(spool->folder);
        make_parents(path);
        if ((mkdir(path, 0700) && errno != EEXIST) || lstat(path, &status))
            return error_advise(error_system(errno, "cannot make the spool %s", path), REMEDY);
    }
    /* Whoever can write there can send under our credentials. */
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 0022)
        return error_create("the spool %s is not a folder that only this user can change; " REMEDY,
                            spool->folder);
    return NULL;
}

struct error *parcel_spool_open(struct parcel_spool *spool, const char *root, const char *identity,
                                uint64_t bound)
{
    AUTO_FREE char *chosen = root ? xstrdup(root) : default_root();
    if (!chosen || !*chosen)
        return error_create("there is no home folder for the spool; " REMEDY);
    *spool = (struct parcel_spool){
        .folder = xasprintf("%s/%016" PRIx64, chosen, hash_bytes(identity, strlen(identity))),
        .bound = bound};
    TRY(ensure_folder(spool));
    int denied = file_check_access(spool->folder, R_OK | W_OK | X_OK);
    if (denied)
        return error_advise(error_system(denied, "cannot write to %s", spool->folder), REMEDY);
    return NULL;
}

void parcel_spool_deinit(struct parcel_spool *spool)
{
    free(TAKE(spool->folder));
}

struct error *parcel_spool_list(const struct parcel_spool *spool, string_list *names)
{
    CLEANUP(string_list_deinit) string_list all = {0};
    TRY(ensure_folder(spool));
    TRY(file_list_folder(spool->folder, &all));
    vector_for_each (name, &all) {
        if (parse_name(*name, &(struct parcel_name){0}))
            vector_push(names, TAKE(*name));
    }
    return NULL;
}

static bool lock_parcel(struct parcel_claim *claim, const struct parcel_spool *spool,
                        const char *name)
{
    *claim = (struct parcel_claim){.path = xasprintf("%s/%s", spool->folder, name),
                                   .parcel = PARCEL_EMPTY};
    claim->fd = open(claim->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    return claim->fd >= 0 && !flock(claim->fd, LOCK_EX | LOCK_NB) && !fstat(claim->fd, &status) &&
           S_ISREG(status.st_mode) && status.st_nlink;
}

static struct error *make_room(const struct parcel_spool *spool, uint64_t needed,
                               struct parcel_count *evicted)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(parcel_spool_list(spool, &names));
    vector_for_each (name, &names)
        needed += room_taken(*name);
    for (size_t i = 0; i < names.count && needed > spool->bound; i++) {
        const char *name = names.items[i];
        CLEANUP(parcel_claim_deinit) struct parcel_claim claim;
        if (!lock_parcel(&claim, spool, name))
            continue;
        TRY(parcel_claim_remove(&claim));
        needed -= room_taken(name);
        parcel_count_add(evicted, (struct parcel_count){1, parcel_samples(name)});
    }
    return NULL;
}

/* Gives the checksum. */
static uint64_t encode(const struct parcel *parcel, struct output *file)
{
    struct parcel_head head = {.first_size = parcel->pieces[0].size};
    memcpy(head.magic, MAGIC, sizeof head.magic);
    output_bytes(file, &head, sizeof head);
    for (size_t i = 0; i < PARCEL_PIECES; i++)
        output_bytes(file, parcel->pieces[i].data, parcel->pieces[i].size);
    head.checksum = hash_bytes(file->data + CHECKED_FROM, file->size - CHECKED_FROM);
    memcpy(file->data, &head, sizeof head);
    return head.checksum;
}

/* 0, or an errno. */
static int write_whole(int folder, const char *name, const struct output *file)
{
    unlinkat(folder, INCOMING, 0);
    AUTO_CLOSE int fd = openat(folder, INCOMING, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int failure = fd < 0 ? errno : write_fully(fd, file->data, file->size);
    if (!failure && renameat(folder, INCOMING, folder, name))
        failure = errno;
    if (failure)
        unlinkat(folder, INCOMING, 0);
    return failure;
}

struct error *parcel_spool_add(const struct parcel_spool *spool, const struct parcel *parcel,
                               struct parcel_count *evicted)
{
    AUTO_OUTPUT struct output file = OUTPUT_MEMORY;
    uint64_t checksum = encode(parcel, &file);
    AUTO_FREE char *name = xasprintf("%020" PRIu64 "_%" PRIu64 "_%" PRIu64 "_%zu" SUFFIX,
                                     parcel->time, checksum, parcel->samples, file.size);
    TRY(ensure_folder(spool));
    AUTO_CLOSE int folder = open(spool->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX))
        return error_system(errno, "cannot open the spool %s", spool->folder);
    if (!faccessat(folder, name, F_OK, AT_EACCESS))
        return NULL;
    TRY(make_room(spool, room_taken(name), evicted));
    int failure = write_whole(folder, name, &file);
    return failure ? error_system(failure, "cannot write to the spool %s", spool->folder) : NULL;
}

static bool decode(struct parcel_claim *claim, const char *data, size_t size)
{
    struct parcel_head head;
    if (size < sizeof head)
        return false;
    memcpy(&head, data, sizeof head);
    size_t rest = size - sizeof head;
    if (memcmp(head.magic, MAGIC, sizeof head.magic) != 0 || head.first_size > rest ||
        head.checksum != hash_bytes(data + CHECKED_FROM, size - CHECKED_FROM))
        return false;
    data += sizeof head;
    output_bytes(&claim->parcel.pieces[0], data, head.first_size);
    output_bytes(&claim->parcel.pieces[1], data + head.first_size, rest - head.first_size);
    claim->is_in_doubt = head.is_in_doubt;
    return true;
}

bool parcel_claim(struct parcel_claim *claim, const struct parcel_spool *spool, const char *name)
{
    struct parcel_name fields;
    if (!lock_parcel(claim, spool, name) || !parse_name(name, &fields))
        return false;
    claim->parcel.time = fields.time;
    claim->parcel.samples = fields.samples;
    AUTO_FREE char *data = NULL;
    size_t size;
    claim->is_damaged =
        error_discard(file_read_fd(claim->fd, name, LARGEST_PARCEL, &data, &size)) ||
        !decode(claim, data, size);
    return true;
}

struct error *parcel_claim_mark(struct parcel_claim *claim, bool is_in_doubt)
{
    const uint64_t mark = is_in_doubt;
    if (pwrite(claim->fd, &mark, sizeof mark, offsetof(struct parcel_head, is_in_doubt)) < 0 ||
        fdatasync(claim->fd))
        return error_system(errno, "cannot write to %s", claim->path);
    return NULL;
}

struct error *parcel_claim_remove(struct parcel_claim *claim)
{
    if (unlink(claim->path) && errno != ENOENT)
        return error_system(errno, "cannot remove %s", claim->path);
    return NULL;
}

void parcel_claim_deinit(struct parcel_claim *claim)
{
    closep(&claim->fd);
    free(TAKE(claim->path));
    parcel_deinit(&claim->parcel);
}
