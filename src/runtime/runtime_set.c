#include "runtime/runtime_set.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/parallel.h"
#include "host/threads.h"
#include "runtime/process_pages.h"

/* Its samples have long been read by then. */
#define KEPT_AFTER_END (5 * NS_PER_SECOND)
/* A perf map has been found by then, if the program writes one from its start. */
#define WAIT_FOR_MAP (2 * NS_PER_SECOND)

struct member {
    struct runtime_process process;
    struct process_pages pages;
    struct interval life;
    uint64_t exited;        /* when its first thread did, or 0 */
    uint64_t first_used;    /* or 0 */
    bool has_map;           /* or a jitdump, even one that goes stale */
    struct member *earlier; /* with the same pid */
};

struct runtime_set {
    pthread_mutex_t lock;
    u64_table members; /* by pid: the latest */
    atomic_bool is_used;
    struct page_cache pages;
    struct frame_names names;
    struct heap_reader reader;
    u64_table reported; /* binaries */
};

struct runtime_set *runtime_set_create(int clock)
{
    struct runtime_set *set = NEW(struct runtime_set);
    mutex_init_inheriting(&set->lock);
    mutex_init_inheriting(&set->names.texts.lock);
    set->pages.clock = clock;
    return set;
}

static void member_destroy(struct member *member)
{
    runtime_process_deinit(&member->process);
    process_pages_deinit(&member->pages);
    free(member);
}

void runtime_set_destroy(struct runtime_set *set)
{
    vector_for_each (entry, &set->members) {
        for (struct member *member = entry->pointer, *next; member; member = next) {
            next = member->earlier;
            member_destroy(member);
        }
    }
    table_deinit(&set->members);
    table_deinit(&set->reported);
    page_cache_deinit(&set->pages);
    frame_names_deinit(&set->names);
    heap_reader_deinit(&set->reader);
    pthread_mutex_destroy(&set->lock);
    free(set);
}

struct frame_names *runtime_set_names(struct runtime_set *set)
{
    return &set->names;
}

bool runtime_set_is_unused(const struct runtime_set *set)
{
    return !atomic_load_explicit(&set->is_used, memory_order_relaxed);
}

static struct member *latest_of(const struct runtime_set *set, int32_t pid)
{
    const struct u64_entry *entry = u64_table_find(&set->members, (uint32_t)pid);
    return entry ? entry->pointer : NULL;
}

static enum runtime_use use_of(const struct runtime_binary *binary)
{
    return binary->kind->walk ? RUNTIME_WALKS : RUNTIME_STEPS;
}

static struct member *find(const struct runtime_set *set, int32_t pid, uint64_t time,
                           enum runtime_use use)
{
    struct member *member = latest_of(set, pid);
    while (member && !(interval_holds(member->life, time) && use_of(member->process.binary) == use))
        member = member->earlier;
    return member;
}

bool runtime_set_add(struct runtime_set *set, int32_t pid, uint64_t time,
                     const struct runtime_binary *binary, uint64_t bias)
{
    struct member *present = find(set, pid, time, use_of(binary));
    if (present && present->process.binary == binary && present->process.bias == bias)
        return false;
    struct member *member = NEW(struct member);
    *member = (struct member){
        .pages.pid = pid, .life = {time, UINT64_MAX}, .earlier = latest_of(set, pid)};
    pthread_mutex_lock(&set->lock);
    runtime_process_init(&member->process, binary, bias,
                         remote_make(&set->pages, process_pages_source(&member->pages)),
                         &set->names);
    u64_table_get(&set->members, (uint32_t)pid)->pointer = member;
    set->is_used = true;
    pthread_mutex_unlock(&set->lock);
    return true;
}

void runtime_set_exec(struct runtime_set *set, int32_t pid, uint64_t time)
{
    for (struct member *member = latest_of(set, pid); member; member = member->earlier) {
        if (!interval_holds(member->life, time))
            continue;
        pthread_mutex_lock(&set->lock);
        member->life.until = time;
        process_pages_disown(&member->pages);
        pthread_mutex_unlock(&set->lock);
    }
}

void runtime_set_fork(struct runtime_set *set, int32_t parent, int32_t pid, uint64_t time)
{
    runtime_set_exec(set, pid, time);
    for (enum runtime_use use = RUNTIME_STEPS; use <= RUNTIME_WALKS; use++) {
        const struct member *source = find(set, parent, time, use);
        if (source &&
            runtime_set_add(set, pid, time, source->process.binary, source->process.bias) &&
            source->process.has_own_names)
            runtime_set_note_own_names(set, pid, true);
    }
}

