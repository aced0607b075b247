/* The choice between a terminal view and text. */
#pragma once

#include "cli/options/command.h"
#include "tui/browser.h"

enum view_choice {
    VIEW_DEFAULT,
    VIEW_TEXT,
    VIEW_TERMINAL,
};

/* Over an enum view_choice: --tui and --stdio, of which the later wins. */
extern const struct option view_option_rows[];
/* Over an enum colour_choice: --stdio-color. */
extern const struct option colour_option_rows[];

/* Sets `choice` to one of the two. Without a flag the view opens on a terminal if tui.COMMAND, or
 * else `by_default`, says so. `text_flag` names a flag that was given and needs text, or is NULL.
 */
MUST_CHECK struct error *view_choose(enum view_choice *choice, bool by_default,
                                     const char *text_flag, const struct invocation *invocation);

/* The title is the command's name, and then `paths` or, if that is NULL or empty, its operands.
 * Free it with view_options_deinit. */
struct browser_options view_options(const struct invocation *invocation, const string_list *paths);
void view_options_deinit(struct browser_options *options);
