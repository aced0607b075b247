#include "cli/options/config_keys.h"

#include <fnmatch.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "cli/config/config_syntax.h"
#include "cli/options/command.h"

#define RECORD_MODES CHOICES("auto", "fp", "dwarf", "lbr")

static const struct option shared_keys[] = {
    {OPTION_STRING, .config = "buildid.dir", .argument = "DIR",
     .help = "The cache of recorded binaries (default: ~/.debug)."},
    {OPTION_ENUM, .config = "call-graph.record-mode", .choices = RECORD_MODES,
     .help = "How -g takes stacks."},
    {OPTION_ENUM, .config = "record.call-graph", .choices = RECORD_MODES,
     .help = "call-graph.record-mode, for record alone."},
    {OPTION_ENUM, .config = "top.call-graph", .choices = RECORD_MODES,
     .help = "call-graph.record-mode, for top alone."},
    {OPTION_UNSIGNED, .config = "call-graph.dump-size", .argument = "BYTES",
     .help = "How much of the stack a dwarf sample copies."},
    {OPTION_ENUM, .config = "call-graph.print-type",
     .choices = CHOICES("graph", "fractal", "flat", "folded", "none"),
     .help = "How call chains are shown."},
    {OPTION_ENUM, .config = "call-graph.order", .choices = CHOICES("caller", "callee"),
     .help = "Which end of a call chain comes first."},
    {OPTION_ENUM, .config = "call-graph.sort-key",
     .choices = CHOICES("function", "address", "srcline"),
     .help = "What makes two frames of a call chain the same."},
    {OPTION_DECIMAL, .config = "call-graph.threshold", .argument = "PERCENT",
     .help = "Hide call chains below this share."},
    {OPTION_UNSIGNED, .config = "call-graph.print-limit", .argument = "N",
     .help = "Show at most this many lines of call chains for an entry; 0 is no limit."},
    {OPTION_ENUM, .config = "color.ui",
     .choices = CHOICES("auto", "always", "never", "true", "false", "on", "off", "yes", "no"),
     .help = "Whether text has colour. auto, true, on and yes mean on a terminal."},
    {OPTION_STRING, .config = "core.pager", .argument = "COMMAND",
     .help = "The pager (default: $PAGER, or else pager or less)."},
    {OPTION_FLAG, .config = "pager.*", .help = "Whether the command named * uses the pager."},
    {OPTION_FLAG, .config = "tui.*",
     .help = "Whether the command named * opens its terminal view, or prints text."},
    {0},
};

/* perf's keys that stint has no use for, unless a row names one. */
static const char perf_keys[] =
    "addr2line.* annotate.* arm-spe.* auxtrace.* buildid-cache.* call-graph.value colors.* "
    "convert.* core.addr2line-* core.proc-map-timeout daemon.* diff.* ftrace.* gtk.* help.* hist.* "
    "intel-pt.* itrace.* kmem.* llvm.* man.* record.aio record.build-id record.debuginfod "
    "report.children report.group report.percent-limit report.queue-size report.skip-empty "
    "report.sort_order samples.* scripts.* session-* stat.big-num stat.bpf-counter-events "
    "stat.no-csv-summary trace.add_events trace.args_alignment trace.no_inherit "
    "trace.show_* trace.summary-mode trace.tracepoint_beautifiers ui.* unwind.*";

static bool key_matches(const char *pattern, const char *key)
{
    return config_key_equals(pattern, key) || !fnmatch(pattern, key, FNM_CASEFOLD);
}

static void add_key(config_key_list *keys, const struct option *row)
{
    vector_for_each (known, keys) {
        if (!strcmp((*known)->config, row->config))
            return;
    }
    vector_push(keys, row);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp((*(const struct option *const *)a)->config,
                  (*(const struct option *const *)b)->config);
}

config_key_list config_keys(void)
{
    config_key_list keys = {0};
    for (const struct option *row = shared_keys; row->kind; row++)
        add_key(&keys, row);
    for (const struct command *const *command = commands; *command; command++) {
        FOR_EACH_OPTION (*command, group, row) {
            if (row->config)
                add_key(&keys, row);
        }
    }
    vector_sort(&keys, compare_keys);
    return keys;
}

const struct option *config_key_find(const char *key)
{
    AUTO_VECTOR config_key_list keys = config_keys();
    vector_for_each (row, &keys) {
        if (key_matches((*row)->config, key))
            return *row;
    }
    return NULL;
}

/* `value` as the row spells it, since letter case does not matter among its choices. */
static const char *spelling_of(const struct option *row, const char *value)
{
    for (const char *const *choice = row->choices; choice && *choice; choice++) {
        if (!strcasecmp(*choice, value))
            return *choice;
    }
    return value;
}

static bool is_perfs(const char *key)
{
    CLEANUP(string_list_deinit) string_list patterns = {0};
    string_list_split(&patterns, perf_keys, " ");
    vector_for_each (pattern, &patterns) {
        if (key_matches(*pattern, key))
            return true;
    }
    return false;
}

static struct error *unknown_key(const char *key)
{
    struct suggestions suggestions = {.typed = key};
    AUTO_VECTOR config_key_list keys = config_keys();
    vector_for_each (row, &keys)
        suggestions_offer(&suggestions, (*row)->config);
    return suggestions_advise(&suggestions, error_usage("unknown key '%s'", key), "",
                              "'stint config --keys' lists the keys");
}

/* Stores the value in a command's settings, which are then thrown away. */
static struct error *try_in_command(const struct option *wanted, const char *value)
{
    for (const struct command *const *each = commands; *each; each++) {
        FOR_EACH_OPTION (*each, group, row) {
            if (row != wanted)
                continue;
            char *settings = command_settings_create(*each);
            struct error *error = option_store(row, settings + group->offset + row->offset, value);
            command_settings_destroy(*each, settings);
            return error;
        }
    }
    union {
        uint64_t number;
        double decimal;
        const char *text;
    } field;
    return option_store(wanted, &field, value);
}

struct error *config_key_check(const char *key, const char *value)
{
    const struct option *row = config_key_find(key);
    if (!row)
        return is_perfs(key) ? NULL : unknown_key(key);
    struct error *error = value ? try_in_command(row, spelling_of(row, value)) : NULL;
    return error ? error_wrap(error, "%s", key) : NULL;
}

struct error *config_key_accept(const char *key, const char **value)
{
    TRY(config_key_check(key, *value));
    const struct option *row = config_key_find(key);
    *value = row ? spelling_of(row, *value) : *value;
    return NULL;
}
