#include "session/off_cpu.h"

#include "perfdata/encode.h"

/* Threads take over each other's timers at a switch, so a gap of a few intervals means nothing. */
#define NOTABLE_INTERVALS 4

struct thread_account {
    uint64_t key; /* the tid */
    int32_t pid;
    uint64_t covered; /* all before this is in a sample, or owed; 0 until the thread is known */
    int64_t owed;     /* running time that no sample stands for yet */
    /* From the sample of its latest switch. The file needs addresses, which the model's stacks no
     * longer have. */
    uint16_t misc;
    uint64_t ip;
    VECTOR(uint8_t) chain;
};

static struct thread_account *find_account(struct off_cpu *off_cpu, int32_t tid)
{
    return table_find(&off_cpu->accounts, &(uint64_t){(uint32_t)tid});
}

/* Only for a thread with records of its own. The model also knows strangers that tracepoints name.
 */
static struct thread_account *open_account(struct off_cpu *off_cpu, struct thread_id id)
{
    const struct thread *thread = catalog_thread(off_cpu->scheduler.recording->catalog, id);
    struct thread_account *account =
        table_get(&off_cpu->accounts, &(uint64_t){(uint32_t)thread->tid});
    account->pid = thread->pid;
    return account;
}

/* A sample is dated at the end of its time, which keeps the file in order. */
static void add_sample(const struct off_cpu *off_cpu, const struct thread_account *account,
                       enum thread_state state, struct made_up_sample sample)
{
    const struct event_desc *owner = off_cpu->options.owner;
    sample.misc = (uint16_t)((sample.misc ?: PERF_RECORD_MISC_USER) | state << MISC_STATE_SHIFT);
    sample.id = owner->ids.items[0];
    sample.pid = account->pid;
    sample.tid = (int32_t)account->key;
    encode_sample(off_cpu->options.samples, &owner->attr, &sample);
}

static void add_frame(struct off_cpu *off_cpu, const struct thread_account *account,
                      enum own_frame frame, uint64_t length)
{
    if (!(off_cpu->named_frames & 1u << frame))
        encode_own_frame(off_cpu->options.samples, frame);
    off_cpu->named_frames |= 1u << frame;
    const uint64_t chain[] = {PERF_CONTEXT_USER, named_frame_address(frame)};
    add_sample(off_cpu, account, STATE_ELAPSED,
               (struct made_up_sample){.ip = chain[1],
                                       .time = account->covered,
                                       .period = length,
                                       .chain = {(const uint8_t *)chain, ARRAY_SIZE(chain)}});
}

/* Gives the time by which that moves the account on. */
static uint64_t cover(const struct off_cpu *off_cpu, struct thread_account *account, uint64_t until)
{
    uint64_t from = account->covered ? MAX(account->covered, off_cpu->resumed) : until;
    account->covered = MAX(account->covered, until);
    return until - MIN(from, until);
}

/* The model leaves a gap only where events were lost. */
static void close_gap(struct off_cpu *off_cpu, struct thread_account *account, uint64_t until)
{
    uint64_t length = cover(off_cpu, account, until);
    if (length)
        add_frame(off_cpu, account, FRAME_LOST, length);
}

/* Where only user code may be sampled, the timer's missing samples fell in the kernel. */
static void settle(struct off_cpu *off_cpu, struct thread_account *account, bool is_last)
{
    int64_t interval = (int64_t)off_cpu->interval;
    int64_t in_kernel = account->owed - interval;
    if (interval && off_cpu->options.owner->attr.exclude_kernel &&
        in_kernel > (is_last ? 0 : NOTABLE_INTERVALS * interval)) {
        in_kernel = is_last ? account->owed : in_kernel;
        add_frame(off_cpu, account, FRAME_KERNEL, (uint64_t)in_kernel);
        account->owed -= in_kernel;
    }
    if (interval && is_last && account->owed > 0) {
        add_frame(off_cpu, account, FRAME_UNSAMPLED, (uint64_t)account->owed);
        account->owed = 0;
    }
}

static void add_wait(struct off_cpu *off_cpu, const struct thread_account *account,
                     const struct stretch *stretch, uint64_t length)
{
    bool is_blocked = stretch->state == ACTIVITY_BLOCKED;
    uint32_t waker = is_blocked && stretch->waker ? stretch->waker->fields : 0;
    add_sample(off_cpu, account, is_blocked ? STATE_OFF_CPU : STATE_RUNNABLE,
               (struct made_up_sample){
                   .misc = account->misc,
                   .ip = account->ip,
                   .time = stretch->time.until,
                   .cpu = stretch->stack && stretch->stack->cpu != NO_CPU ? stretch->stack->cpu : 0,
                   .period = length,
                   .chain = {account->chain.items, account->chain.count / 8},
                   .raw = wakers_find(&off_cpu->wakers, waker)});
    off_cpu->sleeps += is_blocked;
    off_cpu->runnable_time += is_blocked ? 0 : length;
    off_cpu->unseen_wakeups += is_blocked && stretch->next == ACTIVITY_RUNNING;
}

