#include "tui/sliced/sliced_view.h"

#include "analysis/narrow/narrowing.h"
#include "tui/screens/profile_parts.h"

typedef void view_shower(struct sliced_view *view, const char *name);

struct opening {
    struct sliced_view view;
    view_shower *show;
    const char *name;
};

static struct error *read_and_show(void *context, struct recording *recording)
{
    struct opening *opening = context;
    struct sliced_view *view = &opening->view;
    const struct recording_set *input = &view->origin->recordings;
    if (input->narrow)
        TRY(input->narrow(input->narrowing, recording, input->paths->items[0]));
    struct error *error =
        slices_read(&view->slices, recording, view->origin->filter, view->origin->spans);
    if (!error && !view->slices.grid.origin)
        error = error_create("%s has no times; record with -T", recording->name);
    if (!error) {
        frame_table_init(&view->frames, recording->catalog, FRAMES_INLINED);
        opening->show(view, opening->name);
        frame_table_deinit(&view->frames);
    }
    slices_deinit(&view->slices);
    return error;
}

static void open_view(struct screen *screen, view_shower *show, const char *name)
{
    struct browser *browser = screen->browser;
    const struct profile_view *origin = &((struct profile_screen *)screen)->model->view;
    const struct recording_set *input = &origin->recordings;
    if (input->paths->count != 1) {
        browser_say(browser, "This view shows one recording; name just one with -i");
        return;
    }
    browser_show_busy("Reading");
    struct opening opening = {{browser, origin}, show, name};
    CLEANUP(error_destroyp)
    struct error *error = read_beforehand(input->catalog, input->paths->items[0], input->force,
                                          "This view", read_and_show, &opening);
    if (error)
        browser_say(browser, "%s", error->message);
}

void sliced_view_show_profile(struct sliced_view *view, const char *scope,
                              struct amount (*amount_of)(void *context,
                                                         const struct grid_cell *cell),
                              void *context)
{
    struct profile *profile = &view->slices.of_samples.profile;
    const struct grid *grid = &view->slices.grid;
    profile_reset(profile);
    for (size_t i = 0; i < grid_size(grid); i++) {
        const struct grid_cell *cell = grid_cell_at(grid, i);
        struct amount amount =
            cell->key.kind == CELL_SAMPLES ? amount_of(context, cell) : (struct amount){0};
        if (!amount.count)
            continue;
        struct profile_key key = {cell->key.detail, {cell->key.thread}, NO_CPU, {cell->key.stack}};
        struct profile_row *row = table_get(&profile->rows, &key);
        row->count += amount.count;
        row->weight += amount.weight;
        profile_note_thread(profile, view->slices.recording, key.thread);
    }
    if (!profile->rows.count) {
        browser_say(view->browser, "There are no samples %s; record with --wall -g", scope);
        return;
    }
    struct profile_view part = {.profile = profile,
                                .frames = &view->frames,
                                .query.children = true,
                                .style = view->origin->style,
                                .scope = scope};
    error_discard(parse_collected_keys(&part, "comm,dso,sym", &part.query.keys));
    CLEANUP(profile_model_deinit) struct profile_model model;
    profile_model_init(&model, &part);
    model.graph.tree.order = model.graph.order_given ? model.graph.tree.order : TREE_CALLER;
    struct profile_screen screen = profile_screen_for(&model);
    browser_run(view->browser, &screen.screen, &profile_kind);
}

static void show_timeline(struct screen *screen, UNUSED int key)
{
    open_view(screen, timeline_show, NULL);
}

static void look_inside(struct screen *screen, UNUSED int key)
{
    const struct profile_table *table = ((struct profile_screen *)screen)->calls.table;
    struct subject name;
    if (table && table->event.is_spans && profile_find_subject(screen, "name", &name))
        open_view(screen, inside_calls_show, name.text);
    else
        browser_say(screen->browser, "This row is of no one span; 'stint spans --tui' lists them");
}

const struct binding sliced_bindings[] = {
    {{'T'},
     "T",
     "Show the timeline of threads, with their waits and wakers",
     show_timeline,
     "timeline"},
    {{'D'}, "D", "Choose spans by their duration, and show the profile inside them", look_inside},
    {{0}},
};
