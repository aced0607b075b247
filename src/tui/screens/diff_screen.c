#include "tui/screens/diff_screen.h"

#include "text/diff.h"
#include "tui/figures.h"
#include "tui/screens/call_rows.h"
#include "tui/screens/grouping.h"

enum {
    FIRST_KEY = DIFF_CELL_COUNT
};

/* A ROW_ENTRY is one side of the ROW_DIFFERENCE above it. */
enum {
    ROW_DIFFERENCE = -1
};

struct diff_screen {
    struct screen screen;
    struct diff_view view;
    struct diff_options comparison;
    struct diff *regrouped; /* NULL until the user changes the comparison */
    size_t event;
    enum tree_order order;
    bool hides_noise;
    struct focus focus;
    struct call_rows old, new;
};

static struct diff_screen *self_of(void *screen)
{
    return screen;
}

static const struct diff_table *table_of(const struct diff_screen *self)
{
    return self->view.diff->tables.items[self->event];
}

static void load(struct outline *outline)
{
    static const int expendable[DIFF_CELL_COUNT] = {
        [DIFF_OLD_SHARE] = 3, [DIFF_NEW_SHARE] = 2, [DIFF_SHARE_CHANGE] = 4};
    struct diff_screen *self = self_of(outline);
    const struct diff_table *table = table_of(self);
    struct graph_style style = GRAPH_STYLE_DEFAULT;
    style.tree = (struct tree_options){self->order, table->new.query.children};
    self->old = (struct call_rows){&table->old, style, true};
    self->new = (struct call_rows){&table->new, style, true};
    for (int cell = 0; cell < DIFF_CELL_COUNT; cell++)
        outline_add_column(outline, (struct column){cell, diff_cell_heading(cell),
                                                    .expendable = expendable[cell]});
    add_key_columns(outline, &table->new.query.keys, &self->focus, FIRST_KEY);
}

static void unload(struct outline *outline)
{
    call_rows_clear(&self_of(outline)->old);
    call_rows_clear(&self_of(outline)->new);
}

static void add_differences(const struct diff_screen *self, row_list *rows)
{
    const struct profile_table *table = &table_of(self)->new;
    const struct sort_keys *keys = &table->query.keys;
    bool has_chains = table->event.has_stacks && !self->view.new->without_chains;
    vector_for_each (row, &table_of(self)->rows) {
        bool listed = !(self->hides_noise && row->is_noise);
        for (size_t i = 0; listed && i < keys->count; i++)
            listed = focus_accepts(&self->focus, label_subject(&keys->keys[i], row->labels[i]));
        if (listed)
            vector_push(rows, (struct row){labels_identity(table, row->labels), ROW_DIFFERENCE, row,
                                           .expandable = has_chains});
    }
}

/* Which side a row under a difference is of. */
static struct call_rows *side_of(struct diff_screen *self, const struct row *row)
{
    return row_ancestor((struct row *)row, 2)->owner == &self->old ? &self->old : &self->new;
}

static void children(struct outline *outline, struct row *parent, row_list *rows)
{
    struct diff_screen *self = self_of(outline);
    const struct diff_row *difference = parent->item;
    if (!parent->parent) {
        add_differences(self, rows);
    } else if (parent->kind != ROW_DIFFERENCE) {
        call_rows_add(side_of(self, parent), parent, rows);
    } else {
        if (difference->old_entry)
            vector_push(rows, (struct row){0, ROW_ENTRY, (void *)difference->old_entry, &self->old,
                                           .expandable = true, .starts_open = true});
        if (difference->new_entry)
            vector_push(rows, (struct row){1, ROW_ENTRY, (void *)difference->new_entry, &self->new,
                                           .expandable = true, .starts_open = true});
    }
}

