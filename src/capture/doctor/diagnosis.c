#include "capture/doctor/diagnosis.h"

#include <errno.h>

#include "build_config.h"

#define USUAL_FREQUENCY 4000
#define USUAL_BUFFER_KB 516
#define FILES_FOR_EACH_CPU 256
#define MEGABYTE (1 << 20)
#define LOCKDOWN "the kernel is locked down"
#define LOCKDOWN_REMEDY "boot with lockdown=integrity instead of confidentiality"

PRINTF_LIKE(1, 2) static struct finding works(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *detail = xvasprintf(format, arguments);
    va_end(arguments);
    return (struct finding){.detail = detail};
}

/* These two take over their strings. */
static struct finding missing_with(char *detail, char *remedy)
{
    return (struct finding){NULL, VERDICT_MISSING, detail, remedy};
}

static struct finding limited_with(char *detail, char *remedy)
{
    return (struct finding){NULL, VERDICT_LIMITED, detail, remedy};
}

static struct finding missing(const char *detail, const char *remedy)
{
    return missing_with(xstrdup(detail), xstrdup(remedy));
}

static struct finding not_built_in(const char *option)
{
    return missing_with(xasprintf("the kernel was built without %s", option),
                        xasprintf("boot a kernel with %s=y, as distributions ship", option));
}

/* Debian and Ubuntu add levels above 2, which only CAP_SYS_ADMIN passes. Other kernels take such a
 * level for 2, and then a user's own events open. */
static bool bars_all(const struct permissions *machine)
{
    return machine->paranoia > 2 && machine->user_sampling && !machine->has_sys_admin;
}

static const char *capability_for_events(const struct permissions *machine)
{
    return bars_all(machine) || machine->predates_perfmon ? "SYS_ADMIN" : "PERFMON";
}

/* A sysctl belongs to the whole host, so in a container a capability is the narrower change. */
static struct finding too_paranoid(const struct permissions *machine, int allowing)
{
    char *detail = xasprintf("kernel.perf_event_paranoid is %" PRId64 "%s", machine->paranoia,
                             machine->has_perfmon ? ", at which CAP_PERFMON is not enough" : "");
    if (machine->in_container && !machine->uid)
        return missing_with(detail, xasprintf("start the container with --cap-add %s",
                                              capability_for_events(machine)));
    return missing_with(detail, xasprintf("%ssudo sysctl kernel.perf_event_paranoid=%d",
                                          machine->in_container ? "on the host: " : "",
                                          machine->has_perfmon ? 2 : allowing));
}

static struct finding refused(const struct permissions *machine, int cause, int allowing)
{
    if (machine->has_seccomp_filter && (cause == EPERM || cause == ENOSYS))
        return missing_with(
            xstrdup("a seccomp filter refuses perf_event_open"),
            xasprintf("start the container with --cap-add %s%s", capability_for_events(machine),
                      bars_all(machine) ? "" : ", or allow that call in its seccomp profile"));
    if (cause == ENOSYS || cause == ENOENT || cause == ENODEV)
        return not_built_in("CONFIG_PERF_EVENTS");
    if (bars_all(machine) || (machine->paranoia > allowing && !machine->has_perfmon))
        return too_paranoid(machine, allowing);
    if (machine->locked_down)
        return missing(LOCKDOWN, LOCKDOWN_REMEDY);
    return missing_with(xasprintf("perf_event_open fails: %s", strerror(cause)),
                        xstrdup("allow perf_event in the security policy (SELinux or AppArmor)"));
}

static struct finding check_sampling(const struct permissions *machine)
{
    if (machine->user_sampling)
        return refused(machine, machine->user_sampling, 2);
    if (machine->max_sample_rate && machine->max_sample_rate < USUAL_FREQUENCY)
        return limited_with(
            xasprintf("at most %" PRId64 " samples a second", machine->max_sample_rate),
            xasprintf("sudo sysctl kernel.perf_event_max_sample_rate=%d", USUAL_FREQUENCY));
    return works("record and stat work on your own programs");
}

static struct finding check_kernel_sampling(const struct permissions *machine)
{
    return machine->kernel_sampling ? refused(machine, machine->kernel_sampling, 1)
                                    : works("samples and counts include the kernel");
}

