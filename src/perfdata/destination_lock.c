#include "perfdata/destination_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/parallel.h"

#define ATTEMPTS 10
#define LONGEST_PAUSE_US 5000

/* A name is one byte of its folder. A folder takes only shared locks, so each claimant sets one and
 * then looks for another's. Two that meet both step back, and try again at different times. */
static bool lock_name(int folder, const char *name)
{
    off_t place = (off_t)(hash_bytes(name, strlen(name)) >> 2);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct flock own = {.l_type = F_RDLCK, .l_start = place, .l_len = 1};
        struct flock other = {.l_type = F_WRLCK, .l_start = place, .l_len = 1};
        if (fcntl(folder, F_OFD_SETLK, &own) || fcntl(folder, F_OFD_GETLK, &other) ||
            other.l_type == F_UNLCK || other.l_len != 1)
            return true;
        own.l_type = F_UNLCK;
        fcntl(folder, F_OFD_SETLK, &own);
        uint64_t now = monotonic_ns();
        usleep((useconds_t)(hash_bytes(&now, sizeof now) % LONGEST_PAUSE_US));
    }
    return false;
}

bool destination_lock_take(struct destination_lock *lock, const struct destination *destination)
{
    if (destination->kind == DESTINATION_STREAM)
        return true;
    lock->is_held = true;
    /* A file that is mounted in several places has several names. */
    if (destination->kind == DESTINATION_FILE_IN_PLACE) {
        lock->fd = fcntl(destination->output.fd, F_DUPFD_CLOEXEC, 0);
        return !flock(lock->fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK;
    }
    AUTO_FREE char *folder = path_folder(destination->path);
    lock->fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return lock_name(lock->fd, path_base_name(destination->path));
}

void destination_lock_release(struct destination_lock *lock)
{
    if (lock->is_held)
        closep(&lock->fd);
    lock->is_held = false;
}