static void figure_cell(const struct diff_table *table, const struct diff_row *row, int column,
                        struct cell *cell)
{
    const double orders[DIFF_CELL_COUNT] = {[DIFF_OLD] = (double)row->old.weight,
                                            [DIFF_NEW] = (double)row->new.weight,
                                            [DIFF_CHANGE] = row->change,
                                            [DIFF_RATIO] = row->ratio,
                                            [DIFF_OLD_SHARE] = row->old_percent,
                                            [DIFF_NEW_SHARE] = row->new_percent,
                                            [DIFF_SHARE_CHANGE] =
                                                row->new_percent - row->old_percent};
    diff_print_cell(&cell->text, table, row, column);
    cell->order = orders[column];
    if (column == DIFF_CHANGE || column == DIFF_RATIO)
        cell->style = row->is_noise || row->change == 0 ? STYLE_FAINT
                      : row->change > 0                 ? STYLE_HOT
                                                        : STYLE_WARM;
}

static void side_cell(struct diff_screen *self, const struct row *row, int column,
                      struct cell *cell)
{
    const struct call_rows *side = side_of(self, row);
    bool old = side == &self->old,
         is_name = column == FIRST_KEY + (int)leading_key(&side->table->query.keys);
    if (row->kind == ROW_ENTRY) {
        output_string(&cell->text, !is_name ? "" : old ? "[old]" : "[new]");
        cell->style = STYLE_STRONG;
    } else if (is_name) {
        call_row_name(side, row, cell);
    } else if (old ? column == DIFF_OLD || column == DIFF_OLD_SHARE
                   : column == DIFF_NEW || column == DIFF_NEW_SHARE) {
        struct amount amount = ((const struct call_row *)row->item)->amount;
        double percent = percent_of(amount.weight, side->table->whole.weight);
        struct diff_row both = {.old = amount, amount, percent, percent};
        figure_cell(table_of(self), &both, column, cell);
    }
}

static void cell(struct outline *outline, const struct row *row, int column, struct cell *cell)
{
    struct diff_screen *self = self_of(outline);
    const struct profile_table *table = &table_of(self)->new;
    const struct diff_row *difference = row->item;
    if (row->kind != ROW_DIFFERENCE)
        side_cell(self, row, column, cell);
    else if (column < FIRST_KEY)
        figure_cell(table_of(self), difference, column, cell);
    else
        label_print(&table->query.keys.keys[column - FIRST_KEY],
                    difference->labels[column - FIRST_KEY], table->frames, &cell->text);
}

static void describe(struct screen *screen, struct output *subject, struct output *manner)
{
    static const char *const joints[] = {": ", " -> ", ", ", ", "};
    const struct diff_screen *self = self_of(screen);
    const struct diff_table *table = table_of(self);
    output_string(subject, table->new.event.name);
    if (self->view.diff->tables.count > 1)
        output_printf(subject, " (%zu/%zu, Tab)", self->event + 1, self->view.diff->tables.count);
    for (int cell = DIFF_OLD; cell <= DIFF_RATIO; cell++) {
        output_string(subject, joints[cell]);
        diff_print_cell(subject, table, &table->total, cell);
    }
    focus_describe(&self->focus, manner);
    describe_keys(&table->new.query.keys, manner);
    phrase_add(manner, "%s", table->new.query.children ? "with children" : "self");
    if (!self->view.new->without_chains)
        phrase_add(manner, "%s", self->order == TREE_CALLER ? "callees" : "callers");
    if (table->total.margin > 0)
        phrase_add(manner, "%s", self->hides_noise ? "without noise" : "~ is within noise");
}

static void release_regrouped(struct diff_screen *self)
{
    if (self->regrouped)
        diff_deinit(self->regrouped);
    free(TAKE(self->regrouped));
}

static void compare_again(struct screen *screen, struct diff_options comparison)
{
    struct diff_screen *self = self_of(screen);
    struct diff *diff = NEW(struct diff);
    browser_show_busy("Comparing");
    /* The events are those of the first time, so this does not fail. */
    error_discard(diff_build(diff, self->view.old, self->view.new, &comparison));
    outline_restart(&screen->outline);
    release_regrouped(self);
    self->view.diff = self->regrouped = diff;
    if (comparison.query.children != self->comparison.query.children)
        self->order = comparison.query.children ? TREE_CALLER : TREE_CALLEE;
    self->comparison = comparison;
}

