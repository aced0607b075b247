/* What every command that reads recordings shares: its options, and opening what they name. */
#pragma once

#include "analysis/narrow/narrowing.h"
#include "cli/options/command.h"
#include "cli/options/store_options.h"
#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"

struct input_options {
    string_list paths;
    bool force;
    struct image_options images;
    struct narrowing narrowing;
    struct store_selection selection;
};

/* -i and -f; where symbols come from; and --during and the like. Over a struct input_options. */
extern const struct option input_option_rows[];
extern const struct option symbol_option_rows[];
extern const struct option narrowing_option_rows[];
/* The `parse` of --duration. */
MUST_CHECK struct error *option_parse_least_duration(void *field, const char *value);
/* Over a struct filter. Every command that filters has the second: --focus and the like. */
extern const struct option filter_option_rows[];
extern const struct option frame_option_rows[];
extern const struct option weight_option_rows[];
/* The `parse` of rows that take names. */
MUST_CHECK struct error *filter_parse_names(void *field, const char *value);

struct inputs {
    struct catalog *catalog;
    string_list paths; /* at least one, with folders of recordings expanded */
    bool force;
    struct narrowing narrowing;
    struct meter *meter;
};

/* Without -i the input is perf.data, or standard input if that is a pipe. A long read shows its
 * progress when stderr is a terminal. */
MUST_CHECK struct error *inputs_open(struct inputs *inputs, const struct input_options *options,
                                     struct invocation *invocation);
struct recording_set inputs_recordings(const struct inputs *inputs);
/* For a command that takes one recording only. */
MUST_CHECK struct error *inputs_open_single(struct inputs *inputs, struct recording **recording);
/* For a command that writes its result while it reads. */
void inputs_hide_progress(struct inputs *inputs);
void inputs_deinit(struct inputs *inputs);