static struct finding check_system_wide(const struct permissions *machine)
{
    if (machine->user_sampling)
        return refused(machine, machine->user_sampling, 0);
    if (machine->paranoia > 0 && !machine->has_perfmon)
        return too_paranoid(machine, 0);
    if (machine->own_pid_namespace)
        return limited_with(xstrdup("tasks outside this PID namespace have no id or name"),
                            xstrdup("start the container with --pid host"));
    return works("-a, -C and -G are allowed");
}

static struct finding check_counters(const struct permissions *machine)
{
    if (machine->user_sampling)
        return refused(machine, machine->user_sampling, 2);
    if (machine->counters)
        return missing("there are none, so cpu-clock stands in for cycles",
                       machine->virtual_machine
                           ? "turn on the virtual PMU of this virtual machine (QEMU: -cpu host)"
                           : "boot a kernel that has the PMU driver for this CPU");
    if (machine->model_events_missing)
        return limited_with(xstrdup("only generic and sysfs events have names"),
                            xstrdup(machine->model_events_missing));
    return works("cycles and the other hardware events can be counted");
}

static struct finding check_kernel_symbols(const struct permissions *machine)
{
    if (!machine->kernel_symbols)
        return works("/proc/kallsyms shows addresses");
    if (machine->kernel_symbols == ENOENT)
        return not_built_in("CONFIG_KALLSYMS");
    const char *detail = "/proc/kallsyms hides its addresses";
    if (machine->kptr_restrict > 1 && machine->has_syslog)
        return missing(detail, "sudo sysctl kernel.kptr_restrict=1");
    if (machine->in_container && !machine->uid && machine->kptr_restrict < 2)
        return missing(detail, "start the container with --cap-add SYSLOG");
    return missing_with(xstrdup(detail),
                        xasprintf("%ssudo sysctl%s%s", machine->in_container ? "on the host: " : "",
                                  machine->kptr_restrict ? " kernel.kptr_restrict=0" : "",
                                  machine->paranoia > 1 || !machine->kptr_restrict
                                      ? " kernel.perf_event_paranoid=1"
                                      : ""));
}

static struct finding check_tracepoints(const struct permissions *machine)
{
    const char *path = machine->tracefs_path;
    if (machine->locked_down)
        return missing(LOCKDOWN, LOCKDOWN_REMEDY);
    if (machine->tracefs == ENOENT)
        return missing_with(
            xasprintf("tracefs is not mounted on %s", path),
            machine->in_container
                ? xasprintf("start the container with -v /sys/kernel/tracing:%s", path)
                : xasprintf("sudo mount -t tracefs nodev %s", path));
    if (machine->tracefs)
        return missing_with(xasprintf("this user cannot read %s", path),
                            xstrdup("run that command with sudo"));
    if (machine->user_sampling)
        return refused(machine, machine->user_sampling, -1);
    if (machine->paranoia >= 0 && !machine->has_perfmon)
        return too_paranoid(machine, -1);
    return works("they can be listed, counted and recorded");
}

static struct finding check_probes(const struct permissions *machine, int cause, const char *option,
                                   const char *subject)
{
    if (cause == ENOENT)
        return not_built_in(option);
    struct finding tracepoints = check_tracepoints(machine);
    if (tracepoints.verdict != VERDICT_WORKS)
        return tracepoints;
    free(tracepoints.detail);
    if (!cause)
        return works("%s can be probed", subject);
    return missing_with(
        xasprintf("this user cannot write to %s", machine->tracefs_path),
        xstrdup(cause == EROFS ? "mount tracefs for writing" : "run that command with sudo"));
}

static struct finding check_uprobes(const struct permissions *machine)
{
    return check_probes(machine, machine->uprobes, "CONFIG_UPROBE_EVENTS", "functions of programs");
}

static struct finding check_kprobes(const struct permissions *machine)
{
    return check_probes(machine, machine->kprobes, "CONFIG_KPROBE_EVENTS",
                        "functions of the kernel");
}

static struct finding check_bpf(const struct permissions *machine)
{
    if (!HAVE_BPF)
        return missing("this build of stint lacks it", "build with -Dbpf=enabled");
    if (machine->bpf == EINVAL || (machine->bpf == ENOSYS && !machine->has_seccomp_filter))
        return not_built_in("CONFIG_BPF_EVENTS");
    if (machine->locked_down)
        return missing(LOCKDOWN, LOCKDOWN_REMEDY);
    if (machine->bpf)
        return missing("this user may not load tracing programs",
                       machine->uid ? "run that command with sudo"
                       : machine->in_container
                           ? "start the container with --cap-add BPF --cap-add PERFMON"
                           : "grant CAP_BPF and CAP_PERFMON, or allow bpf in the security policy");
    return machine->has_btf ? works("system calls can be counted in the kernel")
                            : not_built_in("CONFIG_DEBUG_INFO_BTF");
}

