#include "base/escape.h"
#include "tui/feed.h"

/* Keeps the clock and the count of lost events moving between snapshots. */
#define LIVE_TICK_MS 250

void browser_say(struct browser *browser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(browser->message);
    browser->message = xvasprintf(format, arguments);
    va_end(arguments);
}

void browser_unload(struct browser *browser)
{
    for (struct screen *screen = browser->top; screen; screen = screen->below)
        outline_unload(&screen->outline);
}

static void follow_feed(struct browser *browser)
{
    struct screen *first = browser->top;
    for (; first->below; first = first->below) {
        if (!first->kind->follows_feed)
            return;
    }
    struct snapshot *snapshot =
        browser->paused ? NULL : atomic_exchange(&browser->feed->latest, NULL);
    if (!snapshot)
        return;
    browser_unload(browser);
    first->kind->adopt(first, snapshot);
}

/* Keys that are already waiting are served before anything is drawn. */
static int next_key(struct browser *browser)
{
    struct feed *feed = browser->feed;
    int key = terminal_read(0);
    while (!key && !(feed && feed->dismissed)) {
        if (feed)
            follow_feed(browser);
        browser_draw(browser);
        if (feed)
            pthread_mutex_unlock(&feed->symbols_lock);
        key = terminal_read(feed ? LIVE_TICK_MS : -1);
        if (feed)
            pthread_mutex_lock(&feed->symbols_lock);
    }
    browser->quitting |= !key || key == PRESS_HANG_UP;
    free(TAKE(browser->message));
    outline_load(&browser->top->outline);
    return key;
}

void browser_run(struct browser *browser, struct screen *screen, const struct screen_kind *kind)
{
    screen->kind = kind;
    screen->outline.source = &kind->source;
    screen->browser = browser;
    screen->below = browser->top;
    browser->top = screen;
    while (!screen->closing && !browser->quitting) {
        int key = next_key(browser);
        const struct binding *binding = screen_find_binding(screen, key);
        if (binding)
            binding->act(screen, key);
        else if (key > ' ' && key < PRESS_BACKSPACE)
            browser_say(browser, "%c does nothing here; ? lists the keys", key);
    }
    outline_deinit(&screen->outline);
    browser->top = screen->below;
    if (!browser->top)
        free(TAKE(browser->message));
}

struct error *browser_show(const struct browser_options *options, struct screen *screen,
                           const struct screen_kind *kind)
{
    struct browser browser = {.options = *options};
    TRY(terminal_open(options->colour));
    warnings_sort(options->warnings);
    if (options->warnings->list.count)
        browser_say(&browser, "Warning: %s", options->warnings->list.items[0].message);
    browser_run(&browser, screen, kind);
    terminal_close();
    return NULL;
}

/* Whether the key changed the text. */
static bool edit(char *text, size_t size, int key)
{
    size_t length = strlen(text);
    if (key == PRESS_BACKSPACE) {
        length = length ? utf8_cut(text, length - 1) : 0;
    } else if (key == CONTROL('U')) {
        length = 0;
    } else if (key >= ' ' && key < PRESS_UP && length + 1 < size) {
        text[length++] = (char)key;
    } else {
        return false;
    }
    text[length] = '\0';
    return true;
}

bool browser_ask(struct browser *browser, const char *prompt, char *text, size_t size,
                 void (*changed)(struct screen *screen))
{
    browser->prompt = prompt;
    browser->answer = text;
    int key;
    do {
        key = next_key(browser);
        if (edit(text, size, key) && changed)
            changed(browser->top);
    } while (key != PRESS_ENTER && key != PRESS_ESCAPE && !browser->quitting);
    browser->prompt = browser->answer = NULL;
    return key == PRESS_ENTER;
}
