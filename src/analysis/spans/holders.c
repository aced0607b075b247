#include "analysis/spans/holders.h"

#include <errno.h>

#include "pipeline/stacks/catalog_copy.h"

/* Past this many, what is known of futexes that nobody waits for is dropped. */
#define MOST_REMEMBERED 262144

static void lock_deinit(struct waited_lock *lock)
{
    vector_for_each (waiter, &lock->waiters)
        vector_deinit(&waiter->blames);
    vector_deinit(&lock->waiters);
    vector_deinit(&lock->owed);
}

void holders_deinit(struct holders *holders)
{
    vector_for_each (lock, &holders->locks)
        lock_deinit(lock);
    table_deinit(&holders->locks);
    table_deinit(&holders->rows);
    table_deinit(&holders->is_contended);
    table_deinit(&holders->lock_of_word);
    table_deinit(&holders->takers);
}

/* The futexes of one name are one lock. */
static uint64_t lock_key(const struct span_mark *begin, const struct catalog *catalog)
{
    uint32_t process = begin->is_shared ? 0 : (uint32_t)catalog_thread(catalog, begin->thread)->pid;
    return (uint64_t)process << 32 | begin->name.index;
}

static void drop_if_unused(struct holders *holders, struct waited_lock *lock)
{
    if (lock->waiters.count || lock->owed.count)
        return;
    lock_deinit(lock);
    table_remove(&holders->locks, &(uint64_t){lock->key});
}

static void forget_old_futexes(struct holders *holders)
{
    table_clear(&holders->lock_of_word);
    table_clear(&holders->takers);
    for (size_t i = holders->locks.count; i--;) {
        struct waited_lock *lock = &holders->locks.items[i];
        vector_for_each (waiter, &lock->waiters)
            u64_table_get(&holders->lock_of_word, waiter->word)->value = lock->key;
        lock->owed.count = 0;
        drop_if_unused(holders, lock);
    }
}

static void begin_wait(struct holders *holders, const struct span_mark *begin,
                       const struct catalog *catalog)
{
    u64_table_get(&holders->is_contended, begin->name.index)->value |=
        begin->futex_role == FUTEX_CONTENDS;
    if (begin->futex_role == FUTEX_IDLES) {
        table_remove(&holders->lock_of_word, &begin->word);
        return;
    }
    if (holders->lock_of_word.count + holders->takers.count >
        MOST_REMEMBERED + 2 * holders->locks.count)
        forget_old_futexes(holders);
    uint64_t key = lock_key(begin, catalog);
    u64_table_get(&holders->lock_of_word, begin->word)->value = key;
    if (begin->futex_role == FUTEX_UNCLEAR)
        u64_table_get(&holders->takers, hash_mix(key, begin->mark.key))->value = begin->name.index;
    if (holders->only_finds_idle)
        return;
    struct waited_lock *lock = table_get(&holders->locks, &key);
    vector_push(&lock->waiters, (struct lock_waiter){.key = begin->mark.key,
                                                     .word = begin->word,
                                                     .since = begin->mark.time});
}

static void charge(struct holders *holders, struct profile_key row, struct blame blame,
                   const interval_list *ranges)
{
    row.stack = blame.stack;
    if (!blame.time)
        return;
    struct profile_row *holder = table_get(&holders->rows, &row);
    holder->count++;
    holder->weight += blame.time;
    const interval_list whole = {.items = &blame.when, .count = 1};
    vector_for_each (range, ranges->count ? ranges : &whole) {
        struct interval part = blame.when;
        interval_narrow(&part, *range);
        if (holders->each && part.from < part.until)
            holders->each(holders->context, &row, part);
    }
}

static struct blame waited_until(const struct lock_waiter *waiter, uint64_t time,
                                 const interval_list *ranges)
{
    struct interval when = {MIN(waiter->since, time), time};
    return (struct blame){.time = time_in_ranges(ranges, when), .when = when};
}

