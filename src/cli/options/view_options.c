#include "cli/options/view_options.h"

#include "base/file.h"
#include "cli/process/pager.h"

static struct error *choose_terminal(void *field, UNUSED const char *value)
{
    *(enum view_choice *)field = VIEW_TERMINAL;
    return NULL;
}

static struct error *choose_text(void *field, UNUSED const char *value)
{
    *(enum view_choice *)field = VIEW_TEXT;
    return NULL;
}

const struct option view_option_rows[] = {
    {OPTION_CALLBACK, 0, "tui", NULL, 0, "Browse the result in the terminal; ? lists the keys.",
     choose_terminal},
    {OPTION_CALLBACK, 0, "stdio", NULL, 0, "Print text.", choose_text},
    {0},
};

const struct option colour_option_rows[] = {
    {OPTION_ENUM, 0, "stdio-color", "WHEN", 0, "Whether text has colour, in place of color.ui.",
     .choices = CHOICES("always", "never", "auto"),
     .values = (const int[]){COLOUR_ALWAYS, COLOUR_NEVER, COLOUR_AUTO}, .implied = "always",
     .takes_next_word = true},
    {0},
};

struct error *view_choose(enum view_choice *choice, bool by_default, const char *text_flag,
                          const struct invocation *invocation)
{
    if (*choice == VIEW_TERMINAL && text_flag)
        return error_usage("--tui does not go with %s; leave one of them out", text_flag);
    if (*choice != VIEW_DEFAULT)
        return *choice == VIEW_TERMINAL ? terminal_check() : NULL;
    *choice = VIEW_TEXT;
    AUTO_FREE char *key = xasprintf("tui.%s", invocation->command->name);
    if (text_flag || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
        !configuration_boolean(invocation->configuration, key, by_default))
        return NULL;
    CLEANUP(error_destroyp) struct error *obstacle = terminal_check();
    if (obstacle)
        warnings_add(invocation->warnings, "terminal", "%s", obstacle->message);
    else
        *choice = VIEW_TERMINAL;
    return NULL;
}

struct browser_options view_options(const struct invocation *invocation, const string_list *paths)
{
    AUTO_OUTPUT struct output title = OUTPUT_MEMORY;
    output_printf(&title, "stint %s", invocation->command->name);
    bool has_paths = paths && paths->count;
    char **words = has_paths ? paths->items : invocation->argv;
    for (size_t i = 0; i < (has_paths ? paths->count : (size_t)invocation->argc); i++)
        output_printf(&title, " %s", path_base_name(words[i]));
    return (struct browser_options){.title = output_take_string(&title),
                                    .warnings = invocation->warnings,
                                    .colour = colour_wanted(invocation)};
}

void view_options_deinit(struct browser_options *options)
{
    free((char *)TAKE(options->title));
}
