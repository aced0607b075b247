#include "analysis/hot_spots.h"

static bool accepts_row(const struct profile *profile, const struct query *query,
                        const struct profile_row *row)
{
    const struct catalog *catalog = profile->catalog;
    return (!query->accepts || query->accepts(query->context, row)) &&
           (!query->filter || filter_accepts_thread(query->filter, catalog,
                                                    catalog_thread(catalog, row->key.thread)));
}

static struct amount *sum_by_location(struct hot_spots *spots, const struct profile *profile,
                                      uint32_t event, const struct query *query)
{
    struct amount *sums = xcalloc(spots->frames->location_count, sizeof *sums);
    vector_for_each (row, &profile->rows) {
        if (row->key.event != event)
            continue;
        struct amount amount = {row->count, row->weight};
        amount_add(&spots->whole, amount);
        if (accepts_row(profile, query, row))
            amount_add(&sums[catalog_stack(spots->catalog, row->key.stack).own.index], amount);
    }
    for (struct location_id id = {0}; query->filter && id.index < spots->frames->location_count;
         id.index++) {
        if (sums[id.index].count &&
            !filter_accepts_location(query->filter, catalog_location(spots->catalog, id)))
            sums[id.index] = (struct amount){0};
    }
    return sums;
}

/* Without `sums` this only counts each function's spots. */
static void distribute(struct hot_spots *spots, const struct amount *sums)
{
    for (struct location_id id = {0}; id.index < spots->frames->location_count; id.index++) {
        size_t count;
        const struct frame_id *frames = frame_table_expand(spots->frames, id, &count);
        for (size_t i = 0; i < count; i++) {
            struct frame_id function = frame_table_get(spots->frames, frames[i])->function;
            struct hot_function *hot = &spots->functions.items[function.index];
            hot->function = function;
            if (!sums) {
                hot->spot_count++;
            } else if (!hot->spot_count ||
                       hot->spots[hot->spot_count - 1].location.index != id.index) {
                hot->spots[hot->spot_count++] = (struct hot_spot){id, sums[id.index]};
                amount_add(&hot->amount, sums[id.index]);
            }
        }
    }
}

static int compare_functions(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    return a->amount.weight != b->amount.weight ? COMPARE(b->amount.weight, a->amount.weight)
                                                : COMPARE(a->function.index, b->function.index);
}

void hot_spots_init(struct hot_spots *spots, const struct profile *profile, uint32_t event,
                    const struct frame_table *frames, const struct query *query)
{
    *spots = (struct hot_spots){profile->catalog, frames, profile->events.items[event]};
    AUTO_FREE struct amount *sums =
        sum_by_location(spots, profile, event, query ? query : &(struct query){0});
    vector_extend(&spots->functions, frames->frames.count);
    distribute(spots, NULL);
    struct hot_spot *next = spots->spots =
        xcalloc(frames->first_of_location[frames->location_count], sizeof *next);
    vector_for_each (function, &spots->functions) {
        function->spots = next;
        next += function->spot_count;
        function->spot_count = 0;
    }
    distribute(spots, sums);

    size_t kept = 0;
    vector_for_each (function, &spots->functions) {
        if (function->spot_count)
            spots->functions.items[kept++] = *function;
    }
    spots->functions.count = kept;
    vector_sort(&spots->functions, compare_functions);
    spots->place_of_function = xcalloc(frames->frames.count, sizeof *spots->place_of_function);
    for (uint32_t i = 0; i < kept; i++)
        spots->place_of_function[spots->functions.items[i].function.index] = i;
}

void hot_spots_deinit(struct hot_spots *spots)
{
    vector_deinit(&spots->functions);
    free(TAKE(spots->place_of_function));
    free(TAKE(spots->spots));
}

const struct hot_function *hot_spots_of(const struct hot_spots *spots, struct frame_id frame)
{
    struct frame_id function = frame_table_get(spots->frames, frame)->function;
    return &spots->functions.items[spots->place_of_function[function.index]];
}
