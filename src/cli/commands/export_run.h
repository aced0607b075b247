/* Runs an export format, for `export` and for `data convert`. */
#pragma once

#include "cli/options/input.h"
#include "export/format.h"

#define EXPORT_ARGUMENTS_HELP "Keep the arguments of the recorded program, which may hold secrets."

struct export_settings {
    struct input_options input;
    struct filter filter;
    struct export_options options;
    const char *output; /* NULL for standard output */
};

/* Refuses what the format would ignore. Leaves the whole result or nothing, even when a signal ends
 * the run. */
MUST_CHECK struct error *export_run(const struct export_format *format,
                                    const struct export_settings *settings,
                                    struct invocation *invocation);
