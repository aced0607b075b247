#include "capture/events/probe_anchors.h"

#include <errno.h>
#include <sys/stat.h>

#include "capture/events/event_open.h"
#include "host/maps.h"
#include "host/threads.h"
#include "probe/registry.h"

/* The file that an event is a probe in, else NULL. */
static const char *path_of(const struct event_spec *spec, const struct probe_sites *sites)
{
    vector_for_each (site, &sites->list) {
        AUTO_FREE char *name = xasprintf("%s:%s", site->group, site->name);
        if (!strcmp(name, spec->tracepoint))
            return site->path;
    }
    return NULL;
}

/* From Linux 6.12 on, the events of a task are never swapped if one of them is like this. */
static bool forbid_swaps(const struct target *target, int_list *fds)
{
    const struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
                                         .inherit = true,
                                         .disabled = true,
                                         .exclude_kernel = true};
    vector_for_each (thread, &target->threads) {
        int fd = event_open(&attr, &(struct event_place){thread->tid, -1, -1, -1});
        if (fd == -EINVAL)
            return false;
        if (fd >= 0)
            vector_push(fds, fd);
    }
    return true;
}

static bool is_observed(const struct target *target, pid_t pid)
{
    vector_for_each (thread, &target->threads) {
        if (thread->pid == pid)
            return true;
    }
    return false;
}

/* By the inode alone, because a stacked file system shows another device in each place. */
static bool others_run(const char *path, const struct target *target)
{
    struct stat file;
    AUTO_VECTOR int_list pids = {0};
    if (stat(path, &file))
        return true;
    threads_list_processes(&pids);
    vector_for_each (pid, &pids) {
        CLEANUP(maps_reader_deinit) struct maps_reader maps;
        maps_reader_open(&maps, *pid);
        for (struct maps_line line; !is_observed(target, *pid) && maps_reader_next(&maps, &line);) {
            if (line.inode == file.st_ino && line.protection & PROT_EXEC)
                return true;
        }
    }
    return false;
}

/* An event that belongs to no task keeps its probe in every process that runs the file. */
static bool probe_everywhere(const struct event_spec *spec, const struct target *target,
                             int_list *fds)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT, .config = spec->attr.config, .disabled = true};
    int fd = event_open(&attr, &(struct event_place){-1, target->cpus.items[0], -1, -1});
    if (fd >= 0)
        vector_push(fds, fd);
    return fd >= 0;
}

void probe_anchors_open(const event_spec_list *specs, const struct target *target, int_list *fds,
                        struct warnings *warnings)
{
    CLEANUP(probe_sites_deinit) struct probe_sites sites = {0};
    bool has_tracepoints = false;
    vector_for_each (spec, specs)
        has_tracepoints |= spec->tracepoint && spec->attr.inherit;
    if (!has_tracepoints || error_discard(probe_registry_read(&sites)))
        return;
    vector_for_each (spec, specs) {
        const char *path = spec->tracepoint && spec->attr.inherit ? path_of(spec, &sites) : NULL;
        if (path && forbid_swaps(target, fds))
            return;
        if (path &&
            (others_run(spec->probed_file ?: path, target) || !probe_everywhere(spec, target, fds)))
            warnings_add(warnings, "probe-fork",
                         "before Linux 6.12, a child process can lose the probes in %s once it "
                         "forks or starts a thread, and its later calls are then missing; -a keeps "
                         "them, in all the processes that run that file",
                         spec->probed_file ?: path);
    }
}