static void add_stretch(struct off_cpu *off_cpu, struct thread_account *account,
                        const struct stretch *stretch)
{
    if (account->covered && account->covered < stretch->time.from) {
        close_gap(off_cpu, account, stretch->time.until);
        return;
    }
    cover(off_cpu, account, stretch->time.from);
    uint64_t length = cover(off_cpu, account, stretch->time.until);
    if (stretch->state == ACTIVITY_RUNNING) {
        account->owed += (int64_t)length;
        settle(off_cpu, account, false);
    } else if (length) {
        add_wait(off_cpu, account, stretch, length);
    }
}

static void take_stretch(void *context, const struct stretch *stretch)
{
    struct off_cpu *off_cpu = context;
    struct thread_account *account = find_account(
        off_cpu, catalog_thread(off_cpu->scheduler.recording->catalog, stretch->thread)->tid);
    if (account)
        add_stretch(off_cpu, account, stretch);
}

static void cut_waits(struct off_cpu *off_cpu, uint64_t time)
{
    vector_for_each (account, &off_cpu->accounts) {
        struct stretch wait = {.time.until = time};
        wait.state =
            scheduler_activity(&off_cpu->scheduler, (int32_t)account->key, &wait.time.from);
        if (wait.state == ACTIVITY_BLOCKED || wait.state == ACTIVITY_RUNNABLE)
            add_stretch(off_cpu, account, &wait);
    }
}

static void pause_at(struct off_cpu *off_cpu, uint64_t time)
{
    cut_waits(off_cpu, time);
    vector_for_each (account, &off_cpu->accounts) {
        uint64_t since;
        if (scheduler_activity(&off_cpu->scheduler, (int32_t)account->key, &since) ==
            ACTIVITY_RUNNING)
            account->owed += (int64_t)cover(off_cpu, account, time);
    }
    off_cpu->resumed = UINT64_MAX;
}

static void follow_pauses(struct off_cpu *off_cpu, uint64_t until)
{
    for (uint64_t time;
         off_cpu->options.pauses && pause_log_take(off_cpu->options.pauses, until, &time);) {
        if (off_cpu->resumed == UINT64_MAX)
            off_cpu->resumed = time;
        else
            pause_at(off_cpu, time);
    }
}

void off_cpu_init(struct off_cpu *off_cpu, const struct off_cpu_options *options)
{
    const struct perf_event_attr *attr = &options->owner->attr;
    *off_cpu = (struct off_cpu){.options = *options,
                                .resumed = UINT64_MAX,
                                .reader.wants_every_sample = true,
                                .scheduler = {.on_stretch = take_stretch,
                                              .context = off_cpu,
                                              .recording = options->recording,
                                              .attached = options->attached}};
    if (event_is_timer(options->owner))
        off_cpu->interval = attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period;
    change_reader_bind(&off_cpu->reader, options->events);
}

/* Applies the change, and gives its thread's account, brought up to the start of what it does now
 * if that is known. NULL for a change without a living thread. */
static struct thread_account *follow(struct off_cpu *off_cpu, const struct state_change *change,
                                     enum activity *activity)
{
    uint64_t tid = (uint32_t)change->tid;
    if (change->kind == CHANGE_FORK || change->kind == CHANGE_EXEC)
        table_remove(&off_cpu->exited, &tid);
    bool lives =
        change->kind != CHANGE_LOSS && change->tid > 0 && !u64_table_find(&off_cpu->exited, tid);
    struct thread_account *account = lives ? open_account(off_cpu, change->site.thread) : NULL;
    scheduler_apply(&off_cpu->scheduler, change);
    uint64_t since;
    *activity = scheduler_activity(&off_cpu->scheduler, change->tid, &since);
    if (account && *activity != ACTIVITY_UNKNOWN)
        close_gap(off_cpu, account, since);
    return account;
}

static void add_weighed(struct off_cpu *off_cpu, struct thread_account *account,
                        const struct sample *sample)
{
    const struct event_desc *owner = off_cpu->options.owner;
    account->owed += (int64_t)cover(off_cpu, account, sample->time);
    uint64_t period = owner->attr.exclude_kernel ? sample->period : (uint64_t)MAX(account->owed, 1);
    account->owed -= (int64_t)period;
    settle(off_cpu, account, false);
    struct output *samples = off_cpu->options.samples;
    output_bytes(samples, sample->record.data, sample->record.size);
    char *copy = samples->data + samples->size - sample->record.size;
    memcpy(copy + owner->sample.period, &period, sizeof period);
    /* As when the hypervisor took the CPU away. */
    uint16_t misc = sample->record.misc;
    if (period > NOTABLE_INTERVALS * off_cpu->interval)
        misc |= STATE_ELAPSED << MISC_STATE_SHIFT;
    memcpy(copy + offsetof(struct perf_event_header, misc), &misc, sizeof misc);
}

