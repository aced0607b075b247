/* The ordered half of a replay: it follows each thread, and counts what the engine pairs. */
#include "analysis/syscalls/syscall_replay.h"

#include "analysis/syscalls/syscall_fold.h"
#include "analysis/syscalls/syscall_lines.h"
#include "base/parallel.h"
#include "pipeline/stacks/catalog_copy.h"
#include "pipeline/workers/pipeline.h"

#define RECENT_CELLS 8
/* A thread runs on for a moment after its exit record, so the latest dead are remembered. */
#define KEPT_DEATHS 1024
/* How long a live event may take to get here. */
#define LIVE_LAG_NS (400 * NS_PER_MS)

struct recent_cell {
    uint64_t call; /* the architecture and the number, plus 1 */
    uint32_t index;
};

struct death {
    uint64_t tid, identity;
};

/* A thread from its fork until its tid is used again, or it is long dead. */
struct life {
    struct traced_thread thread;
    struct thread_id named_as;
    uint32_t cgroup;
    uint32_t place; /* its index in the collector's `recent`, if the epoch is right */
    uint64_t place_epoch;
    struct recent_cell cells[RECENT_CELLS]; /* in the same, by the low bits of the number */
    uint64_t running_since;                 /* 0 while it is off its CPU */
    bool switched;                          /* so `running_since` is known */
    /* The entry and exit of a call that a signal cut short, until we know that the thread lived. */
    struct syscall_mark *interrupted;
};

struct replay {
    struct syscall_marker marker;
    const struct syscall_replay_options *options;
    struct syscall_collector *collector;
    struct recording *recording;
    struct pairing pairing;
    struct syscall_lines lines;
    u64_table lives;        /* by tid */
    u64_table cgroup_paths; /* by id */
    struct life *latest_life;
    struct death *deaths; /* a ring of the last KEPT_DEATHS */
    size_t death_count;
    uint64_t now;
    bool begun, times_by_switches;
};

static void name_life(struct replay *replay, struct life *life, struct thread_id id, uint64_t time)
{
    struct catalog *catalog = replay->recording->catalog;
    const struct thread *thread = catalog_thread(catalog, id);
    const char *leader =
        machine_task(replay->recording->machine, thread->pid, thread->pid, time).comm;
    life->named_as = id;
    life->place_epoch = 0;
    life->thread.pid = thread->pid;
    life->thread.tid = thread->tid;
    life->thread.name = catalog_name(catalog, thread->comm);
    life->thread.file = catalog_name(catalog, thread->file);
    life->thread.host = catalog_name(catalog, thread->host);
    if (leader)
        life->thread.process_name = catalog_name(catalog, catalog_add_name(catalog, leader));
}

static struct life *find_life(const struct replay *replay, uint64_t tid)
{
    const struct u64_entry *entry = u64_table_find(&replay->lives, tid);
    return entry ? entry->pointer : NULL;
}

static struct life *get_life(struct replay *replay, uint64_t tid, struct thread_id id,
                             uint64_t time)
{
    struct u64_entry *entry = u64_table_get(&replay->lives, tid);
    if (!entry->pointer) {
        struct life *life = entry->pointer = NEW(struct life);
        life->thread.identity = ++replay->collector->last_identity;
        name_life(replay, life, id, time);
    }
    return entry->pointer;
}

/* The mark's thread, under the name that it had then. */
static ALWAYS_INLINE struct life *life_of(struct replay *replay, const struct syscall_mark *mark)
{
    struct life *life = replay->latest_life;
    if (LIKELY(life && life->named_as.index == mark->thread.index))
        return life;
    life = get_life(replay, mark->mark.key, mark->thread, mark->mark.time);
    if (life->named_as.index != mark->thread.index)
        name_life(replay, life, mark->thread, mark->mark.time);
    return replay->latest_life = life;
}

static ALWAYS_INLINE uint32_t place_of(struct replay *replay, struct life *life)
{
    if (UNLIKELY(life->place_epoch != replay->collector->epoch)) {
        life->place = syscall_summary_thread(&replay->collector->recent, &life->thread);
        life->place_epoch = replay->collector->epoch;
        memset(life->cells, 0, sizeof life->cells);
    }
    return life->place;
}

static ALWAYS_INLINE uint64_t call_of(const struct syscall_mark *mark)
{
    return ((uint64_t)mark->arch << 32 | (uint32_t)mark->number) + 1;
}

