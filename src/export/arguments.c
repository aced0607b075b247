#include "export/arguments.h"

#include "tracepoint/format.h"

/* The options whose value may be the next word. One that is missing here makes its value look like
 * the workload's name, so the line ends too early and nothing leaks. */
struct syntax {
    const char *command;
    bool records; /* by itself, without the word "record" after it */
    const char *letters;
    const char *names; /* besides the common ones; a blank before and after each */
};

static const char common_names[] =
    " buildid-dir call-graph cgroup clockid cpu event filter max-size mmap-pages output pid "
    "switch-max-files tid uid ";

static const struct syntax syntaxes[] = {
    {.command = "record",
     .records = true,
     .letters = "cCDeFGjkmoprtu",
     .names =
         " affinity branch-filter clang-opt clang-path control count delay freq func mmap-flush "
         "num-thread-synthesize pfm-events proc-map-timeout realtime repeat switch-output-event "
         "synth versus vmlinux "},
    {.command = "spans",
     .records = true,
     .letters = "CgGikmopstu",
     .names =
         " archive begin by comms dsos duration end focus func ignore input kallsyms key "
         "max-stack percent-limit save slowest sort stacks symbol-filter symbols symfs time via "
         "vmlinux "},
    {.command = "trace", .letters = "CeFGkmoptu", .names = " expr pf "},
};

/* For perf's wrappers of record, such as `perf mem record`, in which the letters differ. */
static const struct syntax other_syntax = {.letters = "eo", .names = ""};

static const struct syntax *find_syntax(const char *command)
{
    for (size_t i = 0; i < ARRAY_SIZE(syntaxes); i++) {
        if (!strcmp(syntaxes[i].command, command))
            return &syntaxes[i];
    }
    return &other_syntax;
}

static bool takes_next_word(const struct syntax *syntax, const char *option)
{
    if (option[1] == '-') {
        AUTO_FREE char *name = xasprintf(" %s ", option + 2);
        return strstr(common_names, name) || strstr(syntax->names, name);
    }
    /* The rest of a bundle is the value of its first letter that takes or may take one. */
    for (const char *letter = option + 1; *letter && !strchr("ISz", *letter); letter++) {
        if (strchr(syntax->letters, *letter))
            return !letter[1];
    }
    return false;
}

/* The place of the next word that is neither an option nor its value. It may be past the end. */
static size_t skip_options(const string_list *words, size_t at, const struct syntax *syntax)
{
    while (at < words->count && words->items[at][0] == '-' && words->items[at][1]) {
        const char *option = words->items[at++];
        if (!strcmp(option, "--"))
            break;
        at += takes_next_word(syntax, option);
    }
    return at;
}

static size_t find_workload(const string_list *words)
{
    size_t command = skip_options(words, 1, &other_syntax);
    if (command >= words->count)
        return command;
    const struct syntax *syntax = find_syntax(words->items[command]);
    size_t next = skip_options(words, command + 1, syntax);
    if (syntax->records)
        return next;
    bool wraps_record = next < words->count && !strcmp(words->items[next], "record");
    return wraps_record ? skip_options(words, next + 1, syntax) : command;
}

static bool holds_arguments(const struct trace_field *field)
{
    return (field->kind == TRACE_FIELD_STRING || field->kind == TRACE_FIELD_ARRAY) &&
           (strstr(field->name, "argv") || strstr(field->name, "envp") ||
            strstr(field->name, "cmdline"));
}

void arguments_hide(struct recording_info *info)
{
    string_list *words = &info->command_line;
    for (size_t kept = find_workload(words) + 1; words->count > kept;)
        free(words->items[--words->count]);
    info->command_line_is_final = true;
    trace_formats_hide_fields(info->formats, holds_arguments);
}