static void note_resting_place(struct thread_account *account, const struct sample *sample)
{
    account->misc = sample->record.misc;
    account->ip = sample->ip;
    account->chain.count = sample->chain.count * 8;
    vector_reserve(&account->chain, account->chain.count);
    if (account->chain.count)
        memcpy(account->chain.items, sample->chain.data, account->chain.count);
}

bool off_cpu_take_sample(struct off_cpu *off_cpu, struct worker *worker,
                         const struct sample *sample)
{
    struct state_change change;
    follow_pauses(off_cpu, sample->time);
    if (sample->ip == named_frame_address(FRAME_UNSAMPLED) ||
        !change_from_sample(&off_cpu->reader, worker, sample, &change))
        return false;
    if (change.kind == CHANGE_TRACED_WAKER)
        change.site.fields = wakers_note(&off_cpu->wakers, worker, sample);
    /* A waker may be a stranger, or have left its events behind on its way out. */
    if (change.kind == CHANGE_TRACED_WAKER || change.kind == CHANGE_TRACED_WAKE) {
        scheduler_apply(&off_cpu->scheduler, &change);
        return false;
    }
    enum activity activity;
    struct thread_account *account = follow(off_cpu, &change, &activity);
    if (!account)
        return false;
    if (change.kind == CHANGE_LEAVING)
        note_resting_place(account, sample);
    if (activity != ACTIVITY_RUNNING || !off_cpu->interval ||
        sample->event != off_cpu->options.owner)
        return false;
    add_weighed(off_cpu, account, sample);
    return true;
}

static void close_account(struct off_cpu *off_cpu, struct thread_account *account, uint64_t time)
{
    settle(off_cpu, account, true);
    close_gap(off_cpu, account, time);
    vector_deinit(&account->chain);
    table_remove(&off_cpu->accounts, &(uint64_t){account->key});
}

static void end_thread(struct off_cpu *off_cpu, const struct state_change *exit)
{
    scheduler_apply(&off_cpu->scheduler, exit);
    struct thread_account *account = find_account(off_cpu, exit->tid);
    if (account)
        close_account(off_cpu, account, exit->time);
    if (off_cpu->options.sees_last_switches)
        u64_table_get(&off_cpu->exited, (uint32_t)exit->tid);
}

/* A second thread that calls exec takes the first one's id, and its own ends without a record. */
static void end_other_threads(struct off_cpu *off_cpu, struct worker *worker,
                              const struct side_record *exec)
{
    for (size_t i = off_cpu->accounts.count; i--;) {
        const struct thread_account *other = &off_cpu->accounts.items[i];
        int32_t tid = (int32_t)other->key;
        if (other->pid == exec->subject_pid && tid != exec->subject_tid)
            end_thread(off_cpu,
                       &(struct state_change){
                           .time = exec->time,
                           .site = {worker_task_at(worker, other->pid, tid, exec->time)->thread,
                                    .cpu = NO_CPU},
                           .tid = tid,
                           .kind = CHANGE_EXIT});
    }
}

void off_cpu_take_side_record(struct off_cpu *off_cpu, struct worker *worker,
                              const struct side_record *side)
{
    struct state_change change;
    follow_pauses(off_cpu, side->time);
    if (!change_from_side_record(worker, side, &change))
        return;
    off_cpu->lost += change.kind == CHANGE_LOSS ? side->lost.count : 0;
    if (change.kind == CHANGE_EXIT) {
        end_thread(off_cpu, &change);
        return;
    }
    if (change.kind == CHANGE_EXEC)
        end_other_threads(off_cpu, worker, side);
    enum activity activity;
    struct thread_account *account = follow(off_cpu, &change, &activity);
    if (account && change.kind == CHANGE_IN)
        account->misc = account->ip = account->chain.count = 0;
}

void off_cpu_cut_waits(struct off_cpu *off_cpu, uint64_t time)
{
    follow_pauses(off_cpu, time);
    cut_waits(off_cpu, time);
}

void off_cpu_finish(struct off_cpu *off_cpu, uint64_t time, uint64_t lost)
{
    follow_pauses(off_cpu, time);
    if (lost > off_cpu->lost)
        scheduler_apply(&off_cpu->scheduler, &(struct state_change){.kind = CHANGE_LOSS});
    scheduler_finish(&off_cpu->scheduler, time);
    while (off_cpu->accounts.count)
        close_account(off_cpu, vector_last(&off_cpu->accounts),
                      off_cpu->scheduler.losses ? time : 0);
}

void off_cpu_deinit(struct off_cpu *off_cpu)
{
    vector_for_each (account, &off_cpu->accounts)
        vector_deinit(&account->chain);
    table_deinit(&off_cpu->accounts);
    table_deinit(&off_cpu->exited);
    wakers_deinit(&off_cpu->wakers);
    change_reader_deinit(&off_cpu->reader);
    scheduler_deinit(&off_cpu->scheduler);
}
