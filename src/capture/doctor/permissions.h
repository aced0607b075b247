/* What this machine lets this process observe. Finding out changes nothing and records nothing. */
#pragma once

#include "image/store/cache.h"

struct permissions {
    uint32_t uid;
    /* Effective capabilities, which count only in the machine's own user namespace. */
    bool has_sys_admin, has_perfmon, has_syslog, has_ipc_lock;
    bool predates_perfmon; /* the kernel has no such capability */
    bool in_container, own_pid_namespace, has_seccomp_filter, virtual_machine, locked_down;
    int64_t paranoia, kptr_restrict, max_sample_rate;

    /* Each is 0, or the errno of a try. */
    int user_sampling, kernel_sampling, counters, kernel_symbols, tracefs, uprobes, kprobes, bpf;
    const char *tracefs_path;
    bool has_btf, walks_stacks;
    const char *model_events_missing; /* NULL if libpfm4 is there */

    uint64_t cpus, file_limit;
    uint64_t buffer_kb; /* the locked memory for each CPU's ring; UINT64_MAX without limit */
    uint64_t cpu_quota_percent; /* of one CPU; 0 without a quota */

    char *cache_folder; /* NULL if there is no home */
    struct cache_usage cache;
};

void permissions_examine(struct permissions *permissions);
void permissions_deinit(struct permissions *permissions);
