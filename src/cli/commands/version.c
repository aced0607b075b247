#include "base/output.h"
#include "build_config.h"
#include "cli/options/command.h"

struct settings {
    bool build_options;
};

static const struct option options[] = {
    {OPTION_FLAG, 0, "build-options", NULL, offsetof(struct settings, build_options),
     "Also list what this build can do, under perf's names."},
    {0},
};

/* Tools such as hotspot look for these names to choose their flags. */
static const struct {
    const char *name;
    bool is_on;
    const char *use;
} features[] = {
    {"aio", true, "record --aio"},
    {"bpf", HAVE_BPF, "stacks and system calls in the kernel"},
    {"debuginfod", true, "downloads of debug files, if libdebuginfod is installed"},
    {"dwarf", true, "inlined frames, lines and variables"},
    {"dwarf-unwind", true, "record -g and --call-graph dwarf"},
    {"libcapstone", HAVE_CAPSTONE, "disassembly"},
    {"libcurl", HAVE_CURL, "push, and reading a store"},
    {"libelf", true, "symbols"},
    {"libperl", false, "embedded scripts"},
    {"libpfm4", HAVE_LIBPFM, "model-specific event names"},
    {"libpython", false, "embedded scripts"},
    {"libslang", HAVE_NCURSES, "terminal views, through ncurses"},
    {"libtraceevent", true, "tracepoints, through stint's own reader"},
    {"lzma", true, "MiniDebugInfo"},
    {"zlib", true, "compressed debug sections"},
    {"zstd", true, "record -z"},
};

static struct error *run(void *untyped, UNUSED struct invocation *invocation)
{
    const struct settings *settings = untyped;
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    output_string(&output, "stint version " STINT_VERSION "\n");
    for (size_t i = 0; settings->build_options && i < ARRAY_SIZE(features); i++)
        output_printf(&output, "%22s: [ %s ]  # %s\n", features[i].name,
                      features[i].is_on ? "on " : "OFF", features[i].use);
    return output_flush(&output);
}

const struct command version_command = {
    .name = "version",
    .summary = "Print the version",
    .usage = "[--build-options]",
    .description = "Prints stint's version.",
    .examples = (const struct example[]){{"stint version", "Print the version."}, {0}},
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
