#include "capture/syscalls/bpf_results.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/vector.h"
#include "syscall/contents.h"

#define BATCH_SIZE 1024
/* More than there are rows, because --failure and --duration leave out calls whose paths were sent.
 */
#define MOST_NAMES (16 * MOST_PATHS)

static enum arch arch_of(bool compat)
{
    return compat ? syscall_compat_arch(ARCH_NATIVE) : ARCH_NATIVE;
}

static void add_found_arguments(struct bpf_results *results, uint64_t tid,
                                struct syscall_event *event)
{
    const struct u64_entry *entry = u64_table_find(&results->found_calls, tid);
    if (!entry)
        return;
    const struct syscall_event *found = entry->pointer;
    table_remove(&results->found_calls, &tid);
    if (found->number != event->number)
        return;
    event->was_found = true;
    memcpy(event->arguments, found->arguments, sizeof event->arguments);
    event->contents = found->contents;
}

static void take_line(struct bpf_results *results, const struct ring_record *record)
{
    struct syscall_event event = {
        .arch = arch_of(record->call.compat),
        .number = record->number,
        .entered = record->entered,
        .exited = record->call.exited,
        .was_found = record->was_found,
        .start = record->start,
        .end = record->end,
        .result = record->call.result,
        .contents = bpf_items_read(&results->items, &record->call),
    };
    memcpy(event.arguments, record->call.arguments, sizeof event.arguments);
    if (!event.entered)
        add_found_arguments(results, record->tid, &event);
    struct traced_thread thread = {record->identity, (pid_t)record->pid, (pid_t)record->tid,
                                   record->name};
    results->sink->line(results->sink->context, &thread, &event);
}

static void take_name(struct bpf_results *results, const struct ring_record *record,
                      u64_table *names)
{
    struct piece name = contents_find(bpf_items_read(&results->items, &record->call), 0);
    if (!name.bytes.data)
        return;
    AUTO_FREE char *text = xasprintf("%s%.*s", name.head.is_cut ? "..." : "", (int)name.bytes.size,
                                     (const char *)name.bytes.data);
    uint32_t id;
    if (record->kind != RECORD_PATH || results->names.count < MOST_NAMES)
        id = interner_add_string(&results->names, text);
    else if (!interner_find(&results->names, text, strlen(text), &id))
        return;
    u64_table_get(names, record->call.arguments[0])->pointer =
        (char *)interner_string(&results->names, id);
}

static void take_signal(struct bpf_results *results, const struct signal_record *record)
{
    struct traced_thread thread = {record->identity, (pid_t)record->pid, (pid_t)record->tid,
                                   record->name};
    syscall_sink_signal(results->sink, &thread, record->time,
                        (struct bytes){(const uint8_t *)&record->info, sizeof record->info});
}

void bpf_results_take_record(struct bpf_results *results, const void *data)
{
    enum record_kind kind = *(const uint8_t *)data;
    if (kind == RECORD_LINE)
        take_line(results, data);
    else if (kind == RECORD_SIGNAL)
        take_signal(results, data);
    else if (kind == RECORD_CROWDED)
        results->crowded = true;
    else
        take_name(results, data, kind == RECORD_PATH ? &results->paths : &results->cgroup_paths);
}

static struct traced_thread thread_of(const struct bpf_results *results,
                                      const struct thread_facts *facts)
{
    const struct u64_entry *cgroup = u64_table_find(&results->cgroup_paths, facts->cgroup);
    return (struct traced_thread){
        .identity = facts->identity,
        .pid = (pid_t)facts->pid,
        .tid = (pid_t)facts->tid,
        .name = facts->name,
        .process_name = facts->process_name,
        .cgroup = cgroup ? cgroup->pointer : NULL,
    };
}