static void regroup(struct screen *screen, UNUSED int key)
{
    struct diff_screen *self = self_of(screen);
    struct diff_options comparison = self->comparison;
    const struct profile_table *table = &table_of(self)->new;
    struct profile_view view = {self->view.new, table->frames, self->view.comparison->query};
    if (choose_keys(screen->browser, &view, table->event.is_spans, &comparison.query.keys))
        compare_again(screen, comparison);
}

static void toggle(struct screen *screen, int key)
{
    struct diff_screen *self = self_of(screen);
    struct diff_options comparison = self->comparison;
    comparison.query.children ^= true;
    outline_unload(&screen->outline);
    if (key == 'n')
        self->hides_noise ^= true;
    else if (self->view.new->without_chains)
        browser_say(screen->browser, "There are no call chains; record with -g");
    else if (key == 'v')
        self->order = self->order == TREE_CALLER ? TREE_CALLEE : TREE_CALLER;
    else
        compare_again(screen, comparison);
}

static void switch_event(struct screen *screen, int key)
{
    struct diff_screen *self = self_of(screen);
    size_t count = self->view.diff->tables.count;
    outline_unload(&screen->outline);
    self->event = (self->event + (key == PRESS_TAB ? 1 : count - 1)) % count;
    if (count == 1)
        browser_say(screen->browser, "The recordings share no other event");
}

static void narrow(struct screen *screen, int key)
{
    struct diff_screen *self = self_of(screen);
    const struct sort_keys *keys = &table_of(self)->new.query.keys;
    struct row *cursor = screen->outline.cursor;
    const struct diff_row *row = cursor ? row_ancestor(cursor, 1)->item : NULL;
    outline_unload(&screen->outline);
    if (key == 'X') {
        focus_unhide(&self->focus);
        return;
    }
    for (size_t i = keys->count; i--;) {
        const struct sort_key *each = &keys->keys[i];
        bool is_task = each->style == LABEL_THREAD || !strcmp(each->json_name, "comm");
        if (key == 't'   ? !is_task
            : key == 'd' ? strcmp(each->json_name, "dso") != 0
                         : i != leading_key(keys))
            continue;
        if ((key == 'x' || !focus_zoom_out(&self->focus, each->json_name)) && row)
            focus_add(&self->focus, label_subject(each, row->labels[i]), key == 'x');
        return;
    }
    browser_say(screen->browser, "The rows are not grouped by that; use g");
}

static bool zoom_out(struct screen *screen)
{
    outline_unload(&screen->outline);
    return focus_zoom_out(&self_of(screen)->focus, NULL);
}

static const struct binding bindings[] = {
    {{'g'}, "g", "Group by thread, process, command, object or other keys", regroup, "group"},
    {{'n'}, "n", "Hide or show the changes that are within noise", toggle, "noise"},
    {{'u'}, "u", "Count samples for their callers too, or stop", toggle, "children"},
    {{'v'}, "v", "Show callers or callees", toggle},
    {{'t'}, "t", "Zoom into the row's thread, process or command, or out", narrow},
    {{'d'}, "d", "Zoom into the row's object, or out", narrow},
    {{'x'}, "x", "Hide the row's symbol, or whatever names it", narrow},
    {{'X'}, "X", "Bring back what is hidden", narrow},
    {{PRESS_TAB, PRESS_BACK_TAB}, "Tab Shift-Tab", "Switch event", switch_event},
    {{0}},
};

static const struct screen_kind diff_kind = {
    .source = {load, children, cell, unload, .filtered_depth = 1},
    .bindings = bindings,
    .describe = describe,
    .zoom_out = zoom_out,
};

struct error *diff_browse(const struct browser_options *options, const struct diff_view *view)
{
    struct diff_screen self = {{.outline.sort_column = UNSORTED},
                               *view,
                               *view->comparison,
                               .order =
                                   view->comparison->query.children ? TREE_CALLER : TREE_CALLEE};
    struct error *error = browser_show(options, &self.screen, &diff_kind);
    release_regrouped(&self);
    focus_deinit(&self.focus);
    return error;
}
