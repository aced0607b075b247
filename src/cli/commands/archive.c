#include "image/store/archive.h"
#include "base/destination.h"
#include "base/escape.h"
#include "base/file.h"
#include "cli/options/command.h"
#include "pipeline/workers/used_images.h"

struct settings {
    const char *output;
    struct image_options images;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_STRING, 'o', "output", "FILE", AT(output),
     "Where the archive goes (default: the recording's name and .tar.bz2; - is standard output)."},
    {OPTION_FLAG, 'f', "force", NULL, AT(images.force),
     "Trust a recording and perf maps that belong to another user."},
    {OPTION_STRING, 0, "symfs", "DIR", AT(images.symfs), "Look for binaries under this folder."},
    {OPTION_STRING, 0, "kallsyms", "FILE", AT(images.kallsyms),
     "Take the kernel's symbols from this copy of /proc/kallsyms."},
    {0},
};

static struct error *say_what_is_next(const char *path)
{
    AUTO_OUTPUT struct output output = OUTPUT_STDERR;
    output_string(&output, "Wrote ");
    escape_text(&output, path);
    output_string(&output, ". Give it to 'stint report --archive', or unpack it into ~/.debug.\n");
    return output_flush(&output);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct settings *settings = untyped;
    if (invocation->argc > 1)
        return error_usage("an archive is for one recording; run 'stint archive' for each");
    const char *input = invocation->argc ? invocation->argv[0] : "perf.data";
    if (!strcmp(input, "-") && !settings->output)
        return error_usage("standard input has no name to give the archive; choose one with -o");
    int length = (int)strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    AUTO_FREE char *usual_path = xasprintf("%.*s.tar.bz2", length, input);
    const char *path = settings->output ? settings->output : usual_path;

    CLEANUP(catalog_destroyp) struct catalog *catalog = NULL;
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    AUTO_VECTOR image_list images = {0};
    CLEANUP(destination_deinit) struct destination destination = {0};
    TRY(catalog_create(&settings->images, invocation->warnings, &catalog));
    TRY(recording_open(catalog, input, settings->images.force, &recording));
    TRY(recording_list_images(recording, true, &images));
    TRY(destination_open(&destination, path, STDOUT_FILENO));
    TRY(archive_write(&destination.output, images.items, images.count));
    TRY(destination_finish(&destination));
    return destination.path ? say_what_is_next(path) : NULL;
}

const struct command archive_command = {
    .name = "archive",
    .summary = "Pack what a recording needs to have its names on another machine",
    .usage = "[OPTIONS] [FILE]",
    .description = "Writes FILE.tar.bz2 with the binaries that the samples of FILE (default: "
                   "perf.data) pass through, their debug files, kallsyms and JIT maps. It has the "
                   "layout of the build-id cache, so perf can use it too.",
    .examples =
        (const struct example[]){
            {"stint archive", "Write perf.data.tar.bz2."},
            {"stint report --archive perf.data.tar.bz2", "Use it on the other machine."},
            {0},
        },
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused =
        (const struct refused_option[]){
            {0, "all", "copy the recording beside the archive"},
            {0, "unpack", "use 'tar xf FILE.tar.bz2 -C ~/.debug'"},
            {0},
        },
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .run = run,
};
