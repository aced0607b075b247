#define NCURSES_WIDECHAR 1
#include "tui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <term.h>
#include <wchar.h>

#include "base/escape.h"
#include "base/file.h"
#include "tui/terminal_guard.h"

#define ESCAPE_DELAY_MS 25
#define OWN (-1) /* the terminal's own colour */

static const struct look {
    attr_t without_colour, with_colour;
    short text, ground;           /* of 8 colours */
    short rich_text, rich_ground; /* of 256 */
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {0, 0, OWN, OWN, OWN, OWN},
    [STYLE_FAINT] = {0, 0, OWN, OWN, 244, OWN},
    [STYLE_STRONG] = {A_BOLD, A_BOLD, OWN, OWN, OWN, OWN},
    [STYLE_TITLE] = {A_REVERSE, A_BOLD, COLOR_WHITE, COLOR_BLUE, 231, 24},
    [STYLE_HEADING] = {A_UNDERLINE, A_UNDERLINE, OWN, OWN, OWN, OWN},
    [STYLE_SORTED] = {A_UNDERLINE | A_BOLD, A_UNDERLINE | A_BOLD, COLOR_CYAN, OWN, 32, OWN},
    [STYLE_CURSOR] = {A_REVERSE, 0, COLOR_BLACK, COLOR_CYAN, 16, 153},
    [STYLE_KEY] = {A_BOLD, A_BOLD, COLOR_CYAN, OWN, 32, OWN},
    [STYLE_HOT] = {0, 0, COLOR_RED, OWN, COLOR_RED, OWN},
    [STYLE_WARM] = {0, 0, COLOR_GREEN, OWN, COLOR_GREEN, OWN},
    [STYLE_WARNING] = {A_BOLD, A_BOLD, COLOR_YELLOW, OWN, 166, OWN},
    [STYLE_MATCH] = {A_BOLD | A_UNDERLINE, 0, COLOR_WHITE, COLOR_MAGENTA, 231, 127},
    [STYLE_MARK] = {A_REVERSE, 0, COLOR_WHITE, COLOR_MAGENTA, 231, 127},
    [STYLE_PYTHON_BOX] = {0, 0, COLOR_WHITE, COLOR_BLUE, 16, 75},
    [STYLE_JAVA_BOX] = {0, 0, COLOR_BLACK, COLOR_MAGENTA, 16, 182},
    [STYLE_JAVASCRIPT_BOX] = {0, 0, COLOR_BLACK, COLOR_WHITE, 16, 80},
    [STYLE_KERNEL_BOX] = {0, 0, COLOR_BLACK, COLOR_GREEN, 16, 108},
    {0, 0, COLOR_BLACK, COLOR_GREEN, 16, 150},
    [STYLE_USER_BOX] = {0, 0, COLOR_BLACK, COLOR_YELLOW, 16, 209},
    {0, 0, COLOR_BLACK, COLOR_RED, 16, 215},
    {0, 0, COLOR_BLACK, COLOR_YELLOW, 16, 221},
    {0, 0, COLOR_BLACK, COLOR_RED, 16, 216},
    {0, 0, COLOR_BLACK, COLOR_YELLOW, 16, 179},
};

static const char *const glyphs[][2] = {
    [GLYPH_CLOSED] = {"+", "▸"},     [GLYPH_OPEN] = {"-", "▾"},      [GLYPH_ONWARD] = {">", "↳"},
    [GLYPH_STEM] = {"|", "│"},       [GLYPH_FORK] = {"|", "├"},      [GLYPH_LAST_FORK] = {"`", "└"},
    [GLYPH_RULE] = {"-", "─"},       [GLYPH_CUT] = {"~", "…"},       [GLYPH_DOT] = {"|", "·"},
    [GLYPH_DESCENDING] = {"v", "↓"}, [GLYPH_ASCENDING] = {"^", "↑"}, [GLYPH_EDGE] = {"|", "▏"},
    [GLYPH_RUNNING] = {"#", "▇"},    [GLYPH_RUNNABLE] = {"+", "▒"},  [GLYPH_LOST] = {"?", "?"},
    [GLYPH_SPAN] = {"=", "═"},       [GLYPH_BEGINNING] = {"[", "├"}, [GLYPH_ASIDE] = {".", "·"},
};

