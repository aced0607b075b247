#include "analysis/spans/tolls.h"

/* Not 0, so that the span's stack still shows in trees and flame graphs. */
#define LEAST_DURATION 1
/* An interrupt, or setting a thread up for its first event, adds up to so many times the cost. */
#define INTERRUPT_COSTS 4
/* What a thread that was preempted may take to get back to its pace. */
#define RESUMPTION_NS 200000
/* So that a function whose calls become longer is soon believed. */
#define MOST_BREVITY 16

void tolls_deinit(struct tolls *tolls)
{
    table_deinit(&tolls->contexts);
    table_deinit(&tolls->brevity);
}

static void forget(struct tolls *tolls, const struct timed_mark *exit)
{
    table_remove(&tolls->contexts, &exit->context);
    for (size_t i = tolls->contexts.count;
         tolls->has_goroutines && exit->tid == exit->pid && i--;) {
        struct context_toll other = tolls->contexts.items[i];
        if (other.pid == exit->pid && other.key > UINT32_MAX)
            table_remove(&tolls->contexts, &other.key);
    }
}

static void note_switch(struct context_toll *thread, const struct timed_mark *mark)
{
    uint64_t now = mark->span.mark.time;
    if (thread->preempted_at && now > thread->preempted_at)
        thread->toll.preempted += now - thread->preempted_at;
    thread->preempted_at = mark->kind == TIMED_PREEMPTION ? now : 0;
    thread->toll.sleeps += mark->kind == TIMED_SLEEP;
}

void tolls_add(struct tolls *tolls, struct timed_mark *mark)
{
    uint64_t tid = (uint32_t)mark->tid;
    if (mark->kind == TIMED_EXIT) {
        forget(tolls, mark);
        return;
    }
    if (mark->kind != TIMED_SPAN && mark->kind != TIMED_HIT) {
        struct context_toll *thread = table_find(&tolls->contexts, &tid);
        if (thread)
            note_switch(thread, mark);
        return;
    }
    struct context_toll *context = table_get(&tolls->contexts, &tid);
    mark->before = context->toll;
    if (mark->context != tid) {
        tolls->has_goroutines = true;
        context = table_get(&tolls->contexts, &mark->context);
        context->pid = mark->pid;
        mark->before.cost = context->toll.cost;
    }
    context->toll.cost += mark->is_last ? mark->cost : 0;
}

bool tolls_thread_lives(const struct tolls *tolls, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    return table_find(&tolls->contexts, &key);
}

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount - MIN(amount, part);
}

/* How much may be left of a span that took no time of its own. The cost varies with the caches and
 * the stack. And where spans are usually brief, nearly all of their time is spent in the events, so
 * that is where interrupts and preemptions strike. */
static uint64_t doubt_of(const struct timed_mark *begin, const struct timed_mark *end,
                         uint64_t cost, bool is_usually_brief)
{
    uint64_t doubt = (cost + begin->cost) / 2;
    uint64_t preempted = less(end->before.preempted, begin->before.preempted);
    bool is_first = !begin->before.cost;
    if (is_usually_brief || is_first)
        doubt += INTERRUPT_COSTS * (uint64_t)begin->cost;
    return doubt + (is_usually_brief && preempted ? preempted + RESUMPTION_NS : 0);
}

struct net_time tolls_net_time(struct tolls *tolls, const struct timed_mark *begin,
                               const struct timed_mark *end)
{
    uint64_t elapsed = end->span.mark.time - begin->span.mark.time;
    if (begin->context != end->context)
        return (struct net_time){.duration = elapsed};
    uint64_t cost = less(end->before.cost, begin->before.cost), left = less(elapsed, cost);
    if (begin->tid != end->tid || begin->before.sleeps != end->before.sleeps)
        return (struct net_time){.duration = left};
    uint64_t *brevity = &u64_table_get(&tolls->brevity, begin->span.name.index)->value;
    bool is_within_cost = left < doubt_of(begin, end, cost, *brevity > MOST_BREVITY / 2);
    *brevity = left < doubt_of(begin, end, cost, false) ? MIN(*brevity + 1, MOST_BREVITY)
                                                        : less(*brevity, 1);
    return (struct net_time){.duration = is_within_cost ? LEAST_DURATION : left,
                             .is_within_cost = is_within_cost};
}