void runtime_set_exit(struct runtime_set *set, int32_t pid, uint64_t time)
{
    for (struct member *member = latest_of(set, pid); member; member = member->earlier)
        member->exited = member->exited ?: time;
}

void runtime_set_note_own_names(struct runtime_set *set, int32_t pid, bool is_jitdump)
{
    for (struct member *member = latest_of(set, pid); member; member = member->earlier) {
        struct runtime_process *process = &member->process;
        member->has_map = true;
        if (process->has_own_names || (!is_jitdump && process->binary->kind->perf_map_goes_stale))
            continue;
        pthread_mutex_lock(&set->lock);
        process->has_own_names = true;
        pthread_mutex_unlock(&set->lock);
    }
}

const struct runtime_process *runtime_set_peek(const struct runtime_set *set, int32_t pid,
                                               uint64_t time, enum runtime_use use)
{
    struct member *member = find(set, pid, time, use);
    if (member)
        member->first_used = member->first_used ?: time;
    return member ? &member->process : NULL;
}

/* Once for each binary. */
static void report(struct runtime_set *set, struct member *member, struct warnings *warnings)
{
    const struct runtime_process *process = &member->process;
    const struct runtime_kind *kind = process->binary->kind;
    bool is_refused = member->pages.refusal == EACCES || member->pages.refusal == EPERM;
    if (member->has_map || !(is_refused || process->attachment == RUNTIME_UNKNOWN_VERSION) ||
        u64_table_get(&set->reported, (uintptr_t)process->binary)->value++)
        return;
    if (is_refused)
        warnings_add(warnings, "runtime",
                     "the memory of process %d may not be read, so its %s functions have no names; "
                     "run as root, with CAP_SYS_PTRACE in a container",
                     member->pages.pid, kind->name);
    else
        warnings_add(
            warnings, "runtime",
            "process %d runs %s %s, which stint does not know, so only its native functions "
            "have names; %s",
            member->pages.pid, kind->name, process->version, kind->remedy);
}

static bool has_ended(const struct member *member, uint64_t now)
{
    if (member->life.until != UINT64_MAX)
        return member->life.until + KEPT_AFTER_END < now;
    return member->exited && member->exited + KEPT_AFTER_END < now &&
           thread_has_ended(member->pages.pid, true);
}

void runtime_set_tidy(struct runtime_set *set, bool is_last, struct warnings *warnings)
{
    uint64_t now = clock_ns(set->pages.clock);
    pthread_mutex_lock(&set->lock);
    for (size_t i = set->members.count; i--;) {
        struct u64_entry *entry = &set->members.items[i];
        struct member *first = entry->pointer;
        for (struct member **link = &first, *member; (member = *link);) {
            if (member->first_used && (is_last || member->first_used + WAIT_FOR_MAP < now))
                report(set, member, warnings);
            if (has_ended(member, now)) {
                *link = member->earlier;
                member_destroy(member);
            } else {
                link = &member->earlier;
            }
        }
        entry->pointer = first;
        if (!first)
            table_remove(&set->members, &(uint64_t){entry->key});
    }
    pthread_mutex_unlock(&set->lock);
}

struct runtime_process *runtime_set_enter(struct runtime_set *set, int32_t pid, uint64_t time,
                                          enum runtime_use use)
{
    if (runtime_set_is_unused(set))
        return NULL;
    pthread_mutex_lock(&set->lock);
    struct member *member = find(set, pid, time, use);
    if (!member || member->process.attachment == RUNTIME_UNKNOWN_VERSION || member->pages.refusal) {
        pthread_mutex_unlock(&set->lock);
        return NULL;
    }
    member->process.memory.moment = time;
    return &member->process;
}

void runtime_set_leave(struct runtime_set *set)
{
    pthread_mutex_unlock(&set->lock);
}

bool runtime_set_read_thread(struct runtime_set *set, int32_t pid, struct heap_thread *thread,
                             struct language_stack *stack)
{
    struct runtime_process *process =
        runtime_set_enter(set, pid, clock_ns(set->pages.clock), RUNTIME_WALKS);
    if (!process)
        return false;
    process->memory.needs_life = true;
    bool is_read = heap_reader_read(&set->reader, process, thread, stack);
    runtime_set_leave(set);
    return is_read && stack->frames.count;
}
