/* The observer that shows a trace's summary in the terminal: as it forms, or for a recording once
 * it is complete. */
#pragma once

#include "analysis/syscalls/syscall_collector.h"
#include "tui/screens/syscall_screen.h"

struct syscall_browser {
    struct syscall_screen screen;
    struct browser_options options;
    struct syscall_observer observer;
    struct syscall_collector collector;
    struct feed feed;
    struct syscall_snapshot *last;
    bool live;
};

/* Initialise `screen` first. Afterwards, run a trace into `collector`. The browser must not move.
 * On an error there is nothing to finish. */
MUST_CHECK struct error *syscall_browser_open(struct syscall_browser *browser,
                                              const struct browser_options *options,
                                              struct syscall_collector_options collecting,
                                              bool live);
/* With `show` the result stays until the user leaves. Frees everything. */
MUST_CHECK struct error *syscall_browser_finish(struct syscall_browser *browser, bool show,
                                                int status);