static ALWAYS_INLINE uint32_t cell_of(struct replay *replay, struct life *life,
                                      const struct syscall_mark *mark)
{
    uint32_t place = place_of(replay, life);
    uint64_t call = call_of(mark);
    struct recent_cell *cell = &life->cells[(uint32_t)mark->number % RECENT_CELLS];
    if (UNLIKELY(cell->call != call))
        *cell = (struct recent_cell){call, syscall_summary_cell(&replay->collector->recent, place,
                                                                mark->arch, mark->number)};
    return cell->index;
}

static void add_usage(struct replay *replay, struct life *life, struct thread_usage usage)
{
    if (replay->collector->options.summary)
        syscall_summary_add_usage(&replay->collector->recent, place_of(replay, life), &usage);
}

static void add_time_on_cpu(struct replay *replay, struct life *life, uint64_t now)
{
    if (life->running_since && now > life->running_since) {
        add_usage(replay, life, (struct thread_usage){.runtime = now - life->running_since});
        life->running_since = now;
    }
}

/* What any sample of a thread shows: its cgroup, and that it runs. */
static ALWAYS_INLINE void note_sample(struct replay *replay, struct life *life,
                                      const struct syscall_mark *mark)
{
    if (UNLIKELY(mark->was_found))
        return;
    if (UNLIKELY(replay->times_by_switches && !life->switched)) {
        life->switched = true;
        life->running_since = mark->mark.time;
    }
    if (LIKELY(mark->cgroup == life->cgroup))
        return;
    const struct u64_entry *path = u64_table_find(&replay->cgroup_paths, mark->cgroup);
    life->cgroup = mark->cgroup;
    life->thread.cgroup = path ? path->pointer : NULL;
    life->place_epoch = 0;
}

/* `entry` or `exit` is NULL where that half was not seen. */
static void take_unusual_call(struct replay *replay, struct life *life,
                              const struct syscall_mark *entry, const struct syscall_mark *exit,
                              struct syscall_event *event)
{
    const struct syscall_sink *sink = &replay->collector->sink;
    event->was_found = entry && entry->was_found;
    event->entered = entry && !entry->was_found;
    event->exited = exit;
    if (exit)
        event->result = syscall_arch_is_32_bit(event->arch)
                            ? syscall_result_of_32_bits((uint64_t)exit->value)
                            : exit->value;
    bool passes =
        syscall_filter_passes(&sink->filter, event->end - event->start, syscall_event_errno(event));
    if (sink->tally && (passes || sink->line)) {
        struct syscall_tally tally = syscall_event_tally(event);
        syscall_summary_add(&replay->collector->recent, place_of(replay, life), &tally);
    }
    if (sink->line && passes)
        syscall_lines_call(&replay->lines, entry, exit, entry ? entry->thread : life->named_as,
                           event);
}

static ALWAYS_INLINE void take_call(struct replay *replay, struct life *life,
                                    const struct syscall_mark *entry,
                                    const struct syscall_mark *exit)
{
    struct syscall_collector *collector = replay->collector;
    const struct syscall_mark *first = entry ? entry : exit;
    const int_list *cpus = &replay->options->filter->cpus;
    note_sample(replay, life, first->was_found && exit ? exit : first);
    if (!syscall_selection_has(replay->options->selection, first->arch, first->number) ||
        UNLIKELY(cpus->count && !int_list_contains(cpus, first->mark.cpu)))
        return;
    uint64_t start = first->mark.time, end = exit ? exit->mark.time : MAX(replay->now, start);
    if (LIKELY(entry && exit && !entry->was_found && !collector->sink.line &&
               !syscall_arch_is_32_bit(first->arch))) {
        int error = syscall_errno(exit->value);
        if (syscall_filter_passes(&collector->sink.filter, end - start, error))
            syscall_summary_add_call(&collector->recent, cell_of(replay, life, first), end - start,
                                     error);
        return;
    }
    struct syscall_event event = {first->arch, first->number, .start = start, .end = end};
    take_unusual_call(replay, life, entry, exit, &event);
}

static ALWAYS_INLINE void release_mark(struct replay *replay, const struct syscall_mark *mark)
{
    if (UNLIKELY(replay->marker.lines))
        syscall_lines_release(&replay->lines, mark);
}

static void settle_interrupted(struct replay *replay, struct life *life, bool killed)
{
    AUTO_FREE struct syscall_mark *marks = TAKE(life->interrupted);
    if (!marks)
        return;
    take_call(replay, life, &marks[0], killed ? NULL : &marks[1]);
    release_mark(replay, &marks[0]);
    release_mark(replay, &marks[1]);
}

