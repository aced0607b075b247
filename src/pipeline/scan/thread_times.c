#include "pipeline/scan/thread_times.h"

#include "base/search.h"

void thread_times_add(struct thread_times *times, int32_t tid, struct interval time)
{
    if (time.from < time.until)
        vector_push(&table_get(&times->threads, &(uint64_t){(uint32_t)tid})->times, time);
}

static int compare_starts(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    return COMPARE(a->from, b->from);
}

void interval_list_join(interval_list *list)
{
    vector_sort(list, compare_starts);
    size_t kept = 0;
    vector_for_each (next, list) {
        if (kept && next->from <= list->items[kept - 1].until)
            list->items[kept - 1].until = MAX(list->items[kept - 1].until, next->until);
        else
            list->items[kept++] = *next;
    }
    list->count = kept;
}

void thread_times_settle(struct thread_times *times)
{
    vector_for_each (thread, &times->threads)
        interval_list_join(&thread->times);
}

interval_list thread_times_within(const struct thread_times *times, int32_t tid,
                                  struct interval time)
{
    const struct times_of_thread *thread = table_find(&times->threads, &(uint64_t){(uint32_t)tid});
    if (!thread)
        return (interval_list){0};
    const interval_list *all = &thread->times;
    size_t first = COUNT_LEADING(i, all->count, all->items[i].until <= time.from), end = first;
    while (end < all->count && all->items[end].from < time.until)
        end++;
    return (interval_list){.items = all->items + first, .count = end - first};
}

void thread_times_deinit(struct thread_times *times)
{
    vector_for_each (thread, &times->threads)
        vector_deinit(&thread->times);
    table_deinit(&times->threads);
}
