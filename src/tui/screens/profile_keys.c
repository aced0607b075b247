/* The keys of a profile's table. */
#include "base/parse.h"
#include "tui/screens/annotation_screen.h"
#include "tui/screens/profile_parts.h"

static struct profile_model *model_of(struct screen *screen)
{
    return ((struct profile_screen *)screen)->model;
}

/* Unloads the rows, so that the caller may change the model. */
static struct profile_model *change(struct screen *screen)
{
    browser_unload(screen->browser);
    return model_of(screen);
}

static bool require_chains(struct screen *screen)
{
    const struct profile_model *model = model_of(screen);
    if (!profile_model_has_chains(model))
        browser_say(screen->browser, "There are no call chains; record and show them with -g");
    return profile_model_has_chains(model);
}

static void use_keys(struct screen *screen, const struct sort_keys *keys)
{
    change(screen)->query.keys = *keys;
    outline_restart(&screen->outline);
    *screen->outline.filter = '\0';
}

static void regroup(struct screen *screen, UNUSED int key)
{
    const struct profile_table *table = ((struct profile_screen *)screen)->calls.table;
    struct sort_keys keys;
    if (choose_keys(screen->browser, &model_of(screen)->view, table && table->event.is_spans,
                    &keys))
        use_keys(screen, &keys);
}

bool profile_find_subject(struct screen *screen, const char *key, struct subject *subject)
{
    const struct sort_keys *keys = &model_of(screen)->query.keys;
    for (size_t i = 0; screen->outline.cursor && i < keys->count; i++) {
        const struct entry *entry = row_ancestor(screen->outline.cursor, 1)->item;
        if (strcmp(keys->keys[i].json_name, key) != 0)
            continue;
        *subject = label_subject(&keys->keys[i], entry->labels[i]);
        return true;
    }
    return false;
}

static const struct named_frame *chosen_frame(struct screen *screen)
{
    const struct row *row = screen->outline.cursor;
    return row ? call_row_frame(&((struct profile_screen *)screen)->calls, row) : NULL;
}

static bool is_only_key(const struct sort_keys *keys, const char *key)
{
    return keys->count == 1 && sort_keys_have(keys, key);
}

static void zoom_into(struct screen *screen, struct subject subject)
{
    struct profile_model *model = change(screen);
    focus_add(&model->focus, subject, false);
    /* A table of one row would say nothing new. */
    if (!is_only_key(&model->query.keys, subject.key))
        return;
    struct sort_keys keys = model->view.query.keys;
    if (is_only_key(&keys, subject.key))
        error_discard(parse_collected_keys(&model->view, "dso,sym", &keys));
    use_keys(screen, &keys);
}

static void zoom_on_thread(struct screen *screen, UNUSED int key)
{
    static const char *const keys[] = {"tid", "pid", "comm"};
    struct subject subject;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (focus_zooms_on(&model_of(screen)->focus, keys[i])) {
            focus_zoom_out(&change(screen)->focus, keys[i]);
            return;
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (profile_find_subject(screen, keys[i], &subject)) {
            zoom_into(screen, subject);
            return;
        }
    }
    browser_say(screen->browser, "This row is of no one thread; group by thread with g");
}

static void zoom_on_object(struct screen *screen, int key)
{
    const struct named_frame *frame = chosen_frame(screen);
    struct subject subject = {"dso", frame ? frame->object : NULL};
    if (key == 'k')
        subject = (struct subject){KEY_LEVEL, LEVEL_KERNEL};
    if (focus_zooms_on(&model_of(screen)->focus, subject.key))
        focus_zoom_out(&change(screen)->focus, subject.key);
    else if (subject.text || profile_find_subject(screen, "dso", &subject))
        zoom_into(screen, subject);
    else
        browser_say(screen->browser, "This row is of no one object; group by object with g");
}

