#include "image/installed.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/parse.h"

static const char *package_folder_of(const char *path)
{
    static const char *const folders[] = {"/usr/",   "/bin/",   "/sbin/",      "/lib/",
                                          "/lib32/", "/lib64/", "/nix/store/", "/gnu/store/"};
    if (after_prefix(path, "/usr/local/") || after_prefix(path, "/usr/src/"))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        if (after_prefix(path, folders[i]))
            return folders[i];
    }
    return NULL;
}

/* Before Linux 5.8 a mount has no id, and its device stands for it. */
static uint64_t mount_of(const struct statx *status)
{
    return status->stx_mask & STATX_MNT_ID
               ? status->stx_mnt_id
               : (uint64_t)status->stx_dev_major << 32 | status->stx_dev_minor;
}

uint64_t installed_inode(const char *path)
{
    const unsigned wanted = STATX_BASIC_STATS | STATX_MNT_ID;
    const char *folder = package_folder_of(path);
    struct statx file, top;
    if (!folder || statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, wanted, &file) ||
        statx(AT_FDCWD, folder, 0, wanted, &top))
        return 0;
    bool is_roots = file.stx_uid == top.stx_uid && !(file.stx_mode & (S_IWGRP | S_IWOTH));
    return S_ISREG(file.stx_mode) && is_roots && mount_of(&file) == mount_of(&top) ? file.stx_ino
                                                                                   : 0;
}

bool installed_is_open_at(const char *path, int fd)
{
    uint64_t inode = installed_inode(path);
    struct stat status;
    return inode && !fstat(fd, &status) && status.st_ino == inode;
}