static void take_facts(struct bpf_results *results, uint64_t serial,
                       const struct thread_facts *facts)
{
    struct traced_thread thread = thread_of(results, facts);
    struct thread_usage now = {facts->usage.runtime, facts->usage.major_faults,
                               facts->usage.minor_faults};
    struct thread_usage growth =
        thread_usage_advance(&table_get(&results->usage, &serial)->reported, &now);
    if (facts->state != SERIAL_RUNS)
        table_remove(&results->usage, &serial);
    results->sink->usage(results->sink->context, &thread, &growth);
}

static struct syscall_tally tally_of(const struct bpf_results *results, const struct count_key *key,
                                     const union count_value *value)
{
    const struct u64_entry *path = u64_table_find(&results->paths, key->path);
    struct syscall_tally tally = {
        .arch = arch_of(key->compat),
        .number = key->number,
        .path = path                        ? path->pointer
                : !key->path                ? NULL
                : key->path == PATH_UNNAMED ? "[unknown]"
                                            : FURTHER_PATHS,
        .is_echo = key->is_echo,
        .bytes = value->bytes,
    };
    if (key->outcome >= OUTCOME_UNFINISHED) {
        tally.unfinished = value->count;
        tally.events = value->count * (key->outcome - OUTCOME_UNFINISHED);
        return tally;
    }
    tally.error = key->outcome;
    tally.bucket = key->bucket;
    tally.events = 2 * value->count;
    tally.durations = (struct statistics){
        .count = value->count,
        .errors = key->outcome ? value->count : 0,
        .total = value->total,
        .min = value->min,
        .max = value->max,
        .squares = (unsigned __int128)value->squares_high << 64 | value->squares_low,
    };
    return tally;
}

int bpf_results_take_counts(struct bpf_results *results, int map_fd,
                            struct count_slot slots[TRACER_SLOTS])
{
    AUTO_VECTOR VECTOR(struct count_key) keys = {0};
    AUTO_VECTOR VECTOR(union count_value) values = {0};
    int failure = 0;
    for (uint32_t position = 0; !failure;) {
        uint32_t count = BATCH_SIZE;
        vector_reserve(&keys, keys.count + count);
        vector_reserve(&values, keys.count + count);
        failure = -bpf_map_lookup_and_delete_batch(map_fd, keys.count ? &position : NULL, &position,
                                                   keys.items + keys.count,
                                                   values.items + keys.count, &count, NULL);
        if (failure && failure != ENOENT)
            break;
        values.count = keys.count += count;
    }
    for (struct count_slot *slot = slots; slot < slots + TRACER_SLOTS; slot++) {
        if (slot->key.serial) {
            vector_push(&keys, slot->key);
            vector_push(&values, slot->value);
            *slot = (struct count_slot){0};
        }
    }

    AUTO_TABLE u64_table threads = {0};
    for (size_t i = 0; i < keys.count; i++) {
        if (keys.items[i].outcome == OUTCOME_THREAD) {
            u64_table_get(&threads, keys.items[i].serial)->pointer = &values.items[i].facts;
            take_facts(results, keys.items[i].serial, &values.items[i].facts);
        }
    }
    for (size_t i = 0; i < keys.count; i++) {
        const struct u64_entry *facts = u64_table_find(&threads, keys.items[i].serial);
        if (!facts) {
            results->unattributed += values.items[i].count;
        } else if (keys.items[i].outcome != OUTCOME_THREAD) {
            struct traced_thread thread = thread_of(results, facts->pointer);
            struct syscall_tally tally = tally_of(results, &keys.items[i], &values.items[i]);
            results->sink->tally(results->sink->context, &thread, &tally);
        }
    }
    vector_for_each (entry, &threads) {
        const struct thread_facts *facts = entry->pointer;
        struct traced_thread thread = thread_of(results, facts);
        if (facts->state == SERIAL_ENDED)
            results->sink->end(results->sink->context, &thread);
    }
    return failure == ENOENT ? 0 : failure;
}

void bpf_results_deinit(struct bpf_results *results)
{
    interner_deinit(&results->names);
    table_deinit(&results->paths);
    table_deinit(&results->cgroup_paths);
    table_deinit(&results->usage);
    table_deinit(&results->found_calls);
    bpf_items_deinit(&results->items);
}
