/* The keys that screens share. Those that perf has mean what they do there. */
#include <errno.h>
#include <fcntl.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/parallel.h"
#include "tui/feed.h"

#define SCROLL_STEP 8
#define MOST_PRINTED_FILES 8192

static void move(struct screen *screen, int key)
{
    struct outline *outline = &screen->outline;
    int line = outline->line;
    if (key == PRESS_UP || key == PRESS_DOWN) {
        outline_move(outline, key == PRESS_UP ? -1 : 1);
    } else if (key == PRESS_HOME) {
        outline->cursor = outline->cursor ? outline->root.children : NULL;
    } else if (key == PRESS_END) {
        outline_move_to_end(outline);
    } else {
        outline_move(outline, screen->browser->page * (key == PRESS_PAGE_UP ? -1 : 1));
        outline->line = line;
    }
}

static void scroll(struct screen *screen, int key)
{
    int *offset = &screen->outline.scroll;
    *offset = MAX(*offset + (key == PRESS_LEFT ? -SCROLL_STEP : SCROLL_STEP), 0);
}

static void leave(struct screen *screen, UNUSED int key)
{
    screen->closing = true;
}

static void refilter(struct screen *screen)
{
    if (screen->outline.source->filtered_depth)
        outline_restart(&screen->outline);
}

static void go_back(struct screen *screen, UNUSED int key)
{
    if (*screen->outline.filter) {
        outline_unload(&screen->outline);
        *screen->outline.filter = '\0';
    } else if (!screen->kind->zoom_out || !screen->kind->zoom_out(screen)) {
        screen->closing = screen->below;
        if (!screen->below)
            browser_say(screen->browser, "There is no zoom to leave; q quits");
    }
}

static void filter(struct screen *screen, UNUSED int key)
{
    struct outline *outline = &screen->outline;
    *outline->filter = '\0';
    outline_unload(outline);
    if (browser_ask(screen->browser, "Find:", outline->filter, sizeof outline->filter, refilter))
        return;
    *outline->filter = '\0';
    outline_unload(outline);
}

static void repaint(UNUSED struct screen *screen, UNUSED int key)
{
    terminal_repaint();
}

static void fold(struct screen *screen, int key)
{
    struct outline *outline = &screen->outline;
    struct row *row = outline->cursor;
    if (key == 'E' || key == 'C')
        outline_fold(outline, &outline->root, key == 'E', true);
    else if (row && key == 'c')
        outline_fold(outline, row_ancestor(row, 1), false, true);
    else if (row)
        outline_fold(outline, row, !outline_is_open(outline, row), key == 'e');
}

static void go_to_parent(struct screen *screen, UNUSED int key)
{
    struct outline *outline = &screen->outline;
    struct row *row = outline->cursor;
    if (!row || row->depth == 1)
        return;
    for (int steps = 0; outline->cursor != row->parent && steps < screen->browser->page; steps++)
        outline_move(outline, -1);
    outline->cursor = row->parent;
}

static void sort_by(struct outline *outline, size_t index, bool reversed)
{
    outline->sort_column = outline->columns.items[index].id;
    outline->reversed = reversed;
    outline_restart(outline);
}

static void sort(struct screen *screen, int key)
{
    struct outline *outline = &screen->outline;
    size_t count = outline->columns.count, current = 0;
    AUTO_VECTOR item_list items = {0};
    vector_for_each (column, &outline->columns) {
        current = column->id == outline->sort_column ? items.count : current;
        vector_push(&items, (struct list_item){.text = column->heading});
    }
    int chosen = key == 'o'   ? browser_choose(screen->browser, "Sort by", &items, current)
                 : key == 'I' ? (int)current
                              : (int)((current + (key == '>' ? 1 : count - 1)) % count);
    if (chosen >= 0)
        sort_by(outline, (size_t)chosen, key == 'I' && !outline->reversed);
}

static void toggle_headings(struct screen *screen, UNUSED int key)
{
    screen->browser->hides_headings ^= true;
}

static void print_to_file(struct screen *screen, UNUSED int key)
{
    AUTO_FREE char *name = NULL;
    AUTO_CLOSE int fd = -1;
    for (int i = 0; fd < 0 && i < MOST_PRINTED_FILES && (!i || errno == EEXIST); i++) {
        free(name);
        name = xasprintf("perf.hist.%d", i);
        fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE_MODE);
    }
    if (fd < 0) {
        browser_say(screen->browser, "Cannot create %s: %s", name, strerror(errno));
        return;
    }
    browser_show_busy("Writing");
    AUTO_OUTPUT struct output output = OUTPUT_FD(fd, name);
    outline_print(&screen->outline, &output);
    CLEANUP(error_destroyp) struct error *error = output_flush(&output);
    browser_say(screen->browser, error ? "%s" : "Wrote %s", error ? error->message : name);
}

static void show_warnings(struct screen *screen, UNUSED int key)
{
    browser_show_warnings(screen->browser, "Warnings", screen->browser->options.warnings);
}

static void show_header(struct screen *screen, UNUSED int key)
{
    const char *header = screen->browser->options.header;
    if (header && *header)
        browser_show_text(screen->browser, "Header", header);
    else
        browser_say(screen->browser, "This view has no header");
}