static const struct {
    int code, press;
} special_keys[] = {
    {KEY_UP, PRESS_UP},
    {KEY_DOWN, PRESS_DOWN},
    {KEY_LEFT, PRESS_LEFT},
    {KEY_RIGHT, PRESS_RIGHT},
    {KEY_PPAGE, PRESS_PAGE_UP},
    {KEY_NPAGE, PRESS_PAGE_DOWN},
    {KEY_HOME, PRESS_HOME},
    {KEY_END, PRESS_END},
    {KEY_BTAB, PRESS_BACK_TAB},
    {KEY_F(1), PRESS_F1},
    {KEY_ENTER, PRESS_ENTER},
    {'\r', PRESS_ENTER},
    {KEY_BACKSPACE, PRESS_BACKSPACE},
    {'\b', PRESS_BACKSPACE},
};

static const int noted_signals[] = {SIGWINCH, SIGTSTP, SIGCONT};

/* ncurses and signal handlers make this global by nature. */
static struct {
    SCREEN *screen;
    FILE *keyboard, *display;
    int wake_fd;
    bool unicode;
    attr_t attributes[STYLE_COUNT];
    struct output escaped;
    atomic_bool resized, suspended, continued, hung_up;
    struct sigaction previous[ARRAY_SIZE(noted_signals)];
} state;

static int open_display(void)
{
    int fd = isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;
    return isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
}

static int open_keyboard(void)
{
    return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

struct error *terminal_check(void)
{
    AUTO_CLOSE int display = open_display();
    AUTO_CLOSE int keyboard = open_keyboard();
    if (display < 0 || keyboard < 0)
        return error_create("there is no terminal to show the view on; use --stdio");
    int outcome;
    bool known = setupterm(NULL, display, &outcome) == OK;
    bool capable = known && tigetstr("cup");
    if (known)
        del_curterm(cur_term);
    if (capable)
        return NULL;
    return error_create("the terminal type '%s' %s; set TERM, or use --stdio", getenv("TERM") ?: "",
                        known ? "cannot move its cursor" : "is unknown");
}

void terminal_wake(void)
{
    eventfd_write(state.wake_fd, 1);
}

static void note_signal(int number)
{
    int saved = errno;
    *(number == SIGWINCH  ? &state.resized
      : number == SIGTSTP ? &state.suspended
                          : &state.continued) = true;
    terminal_wake();
    errno = saved;
}

static void choose_looks(bool colour)
{
    colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (int style = 0; style < STYLE_COUNT; style++) {
        const struct look *look = &looks[style];
        if (colour && COLORS >= 256)
            init_pair((short)(style + 1), look->rich_text, look->rich_ground);
        else if (colour)
            init_pair((short)(style + 1), look->text, look->ground);
        state.attributes[style] =
            colour ? look->with_colour | COLOR_PAIR(style + 1) : look->without_colour;
    }
}

static void start_guard(int display)
{
    static const char *const undoing[] = {"sgr0", "op", "cnorm", "rmkx", "rmcup"};
    AUTO_OUTPUT struct output farewell = OUTPUT_MEMORY;
    int outcome;
    setupterm(NULL, display, &outcome);
    for (size_t i = 0; i < ARRAY_SIZE(undoing); i++) {
        const char *sequence = tigetstr(undoing[i]) ?: "";
        output_bytes(&farewell, sequence, strcspn(sequence, "$")); /* without its padding */
    }
    del_curterm(cur_term);
    terminal_guard_begin(display, output_as_string(&farewell));
}

struct error *terminal_open(bool colour)
{
    TRY(terminal_check());
    setlocale(LC_CTYPE, "");
    state.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
    state.escaped = OUTPUT_MEMORY;
    state.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    state.keyboard = fdopen(open_keyboard(), "r");
    state.display = fdopen(open_display(), "w");
    if (state.wake_fd < 0 || !state.keyboard || !state.display)
        return error_system(errno, "cannot open the terminal");
    /* ncurses leaves alone the signals that have a handler by now. */
    start_guard(fileno(state.display));
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < ARRAY_SIZE(noted_signals); i++)
        sigaction(noted_signals[i], &action, &state.previous[i]);
    use_tioctl(true);
    state.screen = newterm(NULL, state.display, state.keyboard);
    if (!state.screen) {
        terminal_close();
        return error_create("cannot set up the terminal; use --stdio");
    }
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    choose_looks(colour);
    return NULL;
}

void terminal_close(void)
{
    if (state.screen) {
        endwin();
        delscreen(TAKE(state.screen));
    }
    terminal_guard_end();
    for (size_t i = 0; i < ARRAY_SIZE(noted_signals); i++)
        sigaction(noted_signals[i], &state.previous[i], NULL);
    fclose(TAKE(state.keyboard));
    fclose(TAKE(state.display));
    closep(&state.wake_fd);
    output_deinit(&state.escaped);
}

int terminal_width(void)
{
    return COLS;
}

int terminal_height(void)
{
    return LINES;
}

