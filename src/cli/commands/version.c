#include "base/output.h"
#include "build_config.h"
#include "cli/options/command.h"

static struct error *run(UNUSED void *settings, UNUSED struct invocation *invocation)
{
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    output_string(&output, "stint version " STINT_VERSION "\n");
    return output_flush(&output);
}

const struct command version_command = {
    .name = "version",
    .summary = "Print the version",
    .usage = "",
    .description = "Prints stint's version.",
    .examples = (const struct example[]){{"stint version", "Print the version."}, {0}},
    .refused =
        (const struct refused_option[]){{0, "build-options", "'stint doctor' says what works here"},
                                        {0}},
    .run = run,
};
