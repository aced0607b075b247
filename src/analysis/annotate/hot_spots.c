#include "analysis/annotate/hot_spots.h"

#include "pipeline/stacks/language.h"
#include "pipeline/workers/stack_filter.h"

static struct hot_function *function_of(const struct hot_spots *spots, struct frame_id frame)
{
    return &spots->functions[frame_table_get(spots->frames, frame)->function.index];
}

/* Without `fill` this only counts each function's spots. */
static void distribute(struct hot_spots *spots, bool fill)
{
    for (struct location_id id = {0}; id.index < spots->frames->location_count; id.index++) {
        size_t count;
        const struct frame_id *frames = frame_table_expand(spots->frames, id, &count);
        for (size_t i = 0; i < count; i++) {
            struct hot_function *hot = function_of(spots, frames[i]);
            if (!fill)
                hot->spot_count++;
            else if (!hot->spot_count || hot->spots[hot->spot_count - 1].location.index != id.index)
                hot->spots[hot->spot_count++].location = id;
        }
    }
}

void hot_spots_init(struct hot_spots *spots, const struct catalog *catalog,
                    const struct frame_table *frames)
{
    *spots = (struct hot_spots){catalog, frames};
    spots->functions = xcalloc(frames->frames.count, sizeof *spots->functions);
    distribute(spots, false);
    struct hot_spot *next = spots->spots =
        xcalloc(frames->first_of_location[frames->location_count], sizeof *next);
    for (struct frame_id id = {0}; id.index < frames->frames.count; id.index++) {
        size_t room = spots->functions[id.index].spot_count;
        spots->functions[id.index] = (struct hot_function){id, .spots = next};
        next += room;
    }
    distribute(spots, true);
}

static int compare_location(const void *location, const void *spot)
{
    return COMPARE(((const struct location_id *)location)->index,
                   ((const struct hot_spot *)spot)->location.index);
}

static void add_amount(struct hot_spots *spots, struct location_id location, struct amount amount)
{
    size_t count;
    const struct frame_id *frames = frame_table_expand(spots->frames, location, &count);
    for (size_t i = 0; i < count; i++) {
        struct hot_function *hot = function_of(spots, frames[i]);
        size_t first = 0;
        while (function_of(spots, frames[first]) != hot)
            first++;
        if (first < i) /* it was inlined into itself */
            continue;
        struct hot_spot *spot =
            bsearch(&location, hot->spots, hot->spot_count, sizeof *spot, compare_location);
        if (!spot->amount.count)
            vector_push(&spots->sampled_spots, spot);
        if (!hot->amount.count)
            vector_push(&spots->sampled, hot);
        amount_add(&spot->amount, amount);
        amount_add(&hot->amount, amount);
    }
}

/* A line of an interpreted function does most of its work in the native code that it calls. */
static void add_stack(struct hot_spots *spots, struct stack stack, struct amount amount)
{
    size_t caller = first_language_frame(spots->catalog, stack.frames, stack.depth);
    add_amount(spots, stack.own, amount);
    if (caller < stack.depth && !location_is_language(catalog_location(spots->catalog, stack.own)))
        add_amount(spots, stack.frames[caller], amount);
}

static void add_row(struct hot_spots *spots, const struct profile_row *row,
                    const struct query *query, struct stack_filter *stacks)
{
    const struct catalog *catalog = spots->catalog;
    const struct filter *filter = query->filter;
    struct amount amount = {row->count, row->weight};
    amount_add(&spots->whole, amount);
    if (!amount.count || (query->accepts && !query->accepts(query->context, row)))
        return;
    if (!filter ||
        (filter_accepts_thread(filter, catalog, catalog_thread(catalog, row->key.thread)) &&
         stack_filter_accepts(stacks, row->key.stack)))
        add_stack(spots, catalog_stack(catalog, row->key.stack), amount);
}

static int compare_functions(const void *left, const void *right)
{
    const struct hot_function *a = *(struct hot_function *const *)left;
    const struct hot_function *b = *(struct hot_function *const *)right;
    return a->amount.weight != b->amount.weight ? COMPARE(b->amount.weight, a->amount.weight)
                                                : COMPARE(a->function.index, b->function.index);
}

void hot_spots_count(struct hot_spots *spots, const struct profile *profile, uint32_t event,
                     const struct query *query)
{
    vector_for_each (hot, &spots->sampled)
        (*hot)->amount = (struct amount){0};
    vector_for_each (spot, &spots->sampled_spots)
        (*spot)->amount = (struct amount){0};
    spots->sampled.count = spots->sampled_spots.count = 0;
    spots->whole = (struct amount){0};
    spots->event = profile->events.items[event];
    CLEANUP(stack_filter_destroyp)
    struct stack_filter *stacks = stack_filter_create(query->filter, spots->catalog);
    for (size_t i = 0; i < query_row_count(query, profile); i++) {
        const struct profile_row *row = query_row(query, profile, i);
        if (row->key.event == event)
            add_row(spots, row, query, stacks);
    }
    vector_sort(&spots->sampled, compare_functions);
}

void hot_spots_deinit(struct hot_spots *spots)
{
    vector_deinit(&spots->sampled);
    vector_deinit(&spots->sampled_spots);
    free(TAKE(spots->functions));
    free(TAKE(spots->spots));
}

const struct hot_function *hot_spots_of(const struct hot_spots *spots, struct frame_id frame)
{
    return function_of(spots, frame);
}