const char *terminal_glyph(enum glyph glyph)
{
    return glyphs[glyph][state.unicode];
}

static const char *escaped(const char *text)
{
    state.escaped.size = 0;
    escape_text(&state.escaped, text);
    return output_as_string(&state.escaped);
}

/* Takes a character from escaped text, and gives its columns. */
static int take_character(const char **text, wchar_t *character)
{
    uint32_t code = '?';
    size_t size = utf8_decode(*text, strnlen(*text, 4), &code);
    *text += MAX(size, 1);
    int width = code < 128 ? 1 : state.unicode ? wcwidth((wchar_t)code) : -1;
    *character = width < 0 ? L'?' : (wchar_t)code;
    return width < 0 ? 1 : width;
}

static int measure_escaped(const char *text, int most)
{
    int width = 0;
    for (wchar_t character; *text && width <= most;)
        width += take_character(&text, &character);
    return width;
}

int terminal_measure(const char *text)
{
    return measure_escaped(escaped(text), INT16_MAX);
}

int terminal_write(int y, int x, int width, enum style style, const char *text)
{
    width = MIN(width, COLS - x);
    if (width <= 0 || move(y, x) == ERR)
        return 0;
    text = escaped(text);
    bool cut = measure_escaped(text, width) > width;
    attrset(state.attributes[style]);
    int used = 0;
    while (*text) {
        wchar_t character;
        int needed = take_character(&text, &character);
        if (used + needed > width - cut)
            break;
        addnwstr(&character, 1);
        used += needed;
    }
    if (cut)
        addstr(terminal_glyph(GLYPH_CUT));
    return used + cut;
}

void terminal_fill(int y, int x, int width, enum style style)
{
    attrset(A_NORMAL);
    if (width > 0)
        mvhline(y, x, ' ' | state.attributes[style], width);
}

void terminal_show(int y, int x)
{
    curs_set(y >= 0);
    move(y >= 0 ? y : LINES - 1, y >= 0 ? MIN(x, COLS - 1) : 0);
    refresh();
}

void terminal_repaint(void)
{
    clearok(curscr, true);
}

static void suspend(void)
{
    endwin();
    struct sigaction ours;
    sigset_t stopping, before;
    sigemptyset(&stopping);
    sigaddset(&stopping, SIGTSTP);
    sigaddset(&stopping, SIGTTOU);
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    pthread_sigmask(SIG_UNBLOCK, &stopping, &before);
    raise(SIGTSTP);
    /* Continued in the background, this stops again instead of drawing over the shell. */
    reset_prog_mode();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    sigaction(SIGTSTP, &ours, NULL);
    state.continued = true;
}

/* Whether there were any. */
static bool follow_signals(void)
{
    if (atomic_exchange(&state.suspended, false))
        suspend();
    bool continued = atomic_exchange(&state.continued, false);
    if (!atomic_exchange(&state.resized, false) && !continued)
        return false;
    struct winsize size;
    if (!ioctl(fileno(state.display), TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    if (continued)
        reset_prog_mode();
    terminal_repaint();
    return true;
}

static int translate(int code)
{
    for (size_t i = 0; i < ARRAY_SIZE(special_keys); i++) {
        if (special_keys[i].code == code)
            return special_keys[i].press;
    }
    /* The rest of a sequence that terminfo lacks would act as keys of their own. */
    int next = code == PRESS_ESCAPE ? getch() : ERR;
    if (next == '[' || next == 'O') {
        while ((next = getch()) != ERR && next < '@')
            continue;
        return next == 'H' ? PRESS_HOME : next == 'F' ? PRESS_END : PRESS_NONE;
    }
    if (next != ERR)
        ungetch(next);
    return code > 0 && code < PRESS_UP ? code : PRESS_NONE;
}

int terminal_read(int timeout_ms)
{
    terminal_guard_trim();
    if (follow_signals())
        return PRESS_NONE;
    int code = getch();
    if (code != ERR)
        return translate(code);
    struct pollfd watched[] = {{fileno(state.keyboard), POLLIN}, {state.wake_fd, POLLIN}};
    poll(watched, ARRAY_SIZE(watched), timeout_ms);
    eventfd_read(state.wake_fd, &(eventfd_t){0});
    state.hung_up = watched[0].revents & (POLLHUP | POLLERR | POLLNVAL);
    if (state.hung_up)
        return PRESS_HANG_UP;
    return follow_signals() ? PRESS_NONE : translate(getch());
}

bool terminal_has_hung_up(void)
{
    return state.hung_up;
}

void terminal_withheld(struct output *text)
{
    terminal_guard_withheld(text);
}
