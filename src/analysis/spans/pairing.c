#include "analysis/spans/pairing.h"

/* A key keeps its entry while nothing is open under it, because it will most likely come again. */
#define MOST_IDLE_KEYS 65536

/* A slot is this, then the caller's mark, then the stage times. */
struct slot {
    uint32_t below; /* the next outer begin, or the next free slot; plus 1 */
    uint32_t unused;
    struct mark mark;
};

void pairing_init(struct pairing *pairing, const struct pairing_options *options)
{
    *pairing = (struct pairing){
        .options = *options,
        .slot_size = offsetof(struct slot, mark) + options->mark_size +
                     (options->with_stages ? MOST_STAGES * sizeof(uint64_t) : 0),
    };
}

void pairing_deinit(struct pairing *pairing)
{
    table_deinit(&pairing->keys);
    vector_deinit(&pairing->slots);
}

static ALWAYS_INLINE struct slot *slot_at(const struct pairing *pairing, uint32_t number)
{
    return (struct slot *)(pairing->slots.items + (number - 1) * pairing->slot_size);
}

static uint64_t *stage_times(const struct pairing *pairing, struct slot *slot)
{
    return pairing->options.with_stages
               ? (uint64_t *)((uint8_t *)&slot->mark + pairing->options.mark_size)
               : NULL;
}

/* The slot's contents stay until the next push. */
static ALWAYS_INLINE struct slot *pop(struct pairing *pairing, struct open_key *open)
{
    uint32_t number = open->top;
    struct slot *slot = slot_at(pairing, number);
    open->top = slot->below;
    open->depth--;
    slot->below = pairing->free_slot;
    pairing->free_slot = number;
    pairing->open--;
    return slot;
}

static ALWAYS_INLINE void push(struct pairing *pairing, struct open_key *open,
                               const struct mark *mark)
{
    if (UNLIKELY(!pairing->free_slot)) {
        vector_extend(&pairing->slots, pairing->slots.count + pairing->slot_size);
        pairing->free_slot = (uint32_t)(pairing->slots.count / pairing->slot_size);
    }
    uint32_t number = pairing->free_slot;
    struct slot *slot = slot_at(pairing, number);
    pairing->free_slot = slot->below;
    slot->below = open->top;
    open->top = number;
    open->depth++;
    pairing->open++;
    /* Marks are small, and a copy of fixed size needs no call. */
    const size_t size = pairing->options.mark_size, step = sizeof *mark;
    for (size_t at = 0; at + step < size; at += step)
        memcpy((uint8_t *)&slot->mark + at, (const uint8_t *)mark + at, step);
    memcpy((uint8_t *)&slot->mark + size - step, (const uint8_t *)mark + size - step, step);
    if (pairing->options.with_stages)
        memset(stage_times(pairing, slot), 0, MOST_STAGES * sizeof(uint64_t));
}

static void report(const struct pairing *pairing, const struct mark *mark,
                   enum unmatched_cause cause)
{
    pairing->options.unmatched(pairing->options.context, mark, cause);
}

static void give_up_key(struct pairing *pairing, struct open_key *open, enum unmatched_cause cause)
{
    while (open->top)
        report(pairing, &pop(pairing, open)->mark, cause);
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = *(const struct mark *const *)left,
                      *b = *(const struct mark *const *)right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->key, b->key);
}

static void give_up_all(struct pairing *pairing, enum unmatched_cause cause)
{
    AUTO_VECTOR VECTOR(const struct mark *) marks = {0};
    while (pairing->keys.count) {
        struct open_key open = *vector_last(&pairing->keys);
        while (open.top)
            vector_push(&marks, &pop(pairing, &open)->mark);
        table_remove(&pairing->keys, &open.key);
    }
    vector_sort(&marks, compare_marks);
    vector_for_each (mark, &marks)
        report(pairing, *mark, cause);
}

static void drop_idle_keys(struct pairing *pairing)
{
    for (size_t i = pairing->keys.count; i--;) {
        struct open_key open = pairing->keys.items[i];
        if (!open.top)
            table_remove(&pairing->keys, &open.key);
    }
}

static ALWAYS_INLINE void begin(struct pairing *pairing, struct open_key *open,
                                const struct mark *mark)
{
    if (UNLIKELY(open->top)) {
        bool same_task = slot_at(pairing, open->top)->mark.incarnation == mark->incarnation;
        if (same_task && mark->flags & MARK_REPEATS)
            return;
        if (!same_task || !(mark->flags & MARK_NESTS))
            give_up_key(pairing, open, UNMATCHED_NO_PARTNER);
        if (mark->most_depth && open->depth >= mark->most_depth) {
            report(pairing, mark, UNMATCHED_NO_PARTNER);
            return;
        }
    }
    push(pairing, open, mark);
    if (UNLIKELY(pairing->open > MOST_OPEN_SPANS))
        give_up_all(pairing, UNMATCHED_LIMIT);
}

