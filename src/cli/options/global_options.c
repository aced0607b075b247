#include "cli/options/global_options.h"

#define AT(field) offsetof(struct global_options, field)

static struct error *store_no(void *field, UNUSED const char *value)
{
    *(enum choice *)field = CHOICE_NO;
    return NULL;
}

static struct error *store_yes(void *field, UNUSED const char *value)
{
    *(enum choice *)field = CHOICE_YES;
    return NULL;
}

static const struct option options[] = {
    {OPTION_CALLBACK, 'p', "paginate", NULL, AT(paginate),
     "Use the pager on a terminal, whatever pager.COMMAND says.", store_yes},
    {OPTION_CALLBACK, 0, "no-pager", NULL, AT(paginate), "Do not use the pager.", store_no},
    {OPTION_STRING, 0, "buildid-dir", "DIR", AT(buildid_dir),
     "The cache of recorded binaries (default: $PERF_BUILDID_DIR, buildid.dir or ~/.debug)."},
    {OPTION_FLAG, 0, "list-cmds", NULL, AT(list_commands), "Print the commands' names."},
    {OPTION_FLAG, 'v', "version", NULL, AT(version), "Print the version."},
    {0},
};

const struct command global_options_command = {
    .name = "",
    .summary = "Profile and trace programs on Linux",
    .usage = "[OPTIONS] COMMAND [ARGUMENTS]",
    .description = "A profiler and tracer with perf's commands, flags and perf.data files. "
                   "'stint COMMAND --help' describes a command.",
    .examples =
        (const struct example[]){
            {"stint record -g -- ./program", "Sample a program, with its call chains."},
            {"stint report", "Show where its time went."},
            {0},
        },
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused =
        (const struct refused_option[]){
            {0, "debug"},
            {0, "debug-file"},
            {0, "debugfs-dir", "tracefs is found through the mount table"},
            {0, "exec-path", "stint is one binary"},
            {0, "html-path", "see 'man stint'"},
            {0, "list-opts", "use 'stint --help'"},
            {0},
        },
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct global_options),
};
