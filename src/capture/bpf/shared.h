/* What the BPF programs and their loader both know. */
#pragma once

#include "syscall/copy.h"

#define TRACER_NUMBERS 512
#define TRACER_NAME_SIZE 16
#define TRACER_MOST_CGROUPS 16
#define TRACER_MOST_THREADS 65536
#define TRACER_MOST_COUNTS 131072
#define TRACER_SLOT_BITS 9
#define TRACER_SLOTS (1 << TRACER_SLOT_BITS)
#define TRACER_KNOWN_PATHS 32768

/* Fixed before loading, so that the verifier drops the code of what is not wanted. */
struct copy_settings {
    __u16 payload;
    __u8 is_enabled;
};

/* The same. */
struct tracer_settings {
    __u64 shortest;
    __u64 cgroups[TRACER_MOST_CGROUPS]; /* ids; all zero for any */
    __u32 wake_bytes;
    __u32 held_pid; /* the workload, which is traced from its exec */
    __u8 everything, inherit;
    __u8 counts, paths, lines, failures_only, percentiles, usage;
    __u8 name_cgroups, some_cpus;
    __u8 others_selected; /* calls with a number beyond the plans */
};

/* The keys of the `watched` map are one of these, or'ed with an id. */
#define WATCH_PROCESS (1ULL << 60)
#define WATCH_THREAD (2ULL << 60)
#define WATCH_IGNORED (3ULL << 60)
#define WATCH_CPU (4ULL << 60)
#define WATCH_NAMED_CGROUP (5ULL << 60)
#define WATCH_NAMED_PATH (6ULL << 60)

/* Outcomes below these are errnos. The low two bits of an unfinished one count its events. */
#define OUTCOME_UNFINISHED 0x1000
#define OUTCOME_THREAD 0x2000 /* the value is a struct thread_facts */

/* The id of a path whose name could not be sent. */
#define PATH_UNNAMED 0xffffffff

struct count_key {
    __u32 serial; /* of a thread in one cgroup */
    __s32 number;
    __u16 outcome;
    __u16 compat : 1, is_echo : 1, bucket : 14;
    __u32 path; /* 0 for none */
};

struct usage_counters {
    __u64 runtime, major_faults, minor_faults;
};

enum serial_state {
    SERIAL_RUNS,
    SERIAL_MOVED, /* its thread goes on in another cgroup */
    SERIAL_ENDED,
};

struct thread_facts {
    __u32 identity, pid, tid, state;
    __u64 cgroup;
    struct usage_counters usage; /* since the serial began */
    char name[TRACER_NAME_SIZE], process_name[TRACER_NAME_SIZE];
};

union count_value {
    struct {
        __u64 count, total, min, max, squares_low, squares_high, bytes;
    };
    struct thread_facts facts;
};

/* Counts that get here first are spared the cost of a hash map. A zeroed one is free. */
struct count_slot {
    union {
        struct count_key key;
        __u64 key_words[2];
    };
    union count_value value;
} __attribute__((aligned(64)));

enum record_kind {
    RECORD_LINE,
    RECORD_CGROUP,
    RECORD_PATH,
    RECORD_SIGNAL,  /* a struct signal_record */
    RECORD_CROWDED, /* the counts should be collected */
};

/* Only the used pieces are sent. For a cgroup or a path, the id is the first argument and the name
 * is the one piece. */
struct ring_record {
    __u8 kind, entered, was_found;
    __s32 number;
    __u32 identity, pid, tid;
    __u64 start, end;
    char name[TRACER_NAME_SIZE];
    struct call_copy call;
};

#define RECORD_HEAD_BYTES __builtin_offsetof(struct ring_record, call.pieces)

struct signal_record {
    __u32 kind, identity, pid, tid;
    __u64 time;
    char name[TRACER_NAME_SIZE];
    struct {
        __s32 signal, error, code, padding;
        __u32 pid, uid;
        __u64 more;
    } info; /* the start of a siginfo */
};

enum walk_purpose {
    WALK_ATTACH,
    WALK_DESCRIBE,
    WALK_FINISH,
};

struct tracer_losses {
    __u64 threads, counts, lines, paths;
};
