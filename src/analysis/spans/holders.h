/* Who held the locks that threads waited for. Each release of a lock takes the time that its
 * waiters have waited since the release before. One thread at a time. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/spans/span_rule.h"

struct blame {
    struct stack_id stack; /* of a release */
    uint64_t time;
    struct interval when; /* only if the holders have `each`, which keeps them from being merged */
};

/* The end of a wait that gave up. It belongs to the next release. */
struct owed_time {
    struct profile_key row; /* of the waiter */
    struct blame blame;
};

struct lock_waiter {
    uint64_t key, word;          /* of its begin */
    uint64_t since;              /* its begin, or the latest release */
    VECTOR(struct blame) blames; /* the latest release is last */
};

struct waited_lock {
    uint64_t key;
    VECTOR(struct lock_waiter) waiters;
    VECTOR(struct owed_time) owed;
};

/* A zeroed one is ready. */
struct holders {
    /* Each has the key of a waiter's row, but the stack of a release. */
    profile_rows rows;
    u64_table is_contended; /* by the name of each futex that was waited for */
    bool only_finds_idle;   /* no wait is followed to its end, so there are no rows */

    /* Gets each part of a wait that is added to `rows`, with its key there. May be NULL. */
    void (*each)(void *context, const struct profile_key *row, struct interval time);
    void *context;

    TABLE(struct waited_lock) locks; /* those with waiters, or with time owed */
    u64_table lock_of_word;
    u64_table takers; /* pairs of a lock and a thread, where its kind is unclear; gives its name */
};

void holders_deinit(struct holders *holders);

/* For the begin of any futex call. `ranges` are the times that count. */
void holders_feed(struct holders *holders, const struct span_mark *begin,
                  const struct catalog *catalog, const interval_list *ranges);
/* For the end of a wait that was fed. `row` is NULL for one that is left out, and then `end` is
 * not used. */
void holders_end_wait(struct holders *holders, const struct span_mark *begin,
                      const struct span_mark *end, const struct profile_key *row,
                      const struct catalog *catalog, const interval_list *ranges);
/* Whether this is the name of a futex that was waited for. */
bool holders_know(const struct holders *holders, struct name_id name);
/* Whether spans of this name wait for something to do, rather than for a lock. */
bool holders_is_idle(const struct holders *holders, struct name_id name);

struct catalog_copier;
/* For catalog_forget. It leaves `rows` to the caller. */
void holders_rescue(struct holders *holders, struct catalog_copier *copier);
