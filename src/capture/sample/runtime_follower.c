#include "capture/sample/runtime_follower.h"

#include <sys/mman.h>

#include "base/parallel.h"
#include "capture/symbols/binaries.h"
#include "event/named_frame.h"
#include "perfdata/encode.h"
#include "spec/event_spec.h"

#define MOST_ANNOUNCEMENTS 100
#define TIDY_INTERVAL (NS_PER_SECOND / 2)
/* A program that has been idle for this long is no longer watched closely. */
#define LONGEST_HURRY (10 * NS_PER_SECOND)
#define FIRST_HURRY (250 * NS_PER_MS)
#define MEGABYTE_BITS 20
#define MOST_MEGABYTES_AT_ONCE 4096
#define MOST_MEGABYTES ((size_t)1 << 20)

struct known_binary {
    struct runtime_binary *binary;
    struct elf_segment code; /* its first executable segment */
};

void runtime_follower_init(struct runtime_follower *follower, int clock)
{
    *follower = (struct runtime_follower){.set = runtime_set_create(clock)};
    follower->late = (struct late_frames){.runtimes = follower->set, .clock = clock};
}

void runtime_follower_deinit(struct runtime_follower *follower)
{
    if (follower->set)
        runtime_set_destroy(follower->set);
    vector_for_each (entry, &follower->binaries) {
        struct known_binary *known = entry->pointer;
        if (known)
            runtime_binary_destroy(known->binary);
        free(known);
    }
    table_deinit(&follower->binaries);
    table_deinit(&follower->generated);
    vector_deinit(&follower->unannounced);
    late_frames_deinit(&follower->late);
    warnings_deinit(&follower->found);
}

static struct known_binary *recognise(const struct elf_file *file)
{
    vector_for_each (segment, &file->segments) {
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        struct known_binary known = {runtime_binary_recognise(file), *segment};
        return known.binary ? xmemdup(&known, sizeof known) : NULL;
    }
    return NULL;
}

static const struct known_binary *find_binary(struct runtime_follower *follower,
                                              const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    uint64_t key = mmap->build_id.size
                       ? hash_bytes(mmap->build_id.data, mmap->build_id.size)
                       : hash_mix(hash_bytes(mmap->path, strlen(mmap->path)), mmap->inode);
    const struct u64_entry *known = u64_table_find(&follower->binaries, key);
    if (known)
        return known->pointer;
    CLEANUP(elf_file_destroyp) struct elf_file *file = binaries_open_mapped(side);
    return file ? u64_table_get(&follower->binaries, key)->pointer = recognise(file) : NULL;
}

static void announce_waiting(struct runtime_follower *follower)
{
    size_t left = 0;
    vector_for_each (process, &follower->unannounced) {
        if (!follower->announce(follower->context, process) &&
            ++process->attempts < MOST_ANNOUNCEMENTS)
            follower->unannounced.items[left++] = *process;
    }
    follower->unannounced.count = left;
}

/* node maps a part of its code a second time, so only the mapping of the start counts. */
static void note_file(struct runtime_follower *follower, const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    const struct known_binary *known = find_binary(follower, side);
    if (!known || known->code.offset - mmap->file_offset >= mmap->size)
        return;
    struct heap_process process = {.pid = side->subject_pid,
                                   .binary = known->binary,
                                   .bias = mmap->start - mmap->file_offset + known->code.offset -
                                           known->code.address};
    if (!runtime_set_add(follower->set, process.pid, side->time, process.binary, process.bias) ||
        !process.binary->kind->walk || process.binary->recognition != RUNTIME_KNOWN)
        return;
    if (follower->announce && !follower->announce(follower->context, &process))
        vector_push(&follower->unannounced, process);
}

static uint64_t megabyte_key(int32_t pid, uint64_t address)
{
    return hash_mix((uint32_t)pid, address >> MEGABYTE_BITS);
}

static void note_generated(struct runtime_follower *follower, int32_t pid,
                           const struct mmap_record *mmap)
{
    uint64_t size = MIN(mmap->size, (uint64_t)MOST_MEGABYTES_AT_ONCE << MEGABYTE_BITS);
    for (uint64_t at = 0; size && follower->generated.count < MOST_MEGABYTES;
         at += 1 << MEGABYTE_BITS) {
        u64_table_get(&follower->generated, megabyte_key(pid, mmap->start + MIN(at, size - 1)));
        if (at >= size)
            break;
    }
}

void runtime_follower_note(struct runtime_follower *follower, const struct side_record *side)
{
    uint32_t type = side->record.type;
    int32_t pid = side->subject_pid;
    /* A program's libraries are mapped after its exec is over. */
    if (follower->unannounced.count && pid == vector_last(&follower->unannounced)->pid)
        announce_waiting(follower);
    if (type == PERF_RECORD_MMAP2 && side->mmap.protection & PROT_EXEC) {
        if (mapping_is_anonymous(&side->mmap))
            note_generated(follower, pid, &side->mmap);
        else if (side->mmap.path[0] == '/')
            note_file(follower, side);
    } else if (type == PERF_RECORD_FORK && pid != side->parent.pid) {
        runtime_set_fork(follower->set, side->parent.pid, pid, side->time);
    } else if (type == PERF_RECORD_COMM && side->record.misc & PERF_RECORD_MISC_COMM_EXEC) {
        runtime_set_exec(follower->set, pid, side->time);
    } else if (type == PERF_RECORD_EXIT) {
        late_frames_forget_thread(&follower->late, side->subject_tid);
        if (pid == side->subject_tid)
            runtime_set_exit(follower->set, pid, side->time);
    }
}