static void hide(struct screen *screen, int key)
{
    const struct sort_keys *keys = &model_of(screen)->query.keys;
    const struct row *row = screen->outline.cursor;
    struct subject subject;
    if (key == 'X')
        focus_unhide(&change(screen)->focus);
    else if (row && row->kind != ROW_ENTRY)
        browser_say(screen->browser, "Only an entry can be hidden; c goes to it");
    else if (profile_find_subject(screen, keys->keys[leading_key(keys)].json_name, &subject))
        focus_add(&change(screen)->focus, subject, true);
}

void profile_switch_event(struct screen *screen, int key)
{
    if (!profile_model_step_event(change(screen), key == PRESS_TAB ? 1 : -1))
        browser_say(screen->browser, "No other event has samples");
}

static void invert(struct screen *screen, UNUSED int key)
{
    if (!require_chains(screen))
        return;
    enum tree_order *order = &change(screen)->graph.tree.order;
    *order = *order == TREE_CALLER ? TREE_CALLEE : TREE_CALLER;
}

static void next_layout(struct screen *screen, UNUSED int key)
{
    if (!require_chains(screen))
        return;
    enum graph_layout *layout = &change(screen)->graph.layout;
    *layout = *layout < LAYOUT_FLAT ? *layout + 1 : LAYOUT_GRAPH;
}

static void toggle_children(struct screen *screen, UNUSED int key)
{
    if (!require_chains(screen))
        return;
    struct profile_model *model = change(screen);
    model->query.children ^= true;
    if (!model->graph.order_given)
        model->graph.tree.order = model->query.children ? TREE_CALLER : TREE_CALLEE;
}

static void toggle_relative(struct screen *screen, UNUSED int key)
{
    change(screen)->relative ^= true;
}

static void set_limit(struct screen *screen, UNUSED int key)
{
    char typed[16] = "";
    double percent;
    if (!browser_ask(screen->browser, "Leave out shares below (%):", typed, sizeof typed, NULL))
        return;
    if (!parse_decimal(typed, &percent) || percent > 100) {
        browser_say(screen->browser, "'%s' is not a number from 0 to 100", typed);
        return;
    }
    struct profile_model *model = change(screen);
    model->least_percent = model->graph.least_percent = percent;
}

static void show_flame(struct screen *screen, UNUSED int key)
{
    struct profile_screen flame = {.screen.outline.sort_column = UNSORTED,
                                   .model = model_of(screen)};
    if (require_chains(screen))
        browser_run(screen->browser, &flame.screen, &flame_kind);
}

void profile_annotate(struct screen *screen, UNUSED int key)
{
    const struct named_frame *frame = chosen_frame(screen);
    if (!frame) {
        browser_say(screen->browser, "This row is of no one function");
        return;
    }
    browser_show_busy("Annotating");
    CLEANUP(hot_spots_deinit) struct hot_spots spots;
    profile_model_find_spots(model_of(screen), &spots);
    annotation_browse(screen->browser, &spots, frame->function);
}

const struct binding profile_bindings[] = {
    {{'g'}, "g", "Group by thread, process, command, object or other keys", regroup, "group"},
    {{'v'}, "v", "Show callers or callees", invert, "callers"},
    {{'b'}, "b", "Show a flame graph", show_flame, "flame"},
    {{'a'}, "a", "Annotate the function", profile_annotate, "annotate"},
    {{'l'}, "l", "Lay chains out as a graph, a fractal or flat", next_layout},
    {{'u'}, "u", "Count samples for their callers too, or stop", toggle_children},
    {{'t'}, "t", "Zoom into the row's thread, process or command, or out", zoom_on_thread},
    {{'d'}, "d", "Zoom into the row's object, or out", zoom_on_object},
    {{'k'}, "k", "Zoom into the kernel, or out", zoom_on_object},
    {{'x'}, "x", "Hide the entry's symbol, or whatever names it", hide},
    {{'X'}, "X", "Bring back what is hidden", hide},
    {{'F'}, "F", "Give shares of the zoom, or of all samples", toggle_relative},
    {{'L'}, "L", "Leave out small shares", set_limit},
    {{PRESS_TAB, PRESS_BACK_TAB}, "Tab Shift-Tab", "Switch event", profile_switch_event},
    {{0}},
};
