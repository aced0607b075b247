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
    struct waited_lock *lock = table_get(&holders->locks, &key);
    vector_push(&lock->waiters, (struct lock_waiter){.key = begin->mark.key,
                                                     .word = begin->word,
                                                     .since = begin->mark.time});
}

static void charge(struct holders *holders, struct profile_key row, struct blame blame)
{
    row.stack = blame.stack;
    if (!blame.time)
        return;
    struct profile_row *holder = table_get(&holders->rows, &row);
    holder->count++;
    holder->weight += blame.time;
}

static uint64_t waited_until(const struct lock_waiter *waiter, uint64_t time,
                             const interval_list *ranges)
{
    return time_in_ranges(ranges, (struct interval){MIN(waiter->since, time), time});
}

static void blame_release(struct lock_waiter *waiter, const struct span_mark *release,
                          const interval_list *ranges)
{
    struct blame blame = {release->stack, waited_until(waiter, release->mark.time, ranges)};
    waiter->since = release->mark.time;
    vector_for_each (earlier, &waiter->blames) {
        if (earlier->stack.index == blame.stack.index) {
            blame.time += earlier->time;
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
        blame_release(waiter, release, ranges);
    vector_for_each (owed, &lock->owed)
        charge(holders, owed->key, (struct blame){release->stack, owed->weight});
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

static void owe(struct waited_lock *lock, const struct profile_key *row, uint64_t time)
{
    vector_for_each (owed, &lock->owed) {
        if (!memcmp(&owed->key, row, sizeof *row)) {
            owed->weight += time;
            return;
        }
    }
    vector_push(&lock->owed, (struct profile_row){.key = *row, .weight = time});
}

static void settle(struct holders *holders, struct waited_lock *lock, struct lock_waiter *waiter,
                   const struct span_mark *end, const struct profile_key *row,
                   const interval_list *ranges)
{
    uint64_t rest = waited_until(waiter, end->mark.time, ranges);
    /* Waking up takes a moment, which counts for the release that began it. */
    if (!end->result && waiter->blames.count)
        vector_last(&waiter->blames)->time += rest;
    else if (end->result && end->result != -EAGAIN)
        owe(lock, row, rest);
    vector_for_each (blame, &waiter->blames)
        charge(holders, *row, *blame);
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
            owed->key.thread = catalog_copy_thread(copier, owed->key.thread);
    }
}
