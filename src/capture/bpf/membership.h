/* Whether a task belongs to the target. It does if it carries one of our perf events, so the answer
 * is the kernel's own, through forks, namespaces and privileged execs, with nothing to keep up to
 * date. */
#pragma once

#include "capture/bpf/kernel.h"

#define MOST_EVENTS_SEARCHED 4096

/* The ids of our events. Another tool's may lie among them, which costs only a needless walk. */
__u64 first_event_id, last_event_id;

struct event_search {
    struct list_head *head, *at;
    bool found;
};

static long check_event(__u32 index, struct event_search *search)
{
    struct list_head *entry = search->at;
    search->at = entry = BPF_CORE_READ(entry, next);
    if (!entry || entry == search->head)
        return 1;
    struct perf_event *event =
        (void *)entry - bpf_core_field_offset(struct perf_event, event_entry);
    struct perf_event *original = BPF_CORE_READ(event, parent) ?: event;
    __u64 id = BPF_CORE_READ(original, id);
    search->found = id >= first_event_id && id <= last_event_id &&
                    BPF_CORE_READ(event, state) >= PERF_EVENT_STATE_INACTIVE;
    return stop_if(search->found);
}

static __always_inline bool has_our_event(struct perf_event_context *context)
{
    if (!context)
        return false;
    struct list_head *head =
        (void *)context + bpf_core_field_offset(struct perf_event_context, event_list);
    struct event_search search = {head, head};
    bpf_loop(MOST_EVENTS_SEARCHED, check_event, &search, 0);
    return search.found;
}

static __always_inline bool is_member(struct task_struct *task)
{
    struct task_struct___one_context *one = (void *)task;
    struct task_struct___two_contexts *two = (void *)task;
    if (bpf_core_field_exists(one->perf_event_ctxp))
        return has_our_event(BPF_CORE_READ(one, perf_event_ctxp));
    return has_our_event(BPF_CORE_READ(two, perf_event_ctxp[1])) ||
           has_our_event(BPF_CORE_READ(two, perf_event_ctxp[0]));
}
