/* The bars above and below a screen's rows. */
#include "base/parallel.h"
#include "tui/feed.h"

#define LINES_ABOVE 2
#define LINES_BELOW 2
#define HINT_GAP 2

void phrase_add(struct output *line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (line->size)
        output_printf(line, " %s ", terminal_glyph(GLYPH_DOT));
    output_string(line, text);
}

/* Writes leftwards from `end`, and gives the end of the room that remains. */
static int write_at_right(int y, int end, enum style style, const char *text)
{
    int width = MIN(terminal_measure(text), end);
    terminal_write(y, end - width, width, style, text);
    return width ? end - width - HINT_GAP : end;
}

static void describe_feed(const struct browser *browser, struct output *text)
{
    const struct feed *feed = browser->feed;
    uint64_t seconds = ((feed->ended ?: monotonic_ns()) - feed->started) / NS_PER_SECOND;
    phrase_add(text, "%s %" PRIu64 ":%02" PRIu64,
               browser->paused ? "PAUSED"
               : feed->ended   ? "ended"
                               : "live",
               seconds / 60, seconds % 60);
    if (feed->ended && feed->status)
        phrase_add(text, "status %d", feed->status);
    phrase_add(text, "lost %" PRIu64, (uint64_t)feed->lost);
}

static int draw_warning_count(struct warnings *warnings, int end)
{
    pthread_mutex_lock(&warnings->lock);
    size_t count = warnings->list.count;
    pthread_mutex_unlock(&warnings->lock);
    AUTO_FREE char *text = xasprintf("%zu warning%s (w)", count, plural(count));
    return count ? write_at_right(1, end, STYLE_WARNING, text) : end;
}

static void draw_title(const struct browser *browser, struct screen *screen)
{
    AUTO_OUTPUT struct output subject = OUTPUT_MEMORY, manner = OUTPUT_MEMORY, live = OUTPUT_MEMORY;
    if (*screen->outline.filter && !screen->kind->draw)
        phrase_add(&manner, "/%s", screen->outline.filter);
    screen->kind->describe(screen, &subject, &manner);
    if (browser->feed)
        describe_feed(browser, &live);

    int end = terminal_width() - 1;
    terminal_fill(0, 0, terminal_width(), STYLE_TITLE);
    int room = write_at_right(0, end, STYLE_TITLE, output_as_string(&live)) - 1;
    int for_title = MAX(room - terminal_measure(output_as_string(&subject)) - 3, room / 4);
    int used = terminal_write(0, 1, for_title, STYLE_TITLE, browser->options.title) + 3;
    terminal_write(0, 1 + used, room - used, STYLE_TITLE, output_as_string(&subject));
    room = draw_warning_count(browser->options.warnings, end) - 1;
    terminal_write(1, 1, room, STYLE_PLAIN, output_as_string(&manner));
}

static void draw_detail(const struct browser *browser, struct screen *screen, int y)
{
    struct outline *outline = &screen->outline;
    if (browser->message)
        terminal_write(y, 1, terminal_width() - 2, STYLE_WARNING, browser->message);
    if (browser->message || !outline->cursor || screen->caption)
        return;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    if (!screen->kind->draw)
        output_printf(&text, "%zu/%u", row_index(row_ancestor(outline->cursor, 1)) + 1,
                      outline->root.child_count);
    int end = write_at_right(y, terminal_width() - 1, STYLE_FAINT, output_as_string(&text));
    text.size = 0;
    if (screen->kind->detail)
        screen->kind->detail(screen, &text);
    else if (!screen->kind->is_list)
        output_string(&text, outline_name(outline, outline->cursor));
    terminal_write(y, 1, end - 1, STYLE_STRONG, output_as_string(&text));
}

/* Gives the next free column. */
static int draw_hint(int y, int x, int end, const char *keys, const char *word)
{
    AUTO_FREE char *key = xstrndup(keys, strcspn(keys, " "));
    if (x + terminal_measure(key) + 1 + terminal_measure(word) > end)
        return x;
    x += terminal_write(y, x, end - x, STYLE_KEY, key) + 1;
    return x + terminal_write(y, x, end - x, STYLE_PLAIN, word) + HINT_GAP;
}

static void draw_hints(const struct screen *screen, int y)
{
    int end = terminal_width(), x = draw_hint(y, 1, end, "?", "help");
    x = draw_hint(y, x, end, "q", screen->below ? "back" : "quit");
    const struct binding *tables[MOST_BINDING_TABLES];
    screen_bindings(screen, tables);
    for (const struct binding **table = tables; *table; table++) {
        for (const struct binding *row = *table; row->act; row++) {
            if (row->hint && screen_find_binding(screen, row->keys[0]) == row)
                x = draw_hint(y, x, end, row->name, row->hint);
        }
    }
}

static void clear_lines(int from, int until)
{
    for (int y = from; y < until; y++)
        terminal_fill(y, 0, terminal_width(), STYLE_PLAIN);
}

static void draw_body(struct browser *browser, struct screen *screen, int height)
{
    bool headings = !screen->kind->is_list && !browser->hides_headings;
    browser->page = MAX(height - headings, 1);
    if (screen->kind->draw)
        screen->kind->draw(screen, LINES_ABOVE, height);
    else
        outline_draw(&screen->outline, LINES_ABOVE, height, headings);
    if (!screen->outline.cursor)
        terminal_write(LINES_ABOVE + 2, 3, terminal_width(), STYLE_FAINT,
                       *screen->outline.filter                  ? "Nothing matches the filter."
                       : browser->feed && !browser->feed->ended ? "Nothing yet."
                                                                : "Nothing to show.");
}

static void draw_panel(struct screen *panel, int bottom)
{
    int height = MIN((int)panel->outline.root.child_count, bottom - LINES_ABOVE - 1);
    int top = bottom - height - 1;
    clear_lines(top, bottom);
    terminal_fill(top, 0, terminal_width(), STYLE_TITLE);
    terminal_write(top, 1, terminal_width(), STYLE_TITLE, panel->caption);
    outline_draw(&panel->outline, top + 1, height, false);
}

void browser_draw(struct browser *browser)
{
    struct screen *top = browser->top, *whole = top;
    while (whole->caption)
        whole = whole->below;
    outline_load(&whole->outline);
    outline_load(&top->outline);
    int last = terminal_height() - 1, bottom = terminal_height() - LINES_BELOW;
    clear_lines(0, last + 1);
    draw_title(browser, whole);
    draw_body(browser, whole, bottom - LINES_ABOVE);
    if (top != whole)
        draw_panel(top, bottom);
    draw_detail(browser, top, bottom);
    if (!browser->prompt) {
        draw_hints(top, last);
        terminal_show(-1, 0);
        return;
    }
    int x = 2 + terminal_write(last, 1, terminal_width(), STYLE_KEY, browser->prompt);
    terminal_show(last,
                  x + terminal_write(last, x, terminal_width(), STYLE_PLAIN, browser->answer));
}

void browser_show_busy(const char *text)
{
    int y = terminal_height() - LINES_BELOW;
    clear_lines(y, y + 1);
    int used = terminal_write(y, 1, terminal_width(), STYLE_WARNING, text);
    terminal_write(y, 1 + used, terminal_width(), STYLE_WARNING, "...");
    terminal_show(-1, 0);
}