/* A sample without a stack is named by its address. */
static bool name_sample(struct runtime_follower *follower, const struct sample *sample,
                        struct output *records)
{
    struct runtime_process *process =
        u64_table_find(&follower->generated, megabyte_key(sample->pid, sample->ip))
            ? runtime_set_enter(follower->set, sample->pid, sample->time, RUNTIME_STEPS)
            : NULL;
    if (!process)
        return false;
    uint32_t number = !process->has_own_names && runtime_process_attach(process, true)
                          ? process->binary->kind->name_address(process, sample->ip)
                          : 0;
    runtime_set_leave(follower->set);
    if (!number)
        return false;
    size_t start = records->size;
    output_bytes(records, sample->record.data, sample->record.size);
    memcpy(records->data + start + sample->layout->sample.ip,
           &(uint64_t){named_frame_address(number)}, sizeof(uint64_t));
    return true;
}

static bool take_heap_sample(struct runtime_follower *follower,
                             const struct runtime_process *process, const struct sample *sample,
                             struct output *records)
{
    const struct event_desc *event = sample->layout;
    const struct runtime_kind *kind = process->binary->kind;
    /* The other events are about one moment, and not about where time goes. */
    if (process->has_own_names || process->binary->recognition != RUNTIME_KNOWN ||
        !(event_is_timer(event) || event_uses_counter(&event->attr)))
        return false;
    if (!sample_has(sample, PERF_SAMPLE_CALLCHAIN) && !follower->has_asked_for_stacks) {
        follower->has_asked_for_stacks = true;
        warnings_add(&follower->found, "runtime_stacks",
                     "process %d runs %s, whose functions can be told only from a stack; add -g",
                     sample->pid, kind->name);
    }
    if (!event->flagged || !sample_has(sample, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER))
        return false;
    follower->late_kind = kind;
    follower->hurried_until = sample->time + LONGEST_HURRY;
    return late_frames_rewrite(&follower->late, sample, records);
}

bool runtime_follower_rewrite(struct runtime_follower *follower, const struct event_desc *event,
                              struct record record, struct output *records)
{
    if (LIKELY(runtime_set_is_unused(follower->set)))
        return false;
    int32_t pid = (int32_t)load_u32(record.data + event->sample.tid, false);
    uint64_t time = load_u64(record.data + event->sample.time, false);
    const struct runtime_process *walked =
                                     runtime_set_peek(follower->set, pid, time, RUNTIME_WALKS),
                                 *stepped =
                                     runtime_set_peek(follower->set, pid, time, RUNTIME_STEPS);
    struct sample sample;
    if (!(walked || stepped) || !sample_decode(&sample, event, record))
        return false;
    return (stepped && !sample_has(&sample, PERF_SAMPLE_CALLCHAIN) &&
            name_sample(follower, &sample, records)) ||
           (walked && take_heap_sample(follower, walked, &sample, records));
}

void runtime_follower_expect_program(struct runtime_follower *follower)
{
    follower->hurried_until = clock_ns(follower->late.clock) + FIRST_HURRY;
}

bool runtime_follower_is_hurried(const struct runtime_follower *follower)
{
    return follower->hurried_until && clock_ns(follower->late.clock) < follower->hurried_until;
}

static void note_names(struct runtime_follower *follower, uint64_t key)
{
    runtime_set_note_own_names(follower->set, (int32_t)(key >> 32), (uint32_t)key == JIT_DUMP);
}

void runtime_follower_tick(struct runtime_follower *follower, const struct jit_follower *jit)
{
    announce_waiting(follower);
    if (runtime_set_is_unused(follower->set))
        return;
    vector_for_each (file, &jit->files) {
        if (file->fd >= 0)
            note_names(follower, file->key);
    }
    vector_for_each (key, &jit->finished)
        note_names(follower, *key);
}

static void warn_of_late_frames(struct runtime_follower *follower)
{
    const struct late_frames *late = &follower->late;
    if (late->taken)
        warnings_add(&follower->found, "runtime_late",
                     "%s's frames were read just after each sample, so they stand alone, and on "
                     "busy CPUs the time of a brief call can go to the next one; %" PRIu64
                     " of %" PRIu64
                     " samples could not be read in time, and have only native frames; "
                     "run as root for both in one stack",
                     follower->late_kind->name, late->missed, late->missed + late->taken);
}

void runtime_follower_warn(struct runtime_follower *follower, bool is_last,
                           struct warnings *warnings, struct output *records)
{
    uint64_t now = monotonic_ns();
    if (runtime_set_is_unused(follower->set) ||
        (!is_last && now < follower->tidied_at + TIDY_INTERVAL))
        return;
    follower->tidied_at = now;
    runtime_set_tidy(follower->set, is_last, &follower->found);
    if (is_last)
        warn_of_late_frames(follower);
    for (; follower->warnings_said < follower->found.list.count; follower->warnings_said++) {
        const struct warning *warning = &follower->found.list.items[follower->warnings_said];
        warnings_add(warnings, warning->code, "%s", warning->message);
        if (records)
            encode_warning(records, warning);
    }
}