static struct finding check_stacks(const struct permissions *machine)
{
    if (machine->walks_stacks)
        return works("-g walks them in the kernel");
    struct finding bpf = check_bpf(machine);
    free(bpf.detail);
    return limited_with(xstrdup("-g copies them, which costs more and stops at 60 KB"),
                        bpf.remedy ?: xstrdup("use Linux 6.1 or later, on x86-64"));
}

static struct finding check_buffers(const struct permissions *machine)
{
    if (machine->buffer_kb == UINT64_MAX)
        return works("locked memory has no limit");
    char *detail = xasprintf("%" PRIu64 " KB of locked memory for each CPU", machine->buffer_kb);
    if (machine->buffer_kb >= USUAL_BUFFER_KB)
        return (struct finding){.detail = detail};
    return limited_with(detail, xasprintf("ulimit -l %" PRIu64, USUAL_BUFFER_KB * machine->cpus));
}

static struct finding check_files(const struct permissions *machine)
{
    char *detail = xasprintf("%" PRIu64 ", enough for one event on about %" PRIu64 " threads",
                             machine->file_limit, machine->file_limit / machine->cpus);
    uint64_t wanted = FILES_FOR_EACH_CPU * machine->cpus;
    if (machine->file_limit >= wanted)
        return (struct finding){.detail = detail};
    return limited_with(detail,
                        xasprintf(machine->in_container
                                      ? "start the container with --ulimit nofile=%" PRIu64
                                      : "raise nofile to %" PRIu64 " in /etc/security/limits.conf",
                                  wanted));
}

static struct finding check_container(const struct permissions *machine)
{
    if (machine->cpu_quota_percent && machine->cpu_quota_percent < 100 * machine->cpus)
        return limited_with(xasprintf("a quota of %.2f CPUs, which stint shares with its workload",
                                      (double)machine->cpu_quota_percent / 100),
                            xstrdup("if samples are lost, raise the container's --cpus"));
    return works(machine->in_container ? "this is one, without a CPU quota" : "this is not one");
}

static struct finding check_cache(const struct permissions *machine)
{
    const struct cache_usage *usage = &machine->cache;
    if (!machine->cache_folder)
        return missing("there is no home folder to keep it in", "set PERF_BUILDID_DIR");
    AUTO_FREE char *linked = usage->linked_bytes
                                 ? xasprintf(", and shares %.1f MB with other files",
                                             (double)usage->linked_bytes / MEGABYTE)
                                 : xstrdup("");
    char *detail = xasprintf("%s takes %s%.1f MB%s", machine->cache_folder,
                             usage->is_partial ? "at least " : "",
                             (double)usage->own_bytes / MEGABYTE, linked);
    if (usage->is_partial)
        return limited_with(
            detail,
            xstrdup(
                "this user cannot read all of it; set PERF_BUILDID_DIR to a folder of your own"));
    return (struct finding){.detail = detail};
}

void diagnose(const struct permissions *permissions, finding_list *findings)
{
    static const struct {
        const char *name;
        struct finding (*check)(const struct permissions *machine);
    } checks[] = {
        {"sampling", check_sampling},
        {"kernel sampling", check_kernel_sampling},
        {"kernel symbols", check_kernel_symbols},
        {"system-wide", check_system_wide},
        {"hardware counters", check_counters},
        {"tracepoints", check_tracepoints},
        {"uprobes", check_uprobes},
        {"kprobes", check_kprobes},
        {"BPF", check_bpf},
        {"stacks", check_stacks},
        {"buffers", check_buffers},
        {"open files", check_files},
        {"container", check_container},
        {"build-id cache", check_cache},
    };
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        vector_push(findings, checks[i].check(permissions));
        vector_last(findings)->name = checks[i].name;
    }
}

void findings_deinit(finding_list *findings)
{
    vector_for_each (finding, findings) {
        free(finding->detail);
        free(finding->remedy);
    }
    vector_deinit(findings);
}
