#include "base/escape.h"
#include "cli/options/command.h"
#include "probe/listing.h"

struct settings {
    string_list add, definitions, remove, variables;
    const char *list, *functions, *lines;
    struct probe_target_options target;
    const char *filter, *source_folder;
    uint64_t most_places;
    bool force, dry_run, quiet, externs, no_demangle;
    int verbose;
};

#define AT(field) offsetof(struct settings, field)
#define USUAL_FUNCTIONS "!_*"

static const struct option actions[] = {
    {OPTION_LIST, 'a', "add", "PROBE", AT(add), "Add a probe"},
    {OPTION_LIST, 'd', "del", "GLOB", AT(remove), "Remove the probes that match [GROUP:]EVENT"},
    {OPTION_STRING, 'l', "list", "GLOB", AT(list), "List the probes", .implied = "*",
     .takes_next_word = true},
    {OPTION_STRING, 'F', "funcs", "GLOB", AT(functions), "List the functions and USDT markers",
     .implied = USUAL_FUNCTIONS, .takes_next_word = true},
    {OPTION_STRING, 'L', "line", "RANGE", AT(lines),
     "Show the source of FUNCTION or FILE[:FIRST-LAST], numbering the lines that can be probed"},
    {OPTION_LIST, 'V', "vars", "POINT", AT(variables), "List the variables at a probe point"},
    {OPTION_LIST, 'D', "definition", "PROBE", AT(definitions),
     "Print the lines that would make a probe in tracefs"},
    {0},
};

static const struct option options[] = {
    {OPTION_STRING, 'x', "exec", "FILE", AT(target.binary), "Probe this program or library"},
    {OPTION_STRING, 'm', "module", "NAME", AT(target.module), "Look only in this loaded module"},
    {OPTION_STRING, 'k', "vmlinux", "FILE", AT(target.vmlinux),
     "Take the kernel's debug information from this file"},
    {OPTION_STRING, 's', "source", "DIR", AT(source_folder), "Look for source files here"},
    {OPTION_FLAG, 'f', "force", NULL, AT(force), "Number an event whose name is taken"},
    {OPTION_FLAG, 'n', "dry-run", NULL, AT(dry_run), "Change nothing"},
    {OPTION_FLAG, 0, "no-inlines", NULL, AT(target.no_inlines), "Leave inlined bodies out"},
    {OPTION_UNSIGNED, 0, "max-probes", "N", AT(most_places),
     "Allow one probe this many places (default 128)"},
    {OPTION_STRING, 0, "filter", "GLOB", AT(filter),
     "Narrow --funcs or --vars; globs combine with !, & and |"},
    {OPTION_FLAG, 0, "externs", NULL, AT(externs), "Show the file's globals in --vars too"},
    {OPTION_FLAG, 0, "no-demangle", NULL, AT(no_demangle), "Show symbols as they are in --funcs"},
    {OPTION_FLAG, 'q', "quiet", NULL, AT(quiet), "Do not say what was added or removed"},
    {OPTION_COUNT, 'v', "verbose", NULL, AT(verbose), "Also show the lines written to tracefs"},
    {0},
};

static void write_definitions(const struct probe_sites *sites, struct output *output)
{
    vector_for_each (site, &sites->list) {
        AUTO_OUTPUT struct output line = OUTPUT_MEMORY;
        probe_site_format(site, &line);
        escape_text(output, output_as_string(&line));
        output_char(output, '\n');
    }
}

static struct error *remove_probes(const struct settings *settings, const char *filter,
                                   struct output *messages)
{
    CLEANUP(probe_sites_deinit) struct probe_sites sites = {0};
    TRY(probe_registry_read(&sites));
    struct error *error = NULL;
    bool found = false;
    vector_for_each (site, &sites.list) {
        if (!probe_site_starts_event(&sites, site) || !probe_filter_accepts_site(filter, site))
            continue;
        found = true;
        struct error *refusal = settings->dry_run ? NULL : probe_registry_remove(site);
        if (!refusal && !settings->quiet)
            output_printf(messages, "%s event: %s:%s\n",
                          settings->dry_run ? "Would remove" : "Removed", site->group, site->name);
        error = error_first(error, refusal);
    }
    /* Clearing the way for an --add, or clearing everything, needs nothing to be there. */
    if (found || settings->add.count || !strcmp(filter, "*"))
        return error;
    return error_create("no probe matches '%s'; 'stint probe --list' shows them", filter);
}

static struct error *plan_all(struct probe_plan *plan, const string_list *texts)
{
    vector_for_each (text, texts) {
        CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
        TRY(probe_definition_parse(*text, &definition));
        TRY(probe_plan_add(plan, &definition));
    }
    return NULL;
}

