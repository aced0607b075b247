/* Completes the stacks that a return probe has cut short. */
#include "analysis/spans/spans_parts.h"
#include "pipeline/stacks/frames.h"

/* The begin that is open in the same thread under any return probe, and began last. */
static const struct span_mark *enclosing_call(const struct spans *spans,
                                              const struct span_mark *mark)
{
    const struct mark *latest = NULL;
    for (uint16_t rule = 0; rule < spans->plan.rules; rule++) {
        const struct mark *open = pairing_find(&spans->pairing, rule, mark->mark.key);
        if (open && open->most_depth && open->incarnation == mark->mark.incarnation &&
            (!latest || open->time > latest->time))
            latest = open;
    }
    return (const struct span_mark *)latest;
}

/* A return probe replaces its function's return address, so unwinding from inside that function
 * stops there. The rest is known: it is the stack with which the function was entered. */
static struct stack_id splice_stacks(struct catalog *catalog, struct stack_id inner_id,
                                     struct stack_id outer_id)
{
    struct stack inner = catalog_stack(catalog, inner_id), outer = catalog_stack(catalog, outer_id);
    if (inner.depth < 2 || !outer.has_chain || inner.depth + outer.depth > UINT16_MAX ||
        catalog_location(catalog, inner.frames[inner.depth - 1])->marker != MARKER_TRUNCATED)
        return inner_id;
    const struct location *last = catalog_location(catalog, inner.frames[inner.depth - 2]);
    const struct location *entry = catalog_location(catalog, outer.frames[0]);
    struct frame function = location_function(last);
    if (last->image != entry->image || !function.function ||
        function.start != location_function(entry).start)
        return inner_id;
    AUTO_VECTOR VECTOR(struct location_id) whole = {0};
    vector_push(&whole, inner.own);
    for (size_t i = 0; i + 1 < inner.depth; i++)
        vector_push(&whole, inner.frames[i]);
    for (size_t i = 1; i < outer.depth; i++)
        vector_push(&whole, outer.frames[i]);
    return catalog_add_stack(catalog, whole.items, whole.count);
}

void spans_complete_stack(struct spans *spans, struct span_mark *mark)
{
    const struct span_mark *outer = enclosing_call(spans, mark);
    if (!outer)
        return;
    struct u64_entry *known =
        u64_table_get(&spans->spliced, (uint64_t)mark->stack.index << 32 | outer->stack.index);
    if (!known->value)
        known->value =
            1 + (uint64_t)splice_stacks(spans->profile->catalog, mark->stack, outer->stack).index;
    mark->stack.index = (uint32_t)(known->value - 1);
}
