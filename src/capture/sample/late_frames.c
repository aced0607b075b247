#include "capture/sample/late_frames.h"

#include "base/parallel.h"
#include "host/threads.h"
#include "perfdata/encode.h"

/* How far from a sample a read may be. One before it serves a thread that has since had to wait. */
#define LATEST_READ (100 * NS_PER_MS)
#define EARLIEST_READ (2 * LATE_FRAMES_INTERVAL)
/* Any later, and a thread that has slept since its last read may be in a call that it woke in. */
#define PROMPT_READ (3 * LATE_FRAMES_INTERVAL / 2)
/* The frames change while they are read, which now and then leads a walk astray. */
#define ATTEMPTS 3

static void read_thread(struct late_frames *late, int32_t pid, struct late_thread *thread)
{
    bool is_read = false;
    thread->tried_at = clock_ns(late->clock);
    for (size_t i = 0; !is_read && i < ATTEMPTS; i++)
        is_read = runtime_set_read_thread(late->runtimes, pid, &thread->thread, &late->scratch);
    int64_t sleeps;
    bool is_running = thread_is_running((pid_t)thread->key, &sleeps);
    bool has_slept = sleeps != thread->sleeps;
    thread->sleeps = sleeps;
    if (!is_read || !is_running)
        return;
    struct language_stack spare = thread->stack;
    thread->stack = late->scratch;
    late->scratch = spare;
    thread->read_at = thread->tried_at;
    thread->has_slept = has_slept;
}

static void encode(const struct sample *sample, const struct language_stack *stack,
                   struct output *records)
{
    struct record record = sample->record;
    const uint8_t *body = record.data + RECORD_HEADER_SIZE,
                  *after = sample->chain.data + 8 * sample->chain.count,
                  *rest = sample->user_dump.data + sample->user_dump.size;
    uint16_t misc = (record.misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
    size_t start = record_begin(
        records, record.type, misc_with_fault(misc, stack->is_cut ? STACK_TOO_DEEP : STACK_WHOLE));
    output_bytes(records, body, (size_t)(sample->chain.data - 8 - body));
    memcpy(records->data + start + sample->layout->sample.ip, &stack->frames.items[0].address,
           sizeof(uint64_t));
    output_u64(records, 1 + stack->frames.count);
    output_u64(records, (uint64_t)PERF_CONTEXT_USER);
    vector_for_each (frame, &stack->frames)
        output_u64(records, frame->address);
    output_bytes(records, after, (size_t)(sample->user_dump.data - after));
    output_u64(records, PERF_SAMPLE_REGS_ABI_NONE);
    output_u64(records, 0); /* the size of the stack's copy */
    output_bytes(records, rest, (size_t)(record.data + record.size - rest));
    record_end(records, start);
}

bool late_frames_rewrite(struct late_frames *late, const struct sample *sample,
                         struct output *records)
{
    struct late_thread *thread = table_get(&late->threads, &(uint64_t){(uint32_t)sample->tid});
    if (!thread->thread.tid)
        thread->thread.tid = (int32_t)thread_status_number(sample->tid, "NSpid", sample->tid);
    if (thread->tried_at < sample->time)
        read_thread(late, sample->pid, thread);
    if (!thread->read_at || thread->read_at + EARLIEST_READ < sample->time ||
        thread->read_at > sample->time + (thread->has_slept ? PROMPT_READ : LATEST_READ)) {
        late->missed += thread->thread.hint != 0;
        return false;
    }
    encode(sample, &thread->stack, records);
    late->taken++;
    return true;
}

void late_frames_forget_thread(struct late_frames *late, int32_t tid)
{
    struct late_thread *thread = table_find(&late->threads, &(uint64_t){(uint32_t)tid});
    if (!thread)
        return;
    language_stack_deinit(&thread->stack);
    table_remove(&late->threads, &(uint64_t){thread->key});
}

void late_frames_deinit(struct late_frames *late)
{
    vector_for_each (thread, &late->threads)
        language_stack_deinit(&thread->stack);
    table_deinit(&late->threads);
    language_stack_deinit(&late->scratch);
}