static OUT_OF_LINE void on_paired(void *context, const struct mark *begin, const struct mark *end,
                                  UNUSED const uint64_t *stage_times)
{
    struct replay *replay = context;
    const struct syscall_mark *entry = (const struct syscall_mark *)begin;
    const struct syscall_mark *exit = (const struct syscall_mark *)end;
    struct life *life = life_of(replay, exit);
    if (UNLIKELY(life->interrupted))
        settle_interrupted(replay, life, false);
    if (LIKELY(!syscall_was_interrupted(exit->value))) {
        take_call(replay, life, entry, exit);
        release_mark(replay, entry);
        release_mark(replay, exit);
        return;
    }
    life->interrupted = xcalloc(2, sizeof *life->interrupted);
    memcpy(&life->interrupted[0], entry, replay->marker.mark_size);
    memcpy(&life->interrupted[1], exit, replay->marker.mark_size);
}

/* on_paired where calls are not filtered one by one. A thread has a recent cell only for a call
 * that take_call has counted in the usual way, so another such call needs none of its checks. */
static void count_paired(void *context, const struct mark *begin, const struct mark *end,
                         const uint64_t *stage_times)
{
    const struct replay *replay = context;
    const struct syscall_mark *entry = (const struct syscall_mark *)begin;
    const struct syscall_mark *exit = (const struct syscall_mark *)end;
    const struct life *life = replay->latest_life;
    if (UNLIKELY(!life))
        return on_paired(context, begin, end, stage_times);
    const struct recent_cell *cell = &life->cells[(uint32_t)entry->number % RECENT_CELLS];
    if (UNLIKELY(cell->call != call_of(entry) || life->named_as.index != exit->thread.index ||
                 life->place_epoch != replay->collector->epoch || life->cgroup != entry->cgroup ||
                 life->interrupted || entry->was_found || syscall_errno(exit->value)))
        return on_paired(context, begin, end, stage_times);
    syscall_summary_add_call(&replay->collector->recent, cell->index, end->time - begin->time, 0);
}

static bool counts_every_call(const struct replay *replay)
{
    const struct syscall_sink *sink = &replay->collector->sink;
    return !sink->line && !replay->options->filter->cpus.count &&
           syscall_filter_passes(&sink->filter, 0, 0);
}

static void on_unmatched(void *context, const struct mark *half, UNUSED enum unmatched_cause cause)
{
    struct replay *replay = context;
    const struct syscall_mark *mark = (const struct syscall_mark *)half;
    /* An old entry must not take its thread's name back. */
    struct life *life = get_life(replay, half->key, mark->thread, half->time);
    if (half->role == MARK_BEGIN) {
        settle_interrupted(replay, life, false);
        take_call(replay, life, mark, NULL);
    } else if (mark->number >= 0) {
        take_call(replay, life_of(replay, mark), NULL, mark);
    }
    release_mark(replay, mark);
}

static void end_life(struct replay *replay, struct life *life, bool killed)
{
    settle_interrupted(replay, life, killed);
    add_time_on_cpu(replay, life, replay->now);
    life->running_since = 0;
    add_usage(replay, life, (struct thread_usage){0});
}

static void forget_life(struct replay *replay, uint64_t tid, struct life *life)
{
    syscall_collector_end_thread(replay->collector, &life->thread);
    table_remove(&replay->lives, &tid);
    free(life);
    replay->latest_life = NULL;
}

/* Forgets the oldest of the dead in exchange. */
static void remember_death(struct replay *replay, struct death death)
{
    struct death *slot = &replay->deaths[replay->death_count++ % KEPT_DEATHS];
    struct life *oldest = find_life(replay, slot->tid);
    if (oldest && oldest->thread.identity == slot->identity) {
        end_life(replay, oldest, true);
        forget_life(replay, slot->tid, oldest);
    }
    *slot = death;
}

static void bury(struct replay *replay, const struct syscall_mark *mark)
{
    struct syscall_mark cancel = {.mark = {.key = mark->mark.key, .role = MARK_CANCEL}};
    pairing_feed(&replay->pairing, &cancel, replay->marker.mark_size);
    struct life *life = find_life(replay, mark->mark.key);
    if (!life)
        return;
    end_life(replay, life, true);
    const struct syscall_collector_options *options = &replay->collector->options;
    if (mark->mark.role == ROLE_BIRTH)
        forget_life(replay, mark->mark.key, life);
    else if (!options->summary || !syscall_mode_shows_thread(options->mode, &life->thread))
        remember_death(replay, (struct death){mark->mark.key, life->thread.identity});
}

