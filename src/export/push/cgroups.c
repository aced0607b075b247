#include "export/push/cgroups.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "capture/target/target.h"

#define CONTAINER_ID_LENGTH 64
#define FEWEST_TO_SWEEP 1024

/* Docker, containerd, CRI-O and Podman name a folder ID or RUNTIME-ID.scope. LXC and
 * systemd-nspawn use the container's name. Changes `folder`. */
static const char *container_in(char *folder)
{
    if (ends_with(folder, ".scope") || ends_with(folder, ".service"))
        *strrchr(folder, '.') = '\0';
    const char *dash = strrchr(folder, '-'), *id = dash ? dash + 1 : folder;
    if (strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH && !id[CONTAINER_ID_LENGTH])
        return strstr(folder, "conmon") ? NULL : id;
    return after_prefix(folder, "lxc.payload.") ?: after_prefix(folder, "systemd-nspawn@");
}

char *container_of_cgroup(const char *path)
{
    CLEANUP(string_list_deinit) string_list folders = {0};
    string_list_split(&folders, path, "/");
    const char *container = "";
    vector_for_each (folder, &folders)
        container = container_in(*folder) ?: container;
    return xstrdup(container);
}

static bool is_gone(int root, const struct known_cgroup *cgroup)
{
    AUTO_FREE char *path = xasprintf("./%s", cgroup->path);
    struct stat status;
    return fstatat(root, path, &status, 0) ? errno == ENOENT : status.st_ino != cgroup->key;
}

/* One that is gone stays for another sweep, since its last samples may still be on their way. */
void cgroups_sweep(cgroup_table *cgroups, size_t *kept)
{
    AUTO_CLOSE int root = -1;
    if (cgroups->count < *kept + FEWEST_TO_SWEEP || error_discard(target_open_cgroup("/", &root)))
        return;
    for (size_t i = cgroups->count; i--;) {
        struct known_cgroup *cgroup = &cgroups->items[i];
        if (cgroup->is_gone) {
            free(cgroup->path);
            table_remove(cgroups, &(uint64_t){cgroup->key});
        } else {
            cgroup->is_gone = is_gone(root, cgroup);
        }
    }
    *kept = cgroups->count;
}
