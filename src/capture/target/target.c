#include "capture/target/target.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/table.h"
#include "host/threads.h"

static void read_cpu_list(const char *which, int_list *cpus)
{
    AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/%s", which);
    if (text && parse_int_ranges(text, cpus))
        return;
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        vector_push(cpus, (int)cpu);
}

void target_list_cpus(const struct target *target, int_list *cpus)
{
    const int_list *chosen = &target->options->cpus;
    AUTO_VECTOR int_list online = {0};
    read_cpu_list("online", &online);
    vector_for_each (cpu, &online) {
        if (!chosen->count || int_list_contains(chosen, *cpu))
            vector_push(cpus, *cpu);
    }
}

static struct error *resolve_cpus(struct target *target)
{
    const int_list *chosen = &target->options->cpus;
    read_cpu_list("online", &target->online);
    target_list_cpus(target, &target->cpus);
    if (chosen->count > target->cpus.count) {
        AUTO_VECTOR int_list possible = {0};
        read_cpu_list("possible", &possible);
        vector_for_each (cpu, chosen) {
            if (possible.count && !int_list_contains(&possible, *cpu))
                return error_usage("there is no CPU %d; the last one is %d", *cpu,
                                   *vector_last(&possible));
        }
    }
    return target->cpus.count ? NULL : error_create("every chosen CPU is offline; choose another");
}

static struct error *resolve_user(const char *user, uid_t *uid)
{
    const struct passwd *entry = getpwnam(user);
    uint64_t number = 0;
    if (!entry && (!parse_unsigned(user, &number) || number >= UINT32_MAX))
        return error_usage("there is no user '%s'; give a name or a number", user);
    *uid = entry ? entry->pw_uid : (uid_t)number;
    return NULL;
}

static int compare_threads(const void *left, const void *right)
{
    const struct target_thread *a = left, *b = right;
    return COMPARE(a->tid, b->tid);
}

void target_threads_sort(target_thread_list *threads)
{
    vector_sort_unique(threads, compare_threads, merge_nothing);
}

static void add_process(target_thread_list *threads, pid_t pid)
{
    AUTO_VECTOR int_list tids = {0};
    threads_list(pid, &tids);
    vector_for_each (tid, &tids)
        vector_push(threads, (struct target_thread){pid, *tid});
}

static void add_processes_of_user(target_thread_list *threads, uid_t uid)
{
    AUTO_VECTOR int_list pids = {0};
    threads_list_processes(&pids);
    vector_for_each (pid, &pids) {
        AUTO_FREE char *path = xasprintf("/proc/%d", *pid);
        struct stat status;
        if (*pid != getpid() && !stat(path, &status) && status.st_uid == uid)
            add_process(threads, *pid);
    }
}

static void list_descendants(const struct target_options *options, int_list *descendants)
{
    AUTO_VECTOR int_list named = {0};
    vector_for_each (pid, &options->pids) {
        pid_t process = thread_process(*pid);
        if (process)
            vector_push(&named, process);
    }
    AUTO_VECTOR int_list all = {0};
    if (named.count)
        threads_list_processes(&all);
    threads_list_descendants(&named, &all, descendants);
}

static void note_children_left_out(struct target *target)
{
    AUTO_VECTOR int_list descendants = {0};
    list_descendants(target->options, &descendants);
    AUTO_TABLE u64_table observed = {0};
    vector_for_each (thread, &target->threads)
        u64_table_get(&observed, (uint64_t)thread->pid);
    size_t count = 0;
    vector_for_each (pid, &descendants)
        count += !u64_table_find(&observed, (uint64_t)*pid);
    if (count)
        warnings_add(&target->omissions, "children",
                     "-p left out %zu child%s that already ran; add --descendants to observe %s",
                     count, count == 1 ? "" : "ren", count == 1 ? "it" : "them");
}

void target_list_threads(const struct target *target, target_thread_list *threads)
{
    AUTO_VECTOR int_list descendants = {0};
    if (target->options->descendants)
        list_descendants(target->options, &descendants);
    vector_for_each (pid, &descendants)
        add_process(threads, *pid);
    vector_for_each (pid, &target->options->pids)
        add_process(threads, thread_process(*pid));
    vector_for_each (tid, &target->options->tids) {
        pid_t pid = thread_process(*tid);
        if (pid)
            vector_push(threads, (struct target_thread){pid, *tid});
    }
    if (target->options->user)
        add_processes_of_user(threads, target->uid);
    target_threads_sort(threads);
}