static void take_switch(struct replay *replay, const struct syscall_mark *mark)
{
    if (!replay->times_by_switches)
        return;
    struct life *life = life_of(replay, mark);
    const struct mark *open = pairing_find(&replay->pairing, 0, mark->mark.key);
    if (open)
        note_sample(replay, life, (const struct syscall_mark *)open);
    if (mark->mark.role == ROLE_SWITCH_OUT)
        add_time_on_cpu(replay, life, mark->mark.time);
    life->switched = true;
    life->running_since = mark->mark.role == ROLE_SWITCH_IN ? mark->mark.time : 0;
}

static void take_runtime(struct replay *replay, const struct syscall_mark *mark)
{
    const struct thread *running = catalog_thread(replay->recording->catalog, mark->thread);
    struct life *life = mark->mark.key == (uint32_t)running->tid
                            ? life_of(replay, mark)
                            : find_life(replay, mark->mark.key);
    if (life && !replay->times_by_switches)
        add_usage(replay, life, (struct thread_usage){.runtime = (uint64_t)mark->value});
}

static void take_fault(struct replay *replay, const struct syscall_mark *mark)
{
    struct life *life = life_of(replay, mark);
    uint64_t count = (uint64_t)mark->value;
    bool major = mark->mark.role == ROLE_MAJOR_FAULT;
    note_sample(replay, life, mark);
    add_usage(replay, life, (struct thread_usage){0, major ? count : 0, major ? 0 : count});
}

static void take_own_mark(struct replay *replay, const struct syscall_mark *mark,
                          const struct output *texts)
{
    switch (mark->mark.role) {
    case ROLE_BIRTH:
        /* A tool makes one up, without a time, for each thread that already ran. */
        if (mark->mark.time)
            bury(replay, mark);
        break;
    case ROLE_DEATH:
        bury(replay, mark);
        break;
    case ROLE_RENAME:
        if (find_life(replay, mark->mark.key))
            add_usage(replay, life_of(replay, mark), (struct thread_usage){0});
        break;
    case ROLE_SWITCH_IN:
    case ROLE_SWITCH_OUT:
        take_switch(replay, mark);
        break;
    case ROLE_RUNTIME:
        take_runtime(replay, mark);
        break;
    case ROLE_MAJOR_FAULT:
    case ROLE_MINOR_FAULT:
        take_fault(replay, mark);
        /* fall through */
    case ROLE_EVENT:
        if (replay->marker.lines)
            syscall_lines_event(&replay->lines, mark, texts);
        break;
    default:
        u64_table_get(&replay->cgroup_paths, mark->cgroup)->pointer = (char *)catalog_name(
            replay->recording->catalog, (struct name_id){(uint32_t)mark->value});
    }
}

static void advance(struct replay *replay, uint64_t now)
{
    struct syscall_collector *collector = replay->collector;
    /* The time of a record that has none. */
    if (now == UINT64_MAX)
        return;
    if (!replay->begun && now) {
        replay->begun = true;
        syscall_collector_begin(collector, CAPTURE_FILE, now, NULL);
    }
    replay->now = MAX(replay->now, now);
    if (!replay->begun || now < collector->next_cut)
        return;
    /* What is due, and then in one piece the empty intervals up to the one that holds `now`. */
    for (uint64_t cut = collector->next_cut; now >= collector->next_cut;) {
        for (size_t i = 0; replay->times_by_switches && i < replay->lives.count; i++)
            add_time_on_cpu(replay, replay->lives.items[i].pointer, cut);
        syscall_collector_cut(collector, cut);
        if (now >= collector->next_cut)
            cut = now - (now - collector->next_cut) % collector->options.interval_ns;
    }
}

static struct error *commit(struct worker *worker)
{
    struct replay *replay = worker->context;
    struct output *texts = &((struct syscall_marker_state *)worker->state)->texts;
    const size_t size = replay->marker.mark_size, total = worker->output.size;
    char *marks = worker->output.data;
    for (size_t at = 0; at < total && !replay->collector->stopped;) {
        struct syscall_mark *mark = (struct syscall_mark *)(marks + at);
        advance(replay, mark->mark.time);
        if (mark->mark.role > MARK_LOSS) {
            take_own_mark(replay, mark, texts);
            at += size;
            continue;
        }
        if (replay->marker.lines && mark->mark.role != MARK_LOSS)
            syscall_lines_hold(&replay->lines, mark, texts);
        /* The engine takes all that comes before the next mark of ours or the next cut. */
        size_t first = at;
        uint64_t until = replay->marker.lines || !replay->begun ? 0 : replay->collector->next_cut;
        for (at += size; at < total; at += size) {
            const struct mark *next = (const struct mark *)(marks + at);
            if (next->role > MARK_LOSS || next->time >= until)
                break;
        }
        pairing_feed(&replay->pairing, mark, at - first);
        replay->now = MAX(replay->now, ((const struct mark *)(marks + at - size))->time);
    }
    texts->size = 0;
    if (replay->collector->stopped)
        worker_stop_pipeline(worker);
    return NULL;
}

