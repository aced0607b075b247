#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/table.h"
#include "image/store/cache.h"

#define STAT_BLOCK_SIZE 512

struct linked_file {
    struct {
        uint64_t device, inode;
    } key;
    uint64_t names; /* in the cache */
};

struct cache_usage cache_measure(const char *folder)
{
    struct cache_usage usage = {0};
    AUTO_TABLE TABLE(struct linked_file) files = {0};
    FTS *walk = fts_open((char *[]){(char *)folder, NULL},
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        usage.is_partial |= entry->fts_errno && entry->fts_errno != ENOENT;
        if (entry->fts_errno || entry->fts_info == FTS_DP)
            continue;
        uint64_t size = (uint64_t)status->st_blocks * STAT_BLOCK_SIZE;
        if (entry->fts_info != FTS_F || status->st_nlink == 1) {
            usage.own_bytes += size;
            continue;
        }
        __typeof__(files.items->key) key = {status->st_dev, status->st_ino};
        uint64_t names = ++table_get(&files, &key)->names;
        usage.linked_bytes += names == 1 ? size : 0;
        if (names == status->st_nlink) {
            usage.linked_bytes -= size;
            usage.own_bytes += size;
        }
    }
    if (walk)
        fts_close(walk);
    return usage;
}