static struct error *add_probes(const struct settings *settings, struct probe_plan *plan,
                                struct probe_sites *existing, struct output *messages)
{
    if (settings->dry_run) {
        error_discard(probe_registry_read(existing));
    } else {
        TRY(probe_registry_check(plan->target->is_kernel));
        TRY(probe_registry_read(existing));
    }
    TRY(plan_all(plan, &settings->add));
    if (settings->verbose)
        write_definitions(&plan->sites, messages);
    if (!settings->dry_run)
        TRY(probe_registry_add(&plan->sites));
    if (settings->quiet)
        return NULL;
    output_printf(messages, "%s new event%s:\n", settings->dry_run ? "Would add" : "Added",
                  plural(plan->sites.list.count));
    probe_list_plan(plan, messages);
    const struct probe_site *last = vector_last(&plan->sites.list);
    if (!settings->dry_run)
        output_printf(messages, "\nRecord it with: stint record -e %s:%s -- COMMAND\n", last->group,
                      last->name);
    return NULL;
}

static struct error *act(const struct settings *settings, struct warnings *warnings,
                         struct output *output, struct output *messages)
{
    CLEANUP(probe_sites_deinit) struct probe_sites existing = {0};
    if (settings->list) {
        TRY(probe_registry_read(&existing));
        probe_list_sites(&existing, settings->list, output);
        return NULL;
    }
    vector_for_each (filter, &settings->remove)
        TRY(remove_probes(settings, *filter, messages));
    if (settings->remove.count && !settings->add.count)
        return NULL;

    CLEANUP(probe_target_deinit) struct probe_target target = {0};
    TRY(probe_target_init(&target, &settings->target));
    if (settings->functions) {
        bool usual = !strcmp(settings->functions, USUAL_FUNCTIONS);
        const char *filter = !usual                  ? settings->functions
                             : settings->no_demangle ? "*"
                                                     : USUAL_FUNCTIONS;
        return probe_list_functions(&target, settings->filter ? settings->filter : filter,
                                    settings->no_demangle, output);
    }
    if (settings->lines)
        return probe_list_lines(&target, settings->lines, settings->source_folder, output);
    vector_for_each (point, &settings->variables)
        TRY(probe_list_variables(&target, *point, settings->filter ? settings->filter : "*",
                                 settings->externs, output));
    CLEANUP(probe_plan_deinit)
    struct probe_plan plan = {&target, &existing, warnings, settings->most_places, settings->force};
    if (settings->add.count)
        return add_probes(settings, &plan, &existing, messages);
    TRY(plan_all(&plan, &settings->definitions));
    write_definitions(&plan.sites, output);
    return NULL;
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    /* As in perf, the bare words are together one probe and its arguments. */
    if (invocation->argc) {
        string_list words = {invocation->argv, (size_t)invocation->argc};
        vector_push(&settings->add, string_list_join(&words, " "));
    }
    int chosen = (settings->add.count || settings->remove.count) + !!settings->list +
                 !!settings->functions + !!settings->lines + !!settings->variables.count +
                 !!settings->definitions.count;
    if (chosen != 1)
        return error_usage("give one of --add, --del, --list, --funcs, --line, --vars and "
                           "--definition; only --del and --add go together");
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT, messages = OUTPUT_STDERR;
    struct error *error = act(settings, invocation->warnings, &output, &messages);
    error = error_first(error, output_flush(&output));
    return error_first(error, output_flush(&messages));
}

const struct command probe_command = {
    .name = "probe",
    .summary = "Turn functions, source lines and USDT markers into events",
    .usage = "[-x FILE | -m NAME] [--add] '[[GROUP:]EVENT=]POINT [ARGUMENT]...'\n"
             "--del GLOB | --list [GLOB]\n"
             "[-x FILE | -m NAME] --funcs [GLOB] | --line RANGE | --vars POINT",
    .description =
        "Adds, lists and removes probes, in the kernel unless -x names a program. A POINT is "
        "FUNCTION, FUNCTION%return, FUNCTION+OFFSET, FUNCTION:LINE, FILE:LINE or "
        "sdt_PROVIDER:NAME. An ARGUMENT is a variable such as request->path:string, or $retval, "
        "$params, $vars or a register. A probe stays until it is removed, and perf sees it too.",
    .examples =
        (const struct example[]){
            {"stint probe --add xlog_sync", "Probe a kernel function, here one in a module."},
            {"stint probe -x ./server 'handle request->path:string'",
             "Record a string at each call."},
            {"stint probe -x libc 'malloc%return $retval'", "Record what a function returns."},
            {"stint probe -x ./server --line handle", "Show the lines that can be probed."},
            {"stint probe --del 'probe_server:*'", "Remove a program's probes."},
            {0},
        },
    .groups = (const struct option_group[]){{"Actions", actions}, {"Options", options}, {0}},
    .refused =
        (const struct refused_option[]){
            {0, "bootconfig", "--definition prints the lines for tracefs"},
            {0, "cache", "probes and markers are read from the binary each time"},
            {0, "demangle-kernel", "names are demangled unless --no-demangle is given"},
            {0, "range", "give --vars the line that you mean to probe"},
            {0, "symfs", "give -x the binary's whole path"},
            {0, "target-ns", "give -x /proc/PID/root/PATH"},
            {0},
        },
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.most_places = USUAL_MOST_PLACES},
    .run = run,
};