static ALWAYS_INLINE void join(const struct pairing *pairing, const struct mark *first,
                               const struct mark *mark, const uint64_t *stages)
{
    bool belong = (first->tag == mark->tag || first->tag == ANY_TAG || mark->tag == ANY_TAG) &&
                  (first->incarnation == mark->incarnation || first->flags & MARK_SURVIVES_EXEC) &&
                  first->time <= mark->time;
    bool lossy = first->cpu != mark->cpu && pairing->options.recording &&
                 pairing->options.recording->has_losses &&
                 recording_is_losing(pairing->options.recording, mark->time);
    if (LIKELY(belong && !lossy)) {
        pairing->options.paired(pairing->options.context, first, mark, stages);
    } else {
        report(pairing, first, lossy ? UNMATCHED_LOSS : UNMATCHED_NO_PARTNER);
        report(pairing, mark, lossy ? UNMATCHED_LOSS : UNMATCHED_NO_PARTNER);
    }
}

static ALWAYS_INLINE void end(struct pairing *pairing, struct open_key *open,
                              const struct mark *mark)
{
    if (UNLIKELY(!open->top)) {
        report(pairing, mark, UNMATCHED_NO_PARTNER);
        return;
    }
    struct slot *slot = pop(pairing, open);
    join(pairing, &slot->mark, mark, stage_times(pairing, slot));
}

static ALWAYS_INLINE bool is_under(const struct mark *mark, struct pairing_key key, unsigned role)
{
    return mark->role == role && mark->key == key.key && mark->rule == key.rule;
}

/* Most spans end with the very next mark. While nothing is open under their key, they need neither
 * a slot nor a look-up. Gives the first mark that is not part of such a span. */
static const uint8_t *join_neighbours(const struct pairing *pairing, struct pairing_key key,
                                      const uint8_t *at, const uint8_t *limit)
{
    static const uint64_t none_seen[MOST_STAGES];
    const uint64_t *stages = pairing->options.with_stages ? none_seen : NULL;
    const size_t size = pairing->options.mark_size;
    for (; (size_t)(limit - at) >= 2 * size; at += 2 * size) {
        const struct mark *first = (const struct mark *)at;
        const struct mark *second = (const struct mark *)(at + size);
        if (!is_under(first, key, MARK_BEGIN) || !is_under(second, key, MARK_END))
            break;
        join(pairing, first, second, stages);
    }
    return at;
}

static void note_stage(struct pairing *pairing, const struct open_key *open,
                       const struct mark *mark)
{
    uint64_t *times = open->top ? stage_times(pairing, slot_at(pairing, open->top)) : NULL;
    if (times && !times[mark->stage])
        times[mark->stage] = mark->time;
}

void pairing_feed(struct pairing *pairing, const void *marks, size_t size)
{
    const uint8_t *limit = size ? (const uint8_t *)marks + size : marks;
    for (const uint8_t *at = marks; at < limit;) {
        const struct mark *mark = (const struct mark *)at;
        at += pairing->options.mark_size;
        if (UNLIKELY(mark->role == MARK_LOSS)) {
            give_up_all(pairing, UNMATCHED_LOSS);
            continue;
        }
        struct pairing_key key = {mark->key, mark->rule};
        struct open_key *open = table_get(&pairing->keys, &key);
        if (mark->role == MARK_BEGIN) {
            begin(pairing, open, mark);
        } else if (mark->role == MARK_END) {
            end(pairing, open, mark);
            if (!open->top)
                at = join_neighbours(pairing, key, at, limit);
        } else if (mark->role == MARK_STAGE) {
            note_stage(pairing, open, mark);
        } else {
            give_up_key(pairing, open, UNMATCHED_CANCELLED);
        }
    }
    if (pairing->keys.count > MOST_IDLE_KEYS + 2 * pairing->open)
        drop_idle_keys(pairing);
}

struct mark *pairing_find(const struct pairing *pairing, uint16_t rule, uint64_t key)
{
    struct pairing_key wanted = {key, rule};
    const struct open_key *open = table_find(&pairing->keys, &wanted);
    return open && open->top ? &slot_at(pairing, open->top)->mark : NULL;
}

void pairing_give_up_if(struct pairing *pairing,
                        bool (*is_hopeless)(void *context, const struct mark *mark), void *context)
{
    vector_for_each (open, &pairing->keys) {
        if (open->top && is_hopeless(context, &slot_at(pairing, open->top)->mark))
            give_up_key(pairing, open, UNMATCHED_STILL_OPEN);
    }
    drop_idle_keys(pairing);
}

void pairing_for_each_open(struct pairing *pairing, void (*visit)(void *context, struct mark *mark),
                           void *context)
{
    vector_for_each (open, &pairing->keys) {
        for (uint32_t number = open->top; number; number = slot_at(pairing, number)->below)
            visit(context, &slot_at(pairing, number)->mark);
    }
}

void pairing_finish(struct pairing *pairing)
{
    give_up_all(pairing, UNMATCHED_STILL_OPEN);
}
