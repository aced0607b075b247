#include "analysis/syscalls/syscall_fold.h"

/* No thread's identity has this bit. */
#define IDENTITY_OF_GROUP (UINT64_C(1) << 63)
#define NO_PLACE UINT32_MAX

enum {
    IN_RECENT = 1,
    IN_WHOLE = 2,
};

struct member {
    struct {
        uint64_t place, identity;
    } key;
    bool is_counted;
};

struct folding {
    struct syscall_summary into;
    enum summary_mode mode;
    TABLE(struct member) members;
};

bool syscall_mode_shows_thread(enum summary_mode mode, const struct traced_thread *thread)
{
    return mode == SUMMARY_BY_THREAD || (mode == SUMMARY_BY_PROCESS && thread->tid == thread->pid);
}

static uint64_t hash_of(const char *text)
{
    return text ? digest_bytes(text, strlen(text)).low : 0;
}

/* Its identity is the same in every summary, so that merging adds them up. */
static struct traced_thread group_of(enum summary_mode mode, const struct traced_thread *thread)
{
    struct traced_thread group = *thread;
    uint64_t hash = mode == SUMMARY_BY_PROCESS
                        ? hash_u64(hash_of(thread->file) ^ (uint32_t)thread->pid)
                        : hash_of(syscall_group_name(mode, thread));
    group.identity = hash | IDENTITY_OF_GROUP;
    group.tid = 0;
    group.cgroup = mode == SUMMARY_BY_CGROUP ? thread->cgroup : NULL;
    return group;
}

/* A thread has an entry for each cgroup that it was in, and counts once. */
static bool is_new_member(struct folding *folding, uint32_t place, uint64_t identity)
{
    __typeof__(folding->members.items->key) key = {place, identity};
    struct member *member = table_get(&folding->members, &key);
    bool is_new = !member->is_counted;
    member->is_counted = true;
    return is_new;
}

static uint32_t fold_thread(struct folding *folding, const struct summary_thread *thread)
{
    struct traced_thread group = group_of(folding->mode, &thread->thread);
    uint32_t place = syscall_summary_thread(&folding->into, &group);
    struct summary_thread *entry = &folding->into.threads.items[place];
    thread_usage_add(&entry->usage, &thread->usage);
    entry->folded.in_group += is_new_member(folding, place, thread->key.identity);
    entry->folded.in_total += is_new_member(folding, NO_PLACE, thread->key.identity);
    return place;
}

/* Folds the threads that are in this summary alone, which is what `only` says. */
static void fold_summary(struct syscall_summary *summary, enum summary_mode mode,
                         const u64_table *ended, uint64_t only)
{
    struct folding folding = {.into.histograms = summary->histograms, .mode = mode};
    AUTO_FREE bool *active = syscall_summary_active_threads(summary);
    AUTO_FREE uint32_t *places = xcalloc(summary->threads.count + 1, sizeof *places);
    for (size_t i = 0; i < summary->threads.count; i++) {
        const struct summary_thread *thread = &summary->threads.items[i];
        const struct u64_entry *found = u64_table_find(ended, thread->key.identity);
        if (!found || found->value != only)
            places[i] = syscall_summary_merge_thread(&folding.into, thread);
        else if (active[i])
            places[i] = fold_thread(&folding, thread);
    }
    syscall_summary_merge_cells(&folding.into, summary, places);
    table_deinit(&folding.members);
    syscall_summary_deinit(summary);
    *summary = folding.into;
}

static void mark_presence(const struct syscall_summary *summary, u64_table *ended, uint64_t bit)
{
    vector_for_each (thread, &summary->threads) {
        struct u64_entry *found = u64_table_find(ended, thread->key.identity);
        if (found)
            found->value |= bit;
    }
}

void syscall_fold(struct syscall_summary *recent, struct syscall_summary *whole,
                  enum summary_mode mode, u64_table *ended)
{
    mark_presence(recent, ended, IN_RECENT);
    mark_presence(whole, ended, IN_WHOLE);
    fold_summary(recent, mode, ended, IN_RECENT);
    fold_summary(whole, mode, ended, IN_WHOLE);
    u64_table left = {0};
    vector_for_each (entry, ended) {
        if (entry->value == (IN_RECENT | IN_WHOLE))
            u64_table_get(&left, entry->key);
    }
    table_deinit(ended);
    *ended = left;
}
