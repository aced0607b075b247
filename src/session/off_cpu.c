#include "session/off_cpu.h"

#include "perfdata/encode.h"

static struct absence *thread_for(struct off_cpu *state, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    return table_get(&state->threads, &key);
}

static struct absence *find_thread(const struct off_cpu *state, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    return table_find(&state->threads, &key);
}

/* It is dated at the end of the absence, which keeps the file in time order. */
static void add_sample(const struct off_cpu *state, const struct absence *thread,
                       enum thread_state kind, uint64_t duration, uint64_t time,
                       struct output *samples)
{
    if (!duration)
        return;
    const struct {
        uint64_t field, value;
    } words[] = {
        {PERF_SAMPLE_IDENTIFIER, state->id},
        {PERF_SAMPLE_IP, thread->ip},
        {PERF_SAMPLE_TID, thread->key << 32 | (uint32_t)thread->pid},
        {PERF_SAMPLE_TIME, time},
        {PERF_SAMPLE_ADDR, 0},
        {PERF_SAMPLE_CPU, thread->cpu},
        {PERF_SAMPLE_PERIOD, duration},
        {PERF_SAMPLE_CALLCHAIN, thread->chain.count / 8},
    };
    uint16_t misc = thread->misc ? thread->misc : PERF_RECORD_MISC_USER;
    size_t start =
        record_begin(samples, PERF_RECORD_SAMPLE, (uint16_t)(misc | kind << MISC_STATE_SHIFT));
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (state->attr.sample_type & words[i].field)
            output_u64(samples, words[i].value);
    }
    if (state->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        output_bytes(samples, thread->chain.items, thread->chain.count);
    /* Raw data of 4 bytes, all zero. */
    if (state->attr.sample_type & PERF_SAMPLE_RAW)
        output_u64(samples, 4);
    record_end(samples, start);
}

static void end_absence(struct off_cpu *state, struct absence *thread, uint64_t time,
                        struct output *samples)
{
    if (thread->since && time > thread->since) {
        uint64_t runnable = thread->preempted ? thread->since
                            : thread->woken   ? thread->woken
                                              : time;
        runnable = MIN(MAX(runnable, thread->since), time);
        state->unseen_wakeups += !thread->preempted && !thread->woken;
        state->runnable_time += time - runnable;
        add_sample(state, thread, STATE_OFF_CPU, runnable - thread->since, time, samples);
        add_sample(state, thread, STATE_RUNNABLE, time - runnable, time, samples);
    }
    thread->since = thread->woken = thread->ip = thread->chain.count = thread->misc = 0;
    thread->assumed = thread->preempted = false;
}

void off_cpu_note_switch(struct off_cpu *state, const struct sample *sample)
{
    if (sample->tid <= 0)
        return;
    struct absence *thread = thread_for(state, sample->tid);
    thread->misc = sample->record.misc;
    thread->ip = sample->ip;
    thread->chain.count = sample->chain.count * 8;
    vector_reserve(&thread->chain, thread->chain.count);
    if (thread->chain.count)
        memcpy(thread->chain.items, sample->chain.data, thread->chain.count);
}

void off_cpu_note_running(struct off_cpu *state, int32_t tid)
{
    struct absence *thread = state->attached ? find_thread(state, tid) : NULL;
    if (thread && thread->assumed)
        thread->since = 0;
}

void off_cpu_note_wakeup(struct off_cpu *state, int32_t tid, uint64_t time)
{
    struct absence *thread = find_thread(state, tid);
    if (thread && thread->since && !thread->woken)
        thread->woken = time;
}

static void forget_thread(struct off_cpu *state, int32_t tid)
{
    struct absence *thread = find_thread(state, tid);
    if (!thread)
        return;
    uint64_t key = thread->key;
    vector_deinit(&thread->chain);
    table_remove(&state->threads, &key);
}

static void note_switch_record(struct off_cpu *state, const struct side_record *side,
                               struct output *samples)
{
    struct absence *thread = thread_for(state, side->tid);
    thread->pid = side->pid;
    if (side->record.misc & PERF_RECORD_MISC_SWITCH_OUT) {
        thread->since = side->time;
        thread->woken = 0;
        thread->assumed = false;
        thread->cpu = side->cpu == NO_CPU ? 0 : side->cpu;
        thread->preempted = side->record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    } else {
        end_absence(state, thread, side->time, samples);
    }
}

void off_cpu_note_record(struct off_cpu *state, const struct side_record *side,
                         struct output *samples)
{
    uint32_t type = side->record.type;
    if ((type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) && side->tid > 0) {
        note_switch_record(state, side, samples);
    } else if (type == PERF_RECORD_EXIT) {
        forget_thread(state, side->subject_tid);
    } else if (type == PERF_RECORD_LOST) {
        /* A switch back to the CPU may be among what was lost. */
        vector_for_each (thread, &state->threads)
            thread->since = 0;
    } else if (type == PERF_RECORD_FORK ||
               (type == PERF_RECORD_COMM && !side->time && state->attached)) {
        /* A new thread waits for a CPU from its birth. */
        struct absence *thread = thread_for(state, side->subject_tid);
        end_absence(state, thread, 0, samples);
        thread->pid = side->subject_pid;
        thread->preempted = type == PERF_RECORD_FORK;
        thread->assumed = !thread->preempted;
        thread->since = thread->assumed ? state->attached : side->time;
    }
}

void off_cpu_finish(struct off_cpu *state, uint64_t time, struct output *samples)
{
    vector_for_each (thread, &state->threads)
        end_absence(state, thread, time, samples);
}

void off_cpu_deinit(struct off_cpu *state)
{
    vector_for_each (thread, &state->threads)
        vector_deinit(&thread->chain);
    table_deinit(&state->threads);
}
