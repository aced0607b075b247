/* The options that the commands that capture perf events share. */
#pragma once

#include "capture/sample/recorder.h"
#include "cli/options/command.h"
#include "cli/options/target_options.h"
#include "perfdata/saver.h"

#define PAYLOAD_HELP                                                                               \
    "Keep the bytes that tracepoints such as sys_enter_write copy from the program."

struct capture_options {
    struct target_options target;
    struct event_options events;
    struct sampling_options sampling;
    struct control_options control;
    bool stacks; /* -g, whose kind the configuration may choose */
};

/* Over a struct capture_options: -F, -c, -g, --call-graph and -m. The command's `release` calls
 * event_options_deinit. */
extern const struct option sampling_option_rows[];
/* The parsers of --call-graph (a struct call_graph_spec) and -m (a uint64_t of bytes), for commands
 * that give those other letters. */
struct error *option_parse_call_graph(void *field, const char *value);
struct error *option_parse_ring_size(void *field, const char *value);
/* Of a uint64_t that is not 0. */
struct error *option_parse_positive(void *field, const char *value);

/* Completes `sampling` from -g and the configuration, as capture_open does. */
MUST_CHECK struct error *capture_settle(struct capture_options *options,
                                        const struct invocation *invocation);

struct save_options {
    struct saver_options saver;
    bool quiet, no_cache;
    int verbose;
    bool workload_to_stderr; /* the command prints data on standard output afterwards */
};

/* Over a struct save_options: -o, -z, -q, -N, --switch-output and the like. */
extern const struct option save_option_rows[];
