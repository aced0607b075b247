#include "host/tracefs_root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>

#include "base/file.h"

#define VARIABLE "TRACEFS_PATH"
#define USUAL_PLACE "/sys/kernel/tracing"
#define OLD_PLACE "/sys/kernel/debug/tracing"

/* 0, or why the folder's events cannot be read. */
static int check_root(const char *folder)
{
    AUTO_FREE char *events = xasprintf("%s/events", folder);
    AUTO_CLOSE int fd = open(events, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? errno : 0;
}

const char *tracefs_find(void)
{
    const char *chosen = getenv(VARIABLE);
    if (chosen)
        return chosen;
    return check_root(USUAL_PLACE) == ENOENT && !check_root(OLD_PLACE) ? OLD_PLACE : USUAL_PLACE;
}

struct error *tracefs_root(const char **path)
{
    *path = tracefs_find();
    int cause = check_root(*path);
    if (cause == ENOENT && !getenv(VARIABLE))
        cause = mount("nodev", USUAL_PLACE, "tracefs", 0, NULL) ? errno : check_root(*path);
    if (!cause)
        return NULL;
    return error_advise(error_system(cause, "cannot read the tracepoints in %s", *path), "%s",
                        geteuid() ? "tracepoints need root, so run this with sudo"
                                  : "mount it with 'mount -t tracefs nodev " USUAL_PLACE "'");
}
