#include "capture/doctor/permissions.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "capture/events/event_open.h"
#include "capture/walks/walk_sampler.h"
#include "host/capabilities.h"
#include "host/kallsyms_lines.h"
#include "host/threads.h"
#include "host/tracefs_root.h"
#include "spec/model_events.h"

static int try_access(const char *folder, const char *name, int mode)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return file_check_access(path, mode);
}

static bool start_of_file_holds(const char *path, const char *text)
{
    char start[4096] = "";
    return file_read_start(start, sizeof start - 1, "%s", path) && strstr(start, text);
}

static void examine_process(struct permissions *permissions)
{
    permissions->uid = geteuid();
    permissions->has_sys_admin = capability_is_global(CAP_SYS_ADMIN);
    permissions->has_perfmon = may_monitor_performance();
    permissions->has_syslog = capability_is_global(CAP_SYSLOG);
    permissions->has_ipc_lock = capability_is_global(CAP_IPC_LOCK);
    permissions->predates_perfmon =
        file_read_number(CAP_PERFMON, "/proc/sys/kernel/cap_last_cap") < CAP_PERFMON;
    permissions->has_seccomp_filter = start_of_file_holds("/proc/self/status", "\nSeccomp:\t2");
    permissions->own_pid_namespace = threads_in_pid_namespace();
    permissions->in_container = in_own_user_namespace() || permissions->own_pid_namespace ||
                                file_exists("/.dockerenv") || file_exists("/run/.containerenv");
}

static int try_event(const char *name)
{
    CLEANUP(event_specs_deinit) event_spec_list specs = {0};
    if (error_discard(event_specs_parse(name, &specs)))
        return ENOENT;
    event_settle_core_type(&specs.items[0]);
    struct perf_event_attr *attr = &specs.items[0].attr;
    attr->disabled = true;
    attr->exclude_guest = false;
    attr->sample_period = event_is_clock(attr) ? NS_PER_MS : 0;
    AUTO_CLOSE int fd = event_open(attr, &EVENT_PLACE_SELF);
    return fd < 0 ? -fd : 0;
}

static int try_kernel_symbols(void)
{
    if (kallsyms_shows_addresses(RUNNING_KALLSYMS))
        return 0;
    int cause = file_check_access(RUNNING_KALLSYMS, R_OK);
    if (cause)
        return cause;
    /* A container may put an empty file in its place. */
    return start_of_file_holds(RUNNING_KALLSYMS, "\n") ? EACCES : ENOENT;
}

static int try_probes(const struct permissions *permissions, const char *kind)
{
    /* Without tracefs, the PMU of the same name tells whether the kernel has them. */
    if (permissions->tracefs)
        return try_access("/sys/bus/event_source/devices", kind, F_OK) ? ENOENT : EACCES;
    AUTO_FREE char *file = xasprintf("%s_events", kind);
    return try_access(permissions->tracefs_path, file, W_OK);
}

static void examine_tracefs(struct permissions *permissions)
{
    permissions->tracefs_path = tracefs_find();
    permissions->tracefs = try_access(permissions->tracefs_path, "events/header_page", R_OK);
    permissions->uprobes = try_probes(permissions, "uprobe");
    permissions->kprobes = try_probes(permissions, "kprobe");
}

/* Loads a program that returns 0, and drops it without attaching it. */
static int try_bpf(void)
{
    const struct bpf_insn program[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
    request.insns = (uintptr_t)program;
    request.insn_cnt = ARRAY_SIZE(program);
    request.license = (uintptr_t) "Dual MIT/GPL";
    AUTO_CLOSE int fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
    return fd < 0 ? errno : 0;
}

static uint64_t read_cpu_quota(void)
{
    /* Inside a container, the top of either hierarchy is the container's own cgroup. */
    AUTO_FREE char *text = file_read_text("/sys/fs/cgroup/cpu.max");
    char *rest = NULL;
    int64_t quota = text ? strtoll(text, &rest, 10)
                         : file_read_number(0, "/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    int64_t period = text ? strtoll(rest, NULL, 10)
                          : file_read_number(0, "/sys/fs/cgroup/cpu/cpu.cfs_period_us");
    return quota > 0 && period > 0 ? (uint64_t)(100.0 * (double)quota / (double)period) : 0;
}

static void examine_limits(struct permissions *permissions)
{
    struct rlimit files = {0}, locked = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    permissions->cpus = (uint64_t)MAX(cpus, 1);
    permissions->file_limit = files.rlim_max;
    permissions->buffer_kb =
        permissions->has_ipc_lock || permissions->paranoia < 0 || locked.rlim_cur == RLIM_INFINITY
            ? UINT64_MAX
            : (uint64_t)perf_event_setting("mlock_kb", 0) +
                  locked.rlim_cur / 1024 / permissions->cpus;
    permissions->cpu_quota_percent = read_cpu_quota();
}

void permissions_examine(struct permissions *permissions)
{
    *permissions = (struct permissions){
        .paranoia = perf_event_setting("paranoid", 2),
        .max_sample_rate = perf_event_setting("max_sample_rate", 0),
        .kptr_restrict = file_read_number(0, "/proc/sys/kernel/kptr_restrict"),
        .virtual_machine = start_of_file_holds("/proc/cpuinfo", " hypervisor"),
        .locked_down = start_of_file_holds("/sys/kernel/security/lockdown", "[confidentiality]"),
        .user_sampling = try_event("cpu-clock:u"),
        .kernel_sampling = try_event("cpu-clock"),
        .counters = try_event("cycles:u"),
        .kernel_symbols = try_kernel_symbols(),
        .bpf = try_bpf(),
        .has_btf = !file_check_access("/sys/kernel/btf/vmlinux", R_OK),
        .model_events_missing = model_events_missing(),
    };
    struct error *refusal = walk_sampler_check();
    permissions->walks_stacks = !refusal;
    error_discard(refusal);
    examine_process(permissions);
    examine_tracefs(permissions);
    examine_limits(permissions);
    permissions->cache_folder = cache_folder_path(NULL);
    if (permissions->cache_folder)
        permissions->cache = cache_measure(permissions->cache_folder);
}

void permissions_deinit(struct permissions *permissions)
{
    free(permissions->cache_folder);
}