static void list_bindings(const struct screen *screen, item_list *items, int_list *keys)
{
    const struct binding *tables[MOST_BINDING_TABLES];
    screen_bindings(screen, tables);
    for (const struct binding **table = tables; *table; table++) {
        for (const struct binding *row = *table; row->act; row++) {
            if (!row->name || screen_find_binding(screen, row->keys[0]) != row)
                continue;
            vector_push(items, (struct list_item){row->name, row->help});
            vector_push(keys, row->keys[0]);
        }
    }
}

static void show_keys(struct screen *screen, int key)
{
    AUTO_VECTOR item_list items = {0};
    AUTO_VECTOR int_list keys = {0};
    list_bindings(screen, &items, &keys);
    if (key != 'm') {
        browser_show_list(screen->browser, "Keys", &items);
        return;
    }
    int chosen = browser_choose(screen->browser, "Do", &items, 0);
    if (chosen >= 0 && keys.items)
        screen_find_binding(screen, keys.items[chosen])->act(screen, keys.items[chosen]);
}

static void refuse(struct screen *screen, int key)
{
    browser_say(screen->browser, "perf's %c is not in stint; %s", key,
                key == 's'   ? "name the file with -i, and sort with o"
                : key == 'r' ? "use 'stint script'"
                             : "use --cpu");
}

static void toggle_pause(struct screen *screen, UNUSED int key)
{
    screen->browser->paused ^= true;
}

static void restart(struct screen *screen, int key)
{
    struct feed *feed = screen->browser->feed;
    if (feed->ended) {
        browser_say(screen->browser, "The capture has ended, so its figures stay");
    } else if (key == 'z') {
        feed->zeroing = !feed->zeroing;
        browser_say(screen->browser, "Each refresh %s",
                    feed->zeroing ? "now starts from zero" : "now adds to the ones before");
    } else {
        feed->wants_reset = true;
        feed->started = monotonic_ns();
        screen->browser->paused = false;
    }
}

static void show_output(struct screen *screen, UNUSED int key)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    terminal_withheld(&text);
    browser_show_text(screen->browser, "Output", output_as_string(&text));
}

static const struct binding live_keys[] = {
    {{'p', 'f'},
     "p f",
     "Pause the display, or go on; the capture continues",
     toggle_pause,
     "pause"},
    {{'R'}, "R", "Reset the figures", restart, "reset"},
    {{'z'}, "z", "Show only the latest refresh, or add them up again", restart},
    {{'O'}, "O", "Show what the command has printed", show_output},
    {{0}},
};

static const struct binding table_keys[] = {
    {{PRESS_ENTER, '+'}, "Enter +", "Open or close the row", fold, "open"},
    {{'e'}, "e", "Open or close the row and everything under it", fold},
    {{'c'}, "c", "Close the entry that the cursor is in", fold},
    {{'E'}, "E", "Open everything", fold},
    {{'C'}, "C", "Close everything", fold},
    {{PRESS_BACKSPACE}, "Backspace", "Go to the row's parent", go_to_parent},
    {{'o'}, "o", "Choose the column to sort by", sort, "sort"},
    {{'>', '<'}, "> <", "Sort by the next or the previous column", sort},
    {{'I'}, "I", "Invert the order", sort},
    {{'H'}, "H", "Hide or show the headings", toggle_headings},
    {{'P'}, "P", "Write the open rows to perf.hist.N", print_to_file},
    {{'m'}, "m", "Choose from these actions", show_keys},
    {{'s', 'r', 'S'}, .act = refuse},
    {{0}},
};

static const struct binding common_keys[] = {
    {{'/'}, "/", "Find names that hold a text; capitals make it exact", filter, "find"},
    {{PRESS_ESCAPE}, "Esc", "Drop the filter, or zoom out, or go back", go_back},
    {{PRESS_DOWN, PRESS_UP}, "Down Up", "Move by a row", move},
    {{PRESS_PAGE_DOWN, PRESS_PAGE_UP, ' '}, "PgDn PgUp Space", "Move by a page", move},
    {{PRESS_HOME, PRESS_END}, "Home End", "Go to the first or the last row", move},
    {{PRESS_RIGHT, PRESS_LEFT}, "Right Left", "Scroll long names", scroll},
    {{'w'}, "w", "Show the warnings: what the result lacks, and why", show_warnings},
    {{'i'}, "i", "Show the recording's header", show_header},
    {{'?', 'h', PRESS_F1}, "? h F1", "List the keys", show_keys},
    {{CONTROL('L')}, "Ctrl-L", "Draw the screen again", repaint},
    {{'q'}, "q", "Leave this screen", leave},
    {{0}},
};

void screen_bindings(const struct screen *screen, const struct binding *tables[MOST_BINDING_TABLES])
{
    if (screen->browser->feed && screen->kind->follows_feed)
        *tables++ = live_keys;
    if (screen->bindings)
        *tables++ = screen->bindings;
    if (screen->kind->bindings)
        *tables++ = screen->kind->bindings;
    if (!screen->kind->is_list)
        *tables++ = table_keys;
    *tables++ = common_keys;
    *tables = NULL;
}

const struct binding *screen_find_binding(const struct screen *screen, int key)
{
    const struct binding *tables[MOST_BINDING_TABLES];
    screen_bindings(screen, tables);
    for (const struct binding **table = tables; key && *table; table++) {
        for (const struct binding *row = *table; row->act; row++) {
            if (row->keys[0] == key || row->keys[1] == key || row->keys[2] == key)
                return row;
        }
    }
    return NULL;
}
