#include "cli/options/command.h"

static struct error *run(UNUSED void *settings, UNUSED struct invocation *invocation)
{
    return error_usage("'data' needs a subcommand; see 'stint data convert --help'");
}

const struct command data_command = {
    .name = "data",
    .summary = "Work on a recording's data, with the subcommand convert",
    .usage = "convert [OPTIONS]",
    .description = "Holds perf's 'data convert'. 'stint export' has the same formats and more.",
    .examples =
        (const struct example[]){{"stint data convert --to-ctf trace", "Write perf.data as CTF."},
                                 {0}},
    .operands = OPERANDS_WORKLOAD,
    .run = run,
};
