/* The columns and rows of a profile's table. */
#include "tui/figures.h"
#include "tui/screens/live_profile.h"
#include "tui/screens/profile_parts.h"

enum {
    TOTAL_SHARE = FIGURE_END,
    SELF_SHARE,
    TOTAL_COUNT,
    SELF_COUNT,
    PERIOD,
    FIRST_KEY,
};

static bool is_by_frame(const struct sort_keys *keys)
{
    bool by_frame = false;
    for (size_t i = 0; i < keys->count; i++)
        by_frame |= keys->keys[i].per_frame;
    return by_frame;
}

/* Without a key that differs from frame to frame, Children would only repeat Self. */
static bool shows_children(const struct profile_table *table)
{
    return table->query.children && table->event.has_stacks && is_by_frame(&table->query.keys);
}

static void add_number_columns(struct profile_screen *self, const struct profile_table *table)
{
    struct outline *outline = &self->screen.outline;
    bool spans = table->event.is_spans;
    if (shows_children(table)) {
        outline_add_column(outline, (struct column){TOTAL_SHARE, "Children"});
        outline_add_column(outline, (struct column){SELF_SHARE, "Self", .widest = 6});
        outline_add_column(outline, (struct column){TOTAL_COUNT, "Total", .expendable = 1});
    } else {
        outline_add_column(outline, (struct column){TOTAL_SHARE, spans ? "Share" : "Overhead"});
    }
    if (spans)
        outline_add_figures(outline, "Count", true);
    else
        outline_add_column(outline, (struct column){SELF_COUNT, "Samples",
                                                    .expendable = shows_children(table) * 4});
    if (self->model->view.style->show_period || self->model->graph.value == VALUE_PERIOD)
        outline_add_column(outline, (struct column){PERIOD, "Period"});
}

static void load(struct outline *outline)
{
    struct profile_screen *self = (struct profile_screen *)outline;
    struct profile_model *model = self->model;
    const struct profile_table *table = profile_model_table(model);
    self->calls = (struct call_rows){table, model->graph};
    add_number_columns(self, table ?: &(struct profile_table){0});
    add_key_columns(outline, &model->query.keys, &model->focus, FIRST_KEY);
    if (!table)
        return;
    bool children = shows_children(table);
    self->calls.style.tree.self_starts_at_entry = children;
    self->calls.shows_ended = !children || model->graph.tree.order == TREE_CALLEE;
    self->whole = model->relative ? 0 : table->whole.weight;
    for (size_t i = 0; model->relative && i < table->entries.count; i++) {
        const struct entry *entry = &table->entries.items[i];
        self->whole += profile_model_lists(model, table, entry) ? entry->self.weight : 0;
    }
}

void profile_screen_unload(struct outline *outline)
{
    call_rows_clear(&((struct profile_screen *)outline)->calls);
}

static void add_entries(const struct profile_screen *self, row_list *rows)
{
    const struct profile_model *model = self->model;
    const struct profile_table *table = self->calls.table;
    bool expandable = profile_model_has_chains(model) && model->graph.layout != LAYOUT_NONE;
    size_t most = model->view.style->most_entries;
    vector_for_each (entry, &table->entries) {
        if (percent_of(entry->total.weight, self->whole) < model->least_percent ||
            (most && rows->count == most))
            break;
        if (!profile_model_lists(model, table, entry))
            continue;
        vector_push(rows, (struct row){labels_identity(table, entry->labels), ROW_ENTRY, entry,
                                       .expandable = expandable});
    }
}

void profile_screen_add_children(struct outline *outline, struct row *parent, row_list *rows)
{
    struct profile_screen *self = (struct profile_screen *)outline;
    if (self->calls.table && !parent->parent && self->screen.kind == &profile_kind)
        add_entries(self, rows);
    else if (self->calls.table)
        call_rows_add(&self->calls, parent, rows);
}

static void entry_cell(const struct profile_screen *self, const struct entry *entry, int column,
                       struct cell *cell)
{
    const struct profile_table *table = self->calls.table;
    if (column >= FIRST_KEY) {
        size_t key = (size_t)(column - FIRST_KEY);
        label_print(&table->query.keys.keys[key], entry->labels[key], table->frames, &cell->text);
        if (!cell->text.size && key == leading_key(&table->query.keys))
            output_string(&cell->text, "[empty]");
    } else if (column < FIGURE_END) {
        cell_figure(cell, entry->durations ?: &(struct statistics){0}, column);
    } else if (column == TOTAL_SHARE || column == SELF_SHARE) {
        cell_share(cell, (column == SELF_SHARE ? entry->self : entry->total).weight, self->whole);
    } else {
        cell_count(cell, column == PERIOD        ? entry->self.weight
                         : column == TOTAL_COUNT ? entry->total.count
                                                 : entry->self.count);
    }
}

