#include "analysis/diff/turns.h"

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->is_old != b->is_old ? COMPARE(b->is_old, a->is_old) : COMPARE(a->run, b->run);
}

static void add_side(turn_list *turns, const struct runs *runs, bool is_old)
{
    for (size_t run = 0; run < runs->count; run++)
        vector_push(turns,
                    (struct turn){.start = runs->starts.items[run], .run = run, .is_old = is_old});
}

enum run_order turns_list(const struct runs *old, const struct runs *new, turn_list *turns)
{
    add_side(turns, old, true);
    add_side(turns, new, false);
    vector_sort(turns, compare_turns);
    if (MIN(old->count, new->count) < 2 || !turns->items[0].start)
        return RUNS_IN_NO_ORDER;
    size_t changes = 0;
    for (size_t i = 1; i < turns->count; i++)
        changes += turns->items[i].is_old != turns->items[i - 1].is_old &&
                   turns->items[i].start != turns->items[i - 1].start;
    return changes == 1                  ? RUNS_APART
           : changes == turns->count - 1 ? RUNS_IN_TURNS
                                         : RUNS_IN_NO_ORDER;
}
