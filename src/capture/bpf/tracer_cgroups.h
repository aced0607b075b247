/* Follows each thread from cgroup to cgroup. */
#pragma once

#include "capture/bpf/tracer_counts.h"
#include "capture/bpf/tracer_records.h"

#define CGROUP_MOST_LEVELS 24

/* In the unified hierarchy, unless a version 1 hierarchy has the perf_event controller. */
static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup *unified = BPF_CORE_READ(set, dfl_cgrp);
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
        return unified;
    __u64 offset = bpf_core_field_offset(set->subsys) +
                   bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id) * sizeof(void *);
    struct cgroup_subsys_state *state = NULL;
    bpf_probe_read_kernel(&state, sizeof state, (void *)set + offset);
    struct cgroup *own = BPF_CORE_READ(state, cgroup);
    return BPF_CORE_READ(own, root) == BPF_CORE_READ(unified, root) ? unified : own;
}

static __always_inline struct cgroup *cgroup_above(struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

/* Sends a cgroup's path once, now, because it may be removed before anyone could look it up. */
__noinline int name_cgroup(__u64 address, __u64 id)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    __u64 key = WATCH_NAMED_CGROUP | id;
    __u8 present = 1;
    if (!settings.name_cgroups || bpf_map_update_elem(&watched, &key, &present, BPF_NOEXIST))
        return 0;
    struct ring_record *record = record_of(key);
    if (record && begin_piece(&record->call)) {
        record->kind = RECORD_CGROUP;
        record->call.arguments[0] = id;
        for (int level = 0; level < CGROUP_MOST_LEVELS && cgroup_above(cgroup); level++) {
            if (!add_part(&record->call, BPF_CORE_READ(cgroup, kn, name)))
                break;
            cgroup = cgroup_above(cgroup);
        }
        end_piece(&record->call, PIECE_PATH, cgroup_above(cgroup));
    }
    if (!record || !send_record(record))
        bpf_map_delete_elem(&watched, &key);
    bpf_map_delete_elem(&records, &key);
    return 0;
}

__noinline int is_under_chosen_cgroup(__u64 address)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    for (int level = 0; level < CGROUP_MOST_LEVELS && cgroup; level++) {
        __u64 id = BPF_CORE_READ(cgroup, kn, id);
        for (int i = 0; i < TRACER_MOST_CGROUPS && settings.cgroups[i]; i++) {
            if (settings.cgroups[i] == id)
                return true;
        }
        cgroup = cgroup_above(cgroup);
    }
    return false;
}

/* A thread that has moved to another cgroup goes on under a new serial. */
static __always_inline void follow_cgroup(struct task_struct *task, struct followed_thread *thread)
{
    if (!settings.name_cgroups && !settings.cgroups[0])
        return;
    struct cgroup *cgroup = cgroup_of(task);
    __u64 id = BPF_CORE_READ(cgroup, kn, id);
    if (id == thread->cgroup)
        return;
    if (thread->cgroup) {
        describe(task, thread, epoch, SERIAL_MOVED);
        thread->serial = __sync_fetch_and_add(&last_serial, 1) + 1;
        thread->described = thread->counted = 0;
        thread->usage_at_start = read_usage(task);
        thread->used = (struct usage_counters){0};
    }
    thread->cgroup = id;
    thread->outside_cgroups = settings.cgroups[0] && !is_under_chosen_cgroup((__u64)cgroup);
    if (!thread->outside_cgroups)
        name_cgroup((__u64)cgroup, id);
}
