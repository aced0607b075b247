/* The screen and the keyboard: all that the views know of ncurses. A process has one terminal, and
 * one thread uses it at a time. Text is UTF-8 and untrusted; it is escaped here. */
#pragma once

#include "base/output.h"

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_TITLE,
    STYLE_HEADING,
    STYLE_SORTED,
    STYLE_CURSOR,
    STYLE_KEY,
    STYLE_HOT,
    STYLE_WARM,
    STYLE_WARNING,
    STYLE_MATCH,
    STYLE_MARK,
    STYLE_PYTHON_BOX,
    STYLE_JAVA_BOX,
    STYLE_JAVASCRIPT_BOX,
    STYLE_KERNEL_BOX, /* and the next */
    STYLE_USER_BOX = STYLE_KERNEL_BOX + 2,
    STYLE_COUNT = STYLE_USER_BOX + 5,
};

/* Each is one column wide, and has an ASCII form. */
enum glyph {
    GLYPH_CLOSED,
    GLYPH_OPEN,
    GLYPH_ONWARD,
    GLYPH_STEM,
    GLYPH_FORK,
    GLYPH_LAST_FORK,
    GLYPH_RULE,
    GLYPH_CUT,
    GLYPH_DESCENDING,
    GLYPH_ASCENDING,
    GLYPH_DOT,
    GLYPH_EDGE,
    GLYPH_RUNNING,
    GLYPH_RUNNABLE,
    GLYPH_LOST,
    GLYPH_SPAN,
    GLYPH_BEGINNING,
    GLYPH_ASIDE,
};

/* Any other key is its byte. */
enum press {
    PRESS_NONE = 0, /* the time ran out, the size changed, or terminal_wake was called */
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_UP = 256,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_F1,
    PRESS_HANG_UP, /* the terminal is gone */
};

#define CONTROL(letter) ((letter)&31)

/* Why terminal_open would fail, if it would. */
MUST_CHECK struct error *terminal_check(void);
/* Until terminal_close, this process and the children that it starts cannot disturb the screen:
 * see terminal_guard.h. */
MUST_CHECK struct error *terminal_open(bool colour);
void terminal_close(void);

int terminal_width(void);
int terminal_height(void);
const char *terminal_glyph(enum glyph glyph);
/* The columns that terminal_write needs for the text. */
int terminal_measure(const char *text);
/* Writes at most `width` columns, marking a cut, and returns how many. */
int terminal_write(int y, int x, int width, enum style style, const char *text);
void terminal_fill(int y, int x, int width, enum style style);
/* Sends what has changed. The caret is shown at (y, x) unless y is negative. */
void terminal_show(int y, int x);
void terminal_repaint(void);

/* An enum press or a byte. A negative timeout waits for ever. */
int terminal_read(int timeout_ms);
/* Whether terminal_read has given PRESS_HANG_UP. On any thread. */
bool terminal_has_hung_up(void);
/* Ends a wait in terminal_read. Safe across threads. */
void terminal_wake(void);
/* Appends the end of what has been kept off the screen. */
void terminal_withheld(struct output *text);