void target_list_processes(const struct target *target, int_list *pids)
{
    if (target->system_wide)
        threads_list_processes(pids);
    if (target->system_wide || target->is_workload)
        return;
    AUTO_VECTOR int_list attached = {0}, now = {0}, born = {0};
    vector_for_each (thread, &target->threads)
        vector_push(&attached, thread->pid);
    if (!target->options->no_inherit)
        threads_list_processes(&now);
    vector_for_each (pid, &now) {
        if (!u64_table_find(&target->earlier, (uint64_t)*pid))
            vector_push(&born, *pid);
    }
    threads_list_descendants(&attached, &born, pids);
    vector_for_each (pid, &attached)
        vector_push(pids, *pid);
    int_list_sort_unique(pids);
}

static void note_earlier_processes(struct target *target)
{
    AUTO_VECTOR int_list pids = {0};
    threads_list_processes(&pids);
    vector_for_each (pid, &pids)
        u64_table_get(&target->earlier, (uint64_t)*pid);
}

static struct error *resolve_tasks(struct target *target)
{
    const struct target_options *options = target->options;
    if (options->cgroups)
        return error_usage("-G observes whole cgroups; leave out -p, -t and -u");
    vector_for_each (pid, &options->pids) {
        if (thread_has_ended(*pid, true))
            return error_create("there is no running process %d", *pid);
    }
    vector_for_each (tid, &options->tids) {
        if (thread_has_ended(*tid, false))
            return error_create("there is no running thread %d", *tid);
    }
    if (options->user)
        TRY(resolve_user(options->user, &target->uid));
    note_earlier_processes(target);
    target_list_threads(target, &target->threads);
    if (!options->descendants)
        note_children_left_out(target);
    if (target->threads.count)
        return NULL;
    return options->user ? error_create("user %s has no running process", options->user)
                         : error_create("the target has exited");
}

struct error *target_resolve(struct target *target, const struct target_options *options,
                             const struct workload *workload)
{
    *target = (struct target){.options = options, .command = workload ? workload->name : NULL};
    if (options->descendants && !options->pids.count)
        return error_usage("--descendants adds the children of -p; give that too");
    TRY(resolve_cpus(target));
    if (options->pids.count || options->tids.count || options->user)
        return resolve_tasks(target);
    target->system_wide =
        options->all_cpus || options->cpus.count || options->cgroups || !workload || !workload->pid;
    target->is_workload = !target->system_wide;
    if (target->is_workload)
        vector_push(&target->threads, (struct target_thread){workload->pid, workload->pid});
    return NULL;
}

pid_t target_first_task(const struct target_options *options)
{
    return options->pids.count   ? options->pids.items[0]
           : options->tids.count ? options->tids.items[0]
                                 : 0;
}

bool target_has_ended(const struct target *target)
{
    const struct target_options *options = target->options;
    if (!options || options->user || !(options->pids.count || options->tids.count))
        return false;
    vector_for_each (pid, &options->pids) {
        if (!thread_has_ended(*pid, true))
            return false;
    }
    vector_for_each (tid, &options->tids) {
        if (!thread_has_ended(*tid, false))
            return false;
    }
    vector_for_each (thread, &target->threads) {
        if (options->descendants && thread->tid == thread->pid &&
            !thread_has_ended(thread->pid, true))
            return false;
    }
    return true;
}

/* A version 1 hierarchy with the perf_event controller takes it from the unified one. */
static char *find_cgroup_root(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return NULL;
    char *root = NULL;
    for (struct mntent *mount; (mount = getmntent(mounts));) {
        bool dedicated = !strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
        if (dedicated || (!root && !strcmp(mount->mnt_type, "cgroup2"))) {
            free(root);
            root = xstrdup(mount->mnt_dir);
        }
    }
    endmntent(mounts);
    return root;
}

struct error *target_open_cgroup(const char *name, int *fd)
{
    AUTO_FREE char *root = find_cgroup_root();
    if (!root)
        return error_create("no cgroup hierarchy is mounted; mount one with "
                            "'mount -t cgroup2 none /sys/fs/cgroup'");
    const char *inside = after_prefix(name, root);
    AUTO_FREE char *path = xasprintf("%s/%s", root, inside ? inside : name);
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd >= 0)
        return NULL;
    return error_advise(error_system(errno, "cannot open the cgroup '%s'", name),
                        "name a folder under %s", root);
}

void target_deinit(struct target *target)
{
    vector_deinit(&target->cpus);
    vector_deinit(&target->online);
    vector_deinit(&target->threads);
    table_deinit(&target->earlier);
    warnings_deinit(&target->omissions);
}
