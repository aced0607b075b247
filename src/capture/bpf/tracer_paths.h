/* Finds the files and sockets that a call counts for, and the bytes that it moves. */
#pragma once

#include "capture/bpf/tracer_records.h"

#define MOST_MESSAGES 1024

/* Sends a name the first time that it is met. 0 for a descriptor that is not open. */
__noinline int path_id_of(__u32 fd)
{
    __u64 digest = settings.paths ? descriptor_digest(fd) : 0;
    if (!digest)
        return 0;
    __u32 *known = bpf_map_lookup_elem(&path_ids, &digest);
    if (known)
        return *known;
    __u32 id = __sync_fetch_and_add(&last_path, 1) + 1;
    __u64 key = WATCH_NAMED_PATH | id;
    struct ring_record *record = record_of(key);
    if (record) {
        record->kind = RECORD_PATH;
        record->call.arguments[0] = id;
        add_descriptor(&record->call, fd);
    }
    bool is_sent = record && send_record(record);
    bpf_map_delete_elem(&records, &key);
    if (!is_sent) {
        __sync_fetch_and_add(&losses.paths, 1);
        return PATH_UNNAMED;
    }
    bpf_map_update_elem(&path_ids, &digest, &id, BPF_ANY);
    return id;
}

static __always_inline void begin_paths(struct followed_thread *thread, struct pt_regs *registers)
{
    const struct call_plan *plan = plan_of(thread);
    __u64 arguments[COPY_ARGUMENTS];
    if (!plan || !plan->paths.has_first)
        return;
    read_arguments(registers, thread->compat, arguments);
    thread->paths[0] = path_id_of(arguments[0]);
    if (plan->paths.second)
        thread->paths[1] = path_id_of(plan->paths.second == 1 ? arguments[1] : arguments[2]);
    thread->call_arguments[0] = arguments[0];
    thread->call_arguments[1] = arguments[1];
}

/* The sum of the lengths in an array of mmsghdr. */
__noinline int message_bytes(__u64 address, __u64 count, __u64 word, __u64 *sum)
{
    for (__u64 i = 0; settings.paths && sum && i < MOST_MESSAGES && i < count; i++) {
        __u32 length = 0;
        bpf_probe_read_user(&length, sizeof length,
                            (void *)address + message_length_offset(i, word));
        *sum += length;
    }
    return 0;
}

/* Gives the bytes that the call has moved. */
static __always_inline __u64 end_paths(struct followed_thread *thread, long result)
{
    const struct call_plan *plan = plan_of(thread);
    if (!plan)
        return 0;
    if (plan->paths.late == 1)
        thread->paths[0] = path_id_of(thread->call_arguments[0]);
    if (result < 0)
        return 0;
    if (plan->paths.late == 1 + COPY_RESULT)
        thread->paths[0] = path_id_of(result);
    __u64 bytes = plan->paths.moves == MOVES_BYTES ? result : 0;
    if (plan->paths.moves == MOVES_MESSAGES)
        message_bytes(thread->call_arguments[1], result, thread->compat ? 4 : 8, &bytes);
    return bytes;
}
