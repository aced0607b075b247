/* A stack of screens on the terminal. A screen is an outline with a table of operations; the
 * browser draws the bars around it, and serves the keys that all screens share. */
#pragma once

#include "base/warnings.h"
#include "tui/outline.h"

struct screen;
struct snapshot;

/* Key handling, the help, the menu and the bottom line all read these rows. */
struct binding {
    int keys[3];
    const char *name; /* of the keys; NULL leaves the row out of the help */
    const char *help;
    void (*act)(struct screen *screen, int key);
    const char *hint; /* a word for the bottom line, or NULL */
};

struct screen_kind {
    struct outline_source source;
    const struct binding *bindings; /* ends with a zeroed row; wins over the shared ones */
    /* The rest may be NULL. */
    /* What is shown, for the title, and how, for the line under it. */
    void (*describe)(struct screen *screen, struct output *subject, struct output *manner);
    /* The line about the cursor's row, if that is to be more than its name. */
    void (*detail)(struct screen *screen, struct output *text);
    /* Takes the place of outline_draw. */
    void (*draw)(struct screen *screen, int top, int height);
    /* Undoes one zoom, and says whether there was any. */
    bool (*zoom_out)(struct screen *screen);
    /* Of the first screen: takes over a reference to a live view's latest data. */
    void (*adopt)(struct screen *screen, struct snapshot *snapshot);
    bool follows_feed; /* live data waits while a screen without this is on top */
    bool is_list;      /* has no headings, and only the keys that move and filter */
};

/* It is the first member of each screen's own struct. */
struct screen {
    struct outline outline;
    const struct screen_kind *kind;
    struct browser *browser;
    struct screen *below;
    const struct binding *bindings; /* beside those of its kind; may be NULL */
    const char *caption;            /* makes it a panel at the foot of the screen below */
    bool closing;
};

struct browser_options {
    const char *title;  /* the command, and what it reads */
    const char *header; /* the recording's description, or NULL */
    struct warnings *warnings;
    bool colour;
};

struct browser {
    struct browser_options options;
    struct feed *feed; /* NULL unless it is live */
    struct screen *top;
    bool paused, hides_headings, quitting;
    char *message; /* until the next key */
    int page;      /* how many rows fit */
    const char *prompt, *answer;
};

/* Serves keys until the screen is closed, and then frees its outline. The terminal is open. */
void browser_run(struct browser *browser, struct screen *screen, const struct screen_kind *kind);
/* Opens the terminal for one first screen. */
MUST_CHECK struct error *browser_show(const struct browser_options *options, struct screen *screen,
                                      const struct screen_kind *kind);
/* Unloads all screens, before a change to data that they may share. */
void browser_unload(struct browser *browser);

PRINTF_LIKE(2, 3) void browser_say(struct browser *browser, const char *format, ...);
/* Edits `text` on the bottom line, calling `changed`, unless NULL, as it goes. Esc gives false. */
bool browser_ask(struct browser *browser, const char *prompt, char *text, size_t size,
                 void (*changed)(struct screen *screen));

/* chrome.c */
void browser_draw(struct browser *browser);
/* Shows at once that something slow has begun. */
void browser_show_busy(const char *text);
/* Adds a part to a line of parts. */
PRINTF_LIKE(2, 3) void phrase_add(struct output *line, const char *format, ...);

/* keys.c: the tables that apply to a screen, the strongest first, ending with NULL. */
#define MOST_BINDING_TABLES 6
void screen_bindings(const struct screen *screen,
                     const struct binding *tables[MOST_BINDING_TABLES]);
/* NULL if the key does nothing. */
const struct binding *screen_find_binding(const struct screen *screen, int key);

/* list_screen.c */
struct list_item {
    const char *label; /* may be NULL */
    const char *text;
};

typedef VECTOR(struct list_item) item_list;

/* The index of the item that the user picks, or -1. */
int browser_choose(struct browser *browser, const char *caption, const item_list *items,
                   size_t current);
void browser_show_list(struct browser *browser, const char *subject, const item_list *items);
/* Long lines are folded. */
void browser_show_text(struct browser *browser, const char *subject, const char *text);
void browser_show_warnings(struct browser *browser, const char *subject, struct warnings *warnings);