static void call_figure(const struct profile_screen *self, const struct row *row, int column,
                        struct cell *cell)
{
    const struct call_row *item = row->item;
    bool fractal = self->calls.style.layout == LAYOUT_FRACTAL;
    /* Where there are two sets of columns, the second is for what ends at this frame. */
    bool second =
        shows_children(self->calls.table) && column != TOTAL_SHARE && column != TOTAL_COUNT;
    if (second && (row->kind != ROW_BRANCH || self->calls.shows_ended))
        return;
    struct amount amount = second ? item->branch->ended : item->amount;
    if (column == TOTAL_SHARE || column == SELF_SHARE)
        cell_share(cell, amount.weight, fractal ? item->parent_weight : self->whole);
    else if (column == TOTAL_COUNT || column == SELF_COUNT || column == FIGURE_COUNT)
        cell_count(cell, amount.count);
    else if (column == PERIOD)
        cell_count(cell, amount.weight);
    else if (column == FIGURE_TOTAL)
        cell_milliseconds(cell, (double)amount.weight);
    else if (column == FIGURE_AVERAGE && amount.count)
        cell_milliseconds(cell, (double)amount.weight / (double)amount.count);
}

static void cell(struct outline *outline, const struct row *row, int column, struct cell *cell)
{
    const struct profile_screen *self = (struct profile_screen *)outline;
    const struct sort_keys *keys = &self->calls.table->query.keys;
    if (row->kind == ROW_ENTRY) {
        entry_cell(self, row->item, column, cell);
    } else if (column == FIRST_KEY + (int)leading_key(keys)) {
        call_row_name(&self->calls, row, cell);
    } else if (column >= FIRST_KEY) {
        const struct named_frame *frame = call_row_frame(&self->calls, row);
        if (frame && !strcmp(keys->keys[column - FIRST_KEY].json_name, "dso"))
            output_string(&cell->text, frame->object);
        cell->style = STYLE_FAINT;
    } else if (row->kind != ROW_LINK) {
        call_figure(self, row, column, cell);
        cell->style = row->reserved ? STYLE_FAINT : cell->style;
    }
}

static void describe(struct screen *screen, struct output *subject, struct output *manner)
{
    static const char *const layouts[] = {"graph", "fractal", "flat", "flat"};
    const struct profile_screen *self = (struct profile_screen *)screen;
    const struct profile_model *model = self->model;
    const struct graph_style *style = &self->calls.style;
    profile_model_describe(model, self->calls.table, subject, manner);
    describe_keys(&model->query.keys, manner);
    if (model->view.unmatched_begins || model->view.unmatched_ends)
        phrase_add(manner, "unmatched: %" PRIu64 " begin%s, %" PRIu64 " end%s",
                   model->view.unmatched_begins, plural(model->view.unmatched_begins),
                   model->view.unmatched_ends, plural(model->view.unmatched_ends));
    if (profile_model_has_chains(model) && style->layout != LAYOUT_NONE) {
        phrase_add(manner, "%s",
                   style->tree.order == TREE_CALLEE   ? "callers"
                   : style->tree.self_starts_at_entry ? "callees"
                                                      : "from the root");
        phrase_add(manner, "%s: %s", layouts[style->layout],
                   style->layout == LAYOUT_FRACTAL ? "shares of the parent" : "shares of all");
    }
    if (model->least_percent > 0)
        phrase_add(manner, "from %g%%", model->least_percent);
}

static void detail(struct screen *screen, struct output *text)
{
    const struct row *row = screen->outline.cursor;
    const struct named_frame *frame =
        call_row_frame(&((struct profile_screen *)screen)->calls, row);
    phrase_add(text, "%s", outline_name(&screen->outline, row));
    if (frame)
        phrase_add(text, "%s", frame->object);
}

static bool zoom_out(struct screen *screen)
{
    browser_unload(screen->browser);
    return focus_zoom_out(&((struct profile_screen *)screen)->model->focus, NULL);
}

static void adopt(struct screen *screen, struct snapshot *snapshot)
{
    struct profile_snapshot *latest = (struct profile_snapshot *)snapshot;
    struct profile_model *model = ((struct profile_screen *)screen)->model;
    model->view.unmatched_begins = latest->unmatched_begins;
    model->view.unmatched_ends = latest->unmatched_ends;
    profile_model_replace(model, snapshot, &latest->retained.profile, &latest->frames);
}

const struct screen_kind profile_kind = {
    .source = {load, profile_screen_add_children, cell, profile_screen_unload, .filtered_depth = 1},
    .bindings = profile_bindings,
    .describe = describe,
    .detail = detail,
    .zoom_out = zoom_out,
    .adopt = adopt,
    .follows_feed = true,
};

struct profile_screen profile_screen_for(struct profile_model *model)
{
    enum figure order = model->view.order;
    int column = order == FIGURE_NAME    ? FIRST_KEY + (int)leading_key(&model->query.keys)
                 : order == FIGURE_TOTAL ? TOTAL_SHARE
                                         : (int)order;
    return (struct profile_screen){
        .screen = {.outline.sort_column = column, .bindings = model->view.bindings},
        .model = model};
}

struct error *profile_browse(const struct browser_options *options, const struct profile_view *view)
{
    CLEANUP(profile_model_deinit) struct profile_model model;
    profile_model_init(&model, view);
    struct profile_screen screen = profile_screen_for(&model);
    return browser_show(options, &screen.screen, &profile_kind);
}
