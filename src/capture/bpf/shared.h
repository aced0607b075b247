/* What the BPF programs and their loader both know. */
#pragma once

#include <linux/types.h>

#define TRACER_NUMBERS 512
#define TRACER_ARGUMENTS 6
#define TRACER_NAME_SIZE 16
#define TRACER_MOST_CGROUPS 16
#define TRACER_MOST_THREADS 65536
#define TRACER_MOST_COUNTS 131072

/* What to copy for an argument. */
enum item_kind {
    ITEM_NONE,
    ITEM_STRING,
    ITEM_SOCKADDR,
    ITEM_SOCKADDR_OUT,
    ITEM_PATH,  /* of a descriptor: its terminated parts, from the last to the first */
    ITEM_INODE, /* in place of a path: a struct inode_item */
};

struct call_plan {
    __u8 selected;
    __u8 is_exec;
    __u8 items[TRACER_ARGUMENTS];
};

/* Fixed before loading, so that the verifier drops the code of what is not wanted. */
struct tracer_settings {
    __u64 shortest;
    __u64 cgroups[TRACER_MOST_CGROUPS]; /* ids; all zero for any */
    __u32 wake_bytes;
    __u32 held_pid; /* the workload, which is traced from its exec */
    __u8 everything, inherit;
    __u8 counts, lines, failures_only, percentiles, usage;
    __u8 name_cgroups, some_cpus;
    __u8 others_selected; /* calls with a number beyond the plans */
};

/* The keys of the `watched` map are one of these, or'ed with an id. */
#define WATCH_PROCESS (1ULL << 60)
#define WATCH_THREAD (2ULL << 60)
#define WATCH_IGNORED (3ULL << 60)
#define WATCH_CPU (4ULL << 60)
#define WATCH_NAMED_CGROUP (5ULL << 60)

/* Outcomes below these are errnos. The low two bits of an unfinished one count its events. */
#define OUTCOME_UNFINISHED 0x1000
#define OUTCOME_THREAD 0x2000 /* the value is a struct thread_facts */

struct count_key {
    __u32 serial; /* of a thread in one cgroup */
    __s32 number;
    __u16 outcome;
    __u16 compat : 1, bucket : 15;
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
        __u64 count, total, min, max, squares_low, squares_high;
    };
    struct thread_facts facts;
};

enum record_kind {
    RECORD_LINE,
    RECORD_CGROUP,
    RECORD_CROWDED, /* the counts should be collected */
};

#define ITEM_MOST_BYTES 1024
#define PART_MOST_BYTES 256
#define RECORD_ITEM_BYTES 3584

struct item_header {
    __u16 size;
    __u8 argument;
    __u8 kind : 7, truncated : 1;
};

struct inode_item {
    __u64 number, magic;
    char name[32];
};

/* Only `used` bytes of `items` are sent. A later item replaces an earlier one. */
struct ring_record {
    __u8 kind, compat, entered, exited;
    __u32 used;
    __u32 identity, pid, tid;
    __s32 number;
    __u64 start, end;
    __u64 arguments[TRACER_ARGUMENTS]; /* a cgroup's id is the first, and its path the one item */
    __s64 result;
    char name[TRACER_NAME_SIZE];
    __u32 missed; /* a bit for each argument whose page was absent at the entry */
    __u32 item_start;
    __u8 items[RECORD_ITEM_BYTES];
};

enum walk_purpose {
    WALK_ATTACH,
    WALK_DESCRIBE,
    WALK_FINISH,
};

struct tracer_losses {
    __u64 threads, counts, lines;
};