static void blame_release(const struct holders *holders, struct lock_waiter *waiter,
                          const struct span_mark *release, const interval_list *ranges)
{
    struct blame blame = waited_until(waiter, release->mark.time, ranges);
    blame.stack = release->stack;
    waiter->since = release->mark.time;
    size_t first = holders->each && waiter->blames.count ? waiter->blames.count - 1 : 0;
    for (size_t i = first; i < waiter->blames.count; i++) {
        struct blame *earlier = &waiter->blames.items[i];
        if (earlier->stack.index == blame.stack.index) {
            blame.time += earlier->time;
            blame.when.from = earlier->when.from;
            *earlier = waiter->blames.items[--waiter->blames.count];
            break;
        }
    }
    vector_push(&waiter->blames, blame);
}

static void take_release(struct holders *holders, const struct span_mark *release,
                         const interval_list *ranges)
{
    const struct u64_entry *known = u64_table_find(&holders->lock_of_word, release->word);
    if (!known)
        return;
    /* A thread that both waits for a futex and releases it uses it as a lock. */
    const struct u64_entry *taker =
        u64_table_find(&holders->takers, hash_mix(known->value, release->mark.key));
    if (taker)
        u64_table_get(&holders->is_contended, taker->value)->value = true;
    struct waited_lock *lock = table_find(&holders->locks, &known->value);
    if (!lock)
        return;
    vector_for_each (waiter, &lock->waiters)
        blame_release(holders, waiter, release, ranges);
    vector_for_each (owed, &lock->owed) {
        owed->blame.stack = release->stack;
        charge(holders, owed->row, owed->blame, ranges);
    }
    lock->owed.count = 0;
    drop_if_unused(holders, lock);
}

void holders_feed(struct holders *holders, const struct span_mark *begin,
                  const struct catalog *catalog, const interval_list *ranges)
{
    if (begin->futex_role == FUTEX_RELEASES)
        take_release(holders, begin, ranges);
    else if (begin->futex_role)
        begin_wait(holders, begin, catalog);
}

static void owe(const struct holders *holders, struct waited_lock *lock,
                const struct profile_key *row, struct blame blame)
{
    for (size_t i = 0; !holders->each && i < lock->owed.count; i++) {
        struct owed_time *owed = &lock->owed.items[i];
        if (!memcmp(&owed->row, row, sizeof *row)) {
            owed->blame.time += blame.time;
            return;
        }
    }
    vector_push(&lock->owed, (struct owed_time){*row, blame});
}

static void settle(struct holders *holders, struct waited_lock *lock, struct lock_waiter *waiter,
                   const struct span_mark *end, const struct profile_key *row,
                   const interval_list *ranges)
{
    struct blame rest = waited_until(waiter, end->mark.time, ranges);
    /* Waking up takes a moment, which counts for the release that began it. */
    if (!end->result && waiter->blames.count) {
        vector_last(&waiter->blames)->time += rest.time;
        vector_last(&waiter->blames)->when.until = rest.when.until;
    } else if (end->result && end->result != -EAGAIN) {
        owe(holders, lock, row, rest);
    }
    vector_for_each (blame, &waiter->blames)
        charge(holders, *row, *blame, ranges);
}

void holders_end_wait(struct holders *holders, const struct span_mark *begin,
                      const struct span_mark *end, const struct profile_key *row,
                      const struct catalog *catalog, const interval_list *ranges)
{
    struct waited_lock *lock = table_find(&holders->locks, &(uint64_t){lock_key(begin, catalog)});
    if (!lock)
        return;
    vector_for_each (waiter, &lock->waiters) {
        if (waiter->key != begin->mark.key)
            continue;
        if (row)
            settle(holders, lock, waiter, end, row, ranges);
        vector_deinit(&waiter->blames);
        *waiter = lock->waiters.items[--lock->waiters.count];
        break;
    }
    drop_if_unused(holders, lock);
}

bool holders_know(const struct holders *holders, struct name_id name)
{
    return u64_table_find(&holders->is_contended, name.index);
}

bool holders_is_idle(const struct holders *holders, struct name_id name)
{
    const struct u64_entry *known = u64_table_find(&holders->is_contended, name.index);
    return known && !known->value;
}

void holders_rescue(struct holders *holders, struct catalog_copier *copier)
{
    vector_for_each (lock, &holders->locks) {
        vector_for_each (waiter, &lock->waiters) {
            vector_for_each (blame, &waiter->blames)
                blame->stack = catalog_copy_stack(copier, blame->stack);
        }
        vector_for_each (owed, &lock->owed)
            owed->row.thread = catalog_copy_thread(copier, owed->row.thread);
    }
}
