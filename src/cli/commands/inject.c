#include <errno.h>
#include <sys/stat.h>

#include "base/destination.h"
#include "base/file.h"
#include "cli/options/command.h"
#include "perfdata/file.h"

#define PIECE_SIZE ((size_t)256 << 10)

struct settings {
    const char *input, *output;
    bool force, always;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_STRING, 'i', "input", "FILE", AT(input),
     "The recording. The default is standard input."},
    {OPTION_STRING, 'o', "output", "FILE", AT(output),
     "Where the copy goes. The default is standard output."},
    {OPTION_FLAG, 'j', "jit", NULL, AT(always),
     "Name generated code by its jitdump, as stint always does when it reads a recording."},
    {OPTION_FLAG, 'f', "force", NULL, AT(force), "Read a recording that belongs to another user."},
    {0},
};

static struct error *copy(const struct perf_file *file, struct bytes head, struct output *output)
{
    output_bytes(output, head.data, head.size);
    for (ssize_t count = 1; count;) {
        count = read(file->streams.items[0].fd, output_reserve(output, PIECE_SIZE), PIECE_SIZE);
        if (count < 0)
            return error_system(errno, "cannot read %s", file->name);
        output->size += (size_t)count;
        TRY(output_flush(output));
    }
    return NULL;
}

static struct error *run(void *untyped, UNUSED struct invocation *invocation)
{
    const struct settings *settings = untyped;
    struct stat status;
    if (strcmp(settings->input, "-") != 0 && !stat(settings->input, &status) &&
        S_ISDIR(status.st_mode))
        return error_usage("%s is a folder; give it to 'stint report' as it is", settings->input);
    CLEANUP(perf_file_deinit) struct perf_file file = {0};
    TRY(perf_file_open(&file, settings->input, settings->force));
    uint8_t head[PIPE_HEADER_SIZE];
    if (read_fully(file.streams.items[0].fd, head, sizeof head) != sizeof head ||
        !header_has_magic(head, &(bool){false}))
        return error_create("%s is not a perf.data recording; name one with -i", file.name);
    CLEANUP(destination_deinit) struct destination destination = {0};
    TRY(destination_open(&destination, settings->output, STDOUT_FILENO));
    if (isatty(destination.output.fd))
        return error_usage("a recording is binary; redirect it, or name a file with -o");
    struct stat target;
    if (!fstat(file.streams.items[0].fd, &status) && !fstat(destination.output.fd, &target) &&
        S_ISREG(status.st_mode) && status.st_dev == target.st_dev && status.st_ino == target.st_ino)
        return error_usage("%s cannot be copied onto itself; choose another name with -o",
                           file.name);
    TRY(copy(&file, (struct bytes){head, sizeof head}, &destination.output));
    /* A reader refuses a binary without a build id that is newer than the recording. */
    if (file.modified && destination.kind != DESTINATION_STREAM)
        futimens(destination.output.fd,
                 (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    return destination_finish(&destination);
}

#define HAS_IDS "'stint record' writes build ids, to a pipe too"
#define NO_TRACES "use perf for hardware traces and guests"
#define WHEN_READING "give it to 'stint report'"

const struct command inject_command = {
    .name = "inject",
    .summary = "Copy a recording, for scripts that run perf's inject --jit",
    .usage = "--jit -i FILE -o FILE",
    .description = "stint names generated code without this step, so the copy is unchanged and "
                   "reads the same. perf and hotspot find no new names in it.",
    .examples = (const struct example[]){{"stint inject --jit -i perf.data -o perf.jit.data",
                                          "Give a script the file that it expects."},
                                         {0}},
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused =
        (const struct refused_option[]){
            {'b', "build-ids", HAS_IDS},
            {'B', "mmap2-buildids", HAS_IDS},
            {'k', "vmlinux", WHEN_READING},
            {'s', "sched-stat", "use 'stint record --off-cpu'"},
            {'v', "verbose"},
            {0, "aslr"},
            {0, "buildid-all", HAS_IDS},
            {0, "convert-callchain", "'stint record -g' unwinds while it records"},
            {0, "guest-data", NO_TRACES},
            {0, "guestmount", NO_TRACES},
            {0, "ignore-vmlinux"},
            {0, "itrace", NO_TRACES},
            {0, "kallsyms", WHEN_READING},
            {0, "known-build-ids"},
            {0, "mmap2-buildid-all", HAS_IDS},
            {0, "strip", NO_TRACES},
            {0, "unwind-style"},
            {0, "vm-time-correlation", NO_TRACES},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.input = "-"},
    .run = run,
};
