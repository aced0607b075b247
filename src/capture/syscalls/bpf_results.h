/* Turns what the BPF programs leave in their maps and ring into calls of a sink. */
#pragma once

#include "base/interner.h"
#include "base/output.h"
#include "base/table.h"
#include "capture/bpf/shared.h"
#include "capture/syscalls/bpf_items.h"
#include "syscall/event.h"

struct serial_usage {
    uint64_t key;
    struct thread_usage reported;
};

/* Zero it, and set `sink`. */
struct bpf_results {
    const struct syscall_sink *sink;
    TABLE(struct serial_usage) usage; /* of the threads that still live */
    u64_table cgroup_paths, paths;    /* by id */
    struct interner names;            /* of both */
    u64_table found_calls; /* by tid, the borrowed call that a thread slept in when we attached */
    struct bpf_items items;
    bool crowded;          /* the programs have asked for a collection */
    uint64_t unattributed; /* calls whose thread's facts found no room */
};

void bpf_results_take_record(struct bpf_results *results, const void *data);
/* Empties a map of counts and its slots, which no program is writing to. 0, or an errno. */
int bpf_results_take_counts(struct bpf_results *results, int map_fd,
                            struct count_slot slots[TRACER_SLOTS]);
void bpf_results_deinit(struct bpf_results *results);
