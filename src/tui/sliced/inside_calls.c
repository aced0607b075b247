/* Offers the histogram of some spans, and shows the profile inside those from the chosen bar on. */
#include "text/amount.h"
#include "tui/sliced/sliced_view.h"

#define LONGEST_BAR 30

struct chosen_calls {
    const struct slices *slices;
    struct name_id name;
    uint32_t first_bar;
};

static struct amount amount_inside(void *context, const struct grid_cell *cell)
{
    const struct chosen_calls *calls = context;
    for (uint32_t at = cell->key.enclosure; at;) {
        const struct enclosure_key *span = &calls->slices->held.enclosures.items[at - 1].key;
        if (span->name.index == calls->name.index && span->bar >= calls->first_bar)
            return (struct amount){cell->count, cell->weight};
        at = span->inner;
    }
    return (struct amount){0};
}

/* Gives the largest count. */
static uint64_t count_bars(const struct chosen_calls *calls, uint64_t counts[BAR_COUNT])
{
    uint64_t most = 0;
    for (size_t i = 0; i < grid_size(&calls->slices->grid); i++) {
        const struct grid_cell *cell = grid_cell_at(&calls->slices->grid, i);
        if (cell->key.kind != CELL_SPANS || cell->key.name.index != calls->name.index)
            continue;
        uint64_t count = counts[bar_of_duration(cell->least)] += cell->count;
        most = MAX(most, count);
    }
    return most;
}

static char *describe_bar(uint32_t bar, uint64_t count, uint64_t most)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    print_duration(&text, (double)bar_start(bar), AMOUNT_ALIGNED, 10);
    output_printf(&text, " %9" PRIu64 " ", count);
    for (uint64_t i = 0; i * most < count * LONGEST_BAR; i++)
        output_string(&text, terminal_glyph(GLYPH_RUNNING));
    return output_take_string(&text);
}

void inside_calls_show(struct sliced_view *view, const char *name)
{
    struct chosen_calls calls = {&view->slices,
                                 catalog_add_name(view->slices.recording->catalog, name)};
    uint64_t counts[BAR_COUNT] = {0}, most = count_bars(&calls, counts);
    CLEANUP(string_list_deinit) string_list texts = {0};
    AUTO_VECTOR item_list items = {0};
    AUTO_VECTOR VECTOR(uint32_t) bars = {0};
    for (uint32_t bar = BAR_COUNT; bar--;) {
        if (!counts[bar])
            continue;
        vector_push(&texts, describe_bar(bar, counts[bar], most));
        vector_push(&items, (struct list_item){.text = *vector_last(&texts)});
        vector_push(&bars, bar);
    }
    if (!bars.count || !view->slices.has_enclosures) {
        browser_say(view->browser, bars.count
                                       ? "There are too many samples; choose a part with --time"
                                       : "This row has no finished spans");
        return;
    }
    int chosen =
        browser_choose(view->browser, "Look inside the calls that took at least", &items, 0);
    if (chosen < 0)
        return;
    calls.first_bar = bars.items[chosen];
    AUTO_OUTPUT struct output scope = OUTPUT_MEMORY;
    output_printf(&scope, "inside %s from ", name);
    print_duration(&scope, (double)bar_start(calls.first_bar), AMOUNT_ALIGNED, 0);
    sliced_view_show_profile(view, output_as_string(&scope), amount_inside, &calls);
}