/* While no events come, only the clock can end an interval. */
static uint64_t settled_time(const struct recording *recording)
{
    return recording_has_backlog(recording) ? 0 : monotonic_ns() - LIVE_LAG_NS;
}

/* Whether the result is the same however the threads' calls interleave. A call without an end is
 * measured against --duration up to the latest call of any thread. */
static bool threads_are_independent(const struct replay *replay)
{
    const struct syscall_collector_options *options = &replay->collector->options;
    return !replay->marker.lines && !replay->options->runtime && !options->interval_ns &&
           !options->delay_ns && !options->filter.shortest;
}

static void rescue_bare_mark(void *copier, struct mark *mark)
{
    struct syscall_mark *call = (struct syscall_mark *)mark;
    call->thread = catalog_copy_thread(copier, call->thread);
}

static void rescue_whole_mark(void *copier, struct mark *mark)
{
    struct syscall_mark *call = (struct syscall_mark *)mark;
    rescue_bare_mark(copier, mark);
    if (call->has_stack)
        call->stack = catalog_copy_stack(copier, call->stack);
}

static void rescue(void *context, struct catalog_copier *copier)
{
    struct replay *replay = context;
    pairing_for_each_open(&replay->pairing,
                          replay->marker.lines ? rescue_whole_mark : rescue_bare_mark, copier);
    vector_for_each (entry, &replay->lives) {
        struct life *life = entry->pointer;
        life->named_as = catalog_copy_thread(copier, life->named_as);
        for (size_t i = 0; life->interrupted && i < 2; i++)
            rescue_whole_mark(copier, &life->interrupted[i].mark);
    }
    syscall_lines_forget_stacks(&replay->lines);
}

static struct error *read_all(struct replay *replay)
{
    struct recording *recording = replay->recording;
    const struct consumer consumer = {
        .ordered = true,
        .threads_are_independent = threads_are_independent(replay),
        .context = replay,
        .state_size = sizeof(struct syscall_marker_state),
        .filter = replay->options->filter,
        .sample = syscall_marks_sample,
        .streak = replay->marker.lines ? NULL : syscall_marks_streak,
        .side_record = syscall_marks_side_record,
        .commit = commit,
        .window_done = syscall_marks_window_done,
        .release = syscall_marks_release,
        .rescue = rescue,
    };
    CLEANUP(pipeline_destroyp) struct pipeline *pipeline = pipeline_create(recording, &consumer, 1);
    while (!pipeline_is_done(pipeline)) {
        TRY(pipeline_step(pipeline));
        if (recording->is_live && !recording->finished) {
            advance(replay, settled_time(recording));
            replay->collector->lost = recording_lost(recording);
            if (!syscall_collector_idle(replay->collector))
                break;
        }
    }
    return NULL;
}

struct error *syscall_replay(struct recording *recording,
                             const struct syscall_replay_options *options,
                             struct syscall_collector *collector, uint64_t *end)
{
    bool lines = collector->sink.line;
    AUTO_FREE struct death *deaths = xcalloc(KEPT_DEATHS, sizeof *deaths);
    struct replay replay = {
        .marker = {options, lines, lines ? sizeof(struct syscall_mark) : BARE_MARK_SIZE},
        .options = options,
        .collector = collector,
        .recording = recording,
        .lines = {options, recording->catalog, collector},
        .deaths = deaths,
        .begun = recording->is_live,
    };
    replay.marker.has_raw_calls = recording_info_event(&recording->info, "raw_syscalls:sys_enter");
    TRY(syscall_plan_check(&replay.marker, recording, &replay.times_by_switches));
    pairing_init(
        &replay.pairing,
        &(struct pairing_options){.mark_size = replay.marker.mark_size,
                                  .recording = recording,
                                  .context = &replay,
                                  .paired = counts_every_call(&replay) ? count_paired : on_paired,
                                  .unmatched = on_unmatched});
    struct error *error = read_all(&replay);
    pairing_finish(&replay.pairing);
    vector_for_each (entry, &replay.lives) {
        end_life(&replay, entry->pointer, false);
        free(entry->pointer);
    }
    if (!replay.begun)
        syscall_collector_begin(collector, CAPTURE_FILE, 0, NULL);
    *end = replay.now;
    table_deinit(&replay.lives);
    table_deinit(&replay.cgroup_paths);
    syscall_lines_deinit(&replay.lines);
    pairing_deinit(&replay.pairing);
    return error;
}
