/* Tells the files that a package manager installed from all others. Such a file is replaced and
 * never written over, and its file system is not unmounted while the machine is in use. */
#pragma once

#include "base/common.h"

/* The inode of the installed file at `path`, or 0 if there is none. */
uint64_t installed_inode(const char *path);
/* Whether `fd`, which was opened by this path, is the installed file that is there now. */
bool installed_is_open_at(const char *path, int fd);
