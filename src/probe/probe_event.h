/* The text of an event that is a probe for one run: its kind, its file and its point. */
#pragma once

#include "probe/search.h"

/* The pointers are into the text. */
struct probe_event {
    bool in_kernel, is_return;
    const char *path; /* not terminated; NULL in the kernel, and for a marker that names no file */
    size_t path_length;
    const char *point; /* followed by any arguments */
    size_t point_length;
};

/* False unless `text` starts like such an event. A uprobe without a PATH gets an empty point. */
bool probe_event_parse(const char *text, struct probe_event *event);
/* Whether these are the texts of a function's entry and of the same function's return. */
bool probe_events_pair_up(const char *entry, const char *exit);

/* Turns [PATH:]SYMBOL [ARGUMENT]... into the two events that time it, for the caller to free.
 * Without a PATH the function is sought in the subject's files, and then in the kernel. The PATH
 * "kernel" means only there. */
MUST_CHECK struct error *function_probes_choose(const char *function, struct probe_subject subject,
                                                char **entry_probe, char **return_probe);
