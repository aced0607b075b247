/* Menus, the help and plain text: outlines of one level. */
#include "tui/browser.h"

#define TEXT_MARGIN 4

enum {
    LIST_LABEL,
    LIST_TEXT,
};

struct list_screen {
    struct screen screen;
    const char *subject;
    const item_list *items;
    int chosen;
};

static void load(struct outline *outline)
{
    const item_list *items = ((struct list_screen *)outline)->items;
    int widest = 0;
    vector_for_each (item, items)
        widest = MAX(widest, terminal_measure(item->label ?: ""));
    if (widest)
        outline_add_column(outline, (struct column){LIST_LABEL, "", .widest = widest});
    outline_add_column(outline, (struct column){LIST_TEXT, "", COLUMN_TREE});
}

static void children(struct outline *outline, UNUSED struct row *parent, row_list *rows)
{
    vector_for_each (item, ((struct list_screen *)outline)->items)
        vector_push(rows, (struct row){.identity = rows->count, .item = item});
}

static void cell(UNUSED struct outline *outline, const struct row *row, int column,
                 struct cell *cell)
{
    const struct list_item *item = row->item;
    output_string(&cell->text, (column == LIST_LABEL ? item->label : item->text) ?: "");
    cell->style = column == LIST_LABEL ? STYLE_KEY : STYLE_PLAIN;
}

static void describe(struct screen *screen, struct output *subject, UNUSED struct output *manner)
{
    output_string(subject, ((struct list_screen *)screen)->subject);
}

static void pick(struct screen *screen, UNUSED int key)
{
    struct list_screen *list = (struct list_screen *)screen;
    if (screen->outline.cursor)
        list->chosen = (int)((struct list_item *)screen->outline.cursor->item - list->items->items);
    screen->closing = true;
}

static const struct screen_kind list_kind = {
    .source = {load, children, cell, .filtered_depth = 1},
    .describe = describe,
    .is_list = true,
};

static const struct screen_kind menu_kind = {
    .source = {load, children, cell, .filtered_depth = 1},
    .bindings = (const struct binding[]){{{PRESS_ENTER}, "Enter", "Choose", pick, "choose"}, {{0}}},
    .is_list = true,
};

int browser_choose(struct browser *browser, const char *caption, const item_list *items,
                   size_t current)
{
    struct list_screen menu = {
        {.outline = {&menu_kind.source, .sort_column = UNSORTED}, .caption = caption},
        .items = items,
        .chosen = -1};
    outline_load(&menu.screen.outline);
    outline_move(&menu.screen.outline, (int)current);
    browser_run(browser, &menu.screen, &menu_kind);
    return menu.chosen;
}

void browser_show_list(struct browser *browser, const char *subject, const item_list *items)
{
    struct list_screen list = {{.outline.sort_column = UNSORTED}, subject, items};
    browser_run(browser, &list.screen, &list_kind);
}

/* How many bytes of the text go on one line, which ends at a blank if it can. */
static size_t line_length(const char *text, size_t width)
{
    size_t length = 0, blank = 0;
    for (; text[length] && text[length] != '\n'; length++) {
        blank = text[length] == ' ' ? length : blank;
        if (length >= width && (text[length] & 0xc0) != 0x80)
            return blank ?: length;
    }
    return length;
}

void browser_show_text(struct browser *browser, const char *subject, const char *text)
{
    CLEANUP(arena_deinit) struct arena lines = {0};
    AUTO_VECTOR item_list items = {0};
    while (*text) {
        size_t length = line_length(text, (size_t)MAX(terminal_width() - TEXT_MARGIN, 1));
        char *line = arena_substring(&lines, text, length);
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        vector_push(&items, (struct list_item){.text = line});
        text += length + (text[length] == '\n' || text[length] == ' ');
    }
    browser_show_list(browser, subject, &items);
}

void browser_show_warnings(struct browser *browser, const char *subject, struct warnings *warnings)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    pthread_mutex_lock(&warnings->lock);
    vector_for_each (warning, &warnings->list)
        output_printf(&text, "%s\n\n", warning->message);
    pthread_mutex_unlock(&warnings->lock);
    browser_show_text(browser, subject, text.size ? output_as_string(&text) : "There are none.");
}
