/* For a build without ncursesw. Nothing else is called once opening has failed. */
#include "tui/terminal.h"

struct error *terminal_check(void)
{
    return error_create("this stint was built without ncursesw, so it has no terminal views; use "
                        "--stdio, or build it with -Dtui=enabled");
}

struct error *terminal_open(UNUSED bool colour)
{
    return terminal_check();
}

void terminal_close(void)
{
}

int terminal_width(void)
{
    return 0;
}

int terminal_height(void)
{
    return 0;
}

const char *terminal_glyph(UNUSED enum glyph glyph)
{
    return "";
}

int terminal_measure(UNUSED const char *text)
{
    return 0;
}

int terminal_write(UNUSED int y, UNUSED int x, UNUSED int width, UNUSED enum style style,
                   UNUSED const char *text)
{
    return 0;
}

void terminal_fill(UNUSED int y, UNUSED int x, UNUSED int width, UNUSED enum style style)
{
}

void terminal_show(UNUSED int y, UNUSED int x)
{
}

void terminal_repaint(void)
{
}

int terminal_read(UNUSED int timeout_ms)
{
    return PRESS_HANG_UP;
}

bool terminal_has_hung_up(void)
{
    return false;
}

void terminal_wake(void)
{
}

void terminal_withheld(UNUSED struct output *text)
{
}
