#include "cli/commands/export_run.h"

struct settings {
    struct export_settings export;
    const char *to_ctf, *to_json;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_STRING, 0, "to-ctf", "DIR", AT(to_ctf), "Write a CTF trace into this folder."},
    {OPTION_STRING, 0, "to-json", "FILE", AT(to_json), "Write perf's JSON to this file."},
    {OPTION_FLAG, 0, "all", NULL, AT(export.options.all),
     "In CTF, also convert forks, exits, new names and mappings."},
    {OPTION_FLAG, 0, "tod", NULL, AT(export.options.tod), "In CTF, use wall-clock time."},
    {OPTION_FLAG, 0, "arguments", NULL, AT(export.options.arguments), EXPORT_ARGUMENTS_HELP},
    {0},
};

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    if (!settings->to_ctf == !settings->to_json)
        return error_usage("give one of --to-ctf DIR and --to-json FILE; 'stint export' has more "
                           "formats");
    const struct export_format *format;
    TRY(export_format_find(settings->to_ctf ? "ctf" : "perf-json", &format));
    settings->export.output = settings->to_ctf ? settings->to_ctf : settings->to_json;
    return export_run(format, &settings->export, invocation);
}

const struct command data_convert_command = {
    .name = "data convert",
    .summary = "Convert a recording to CTF or JSON, as perf does",
    .usage = "--to-ctf DIR [OPTIONS]\n--to-json FILE [OPTIONS]",
    .description = "perf's spelling of 'stint export ctf' and 'stint export perf-json'.",
    .examples =
        (const struct example[]){
            {"stint data convert --to-ctf trace", "Convert perf.data for babeltrace2."},
            {"stint data convert --to-json samples.json", "Write its samples in perf's schema."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(export.input)},
                                            {"Output", options, 0},
                                            {"Filters", filter_option_rows, AT(export.filter)},
                                            {"Filters", frame_option_rows, AT(export.filter)},
                                            {"Symbols", symbol_option_rows, AT(export.input)},
                                            {0}},
    .refused = (const struct refused_option[]){{'v', "verbose"}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
