#include "base/parse.h"
#include "cli/options/command.h"
#include "cli/process/pager.h"
#include "pipeline/stacks/frames.h"
#include "session/inspection.h"
#include "text/syscalls/stuck_threads.h"

struct settings {
    struct target_options target;
    struct image_options images;
    bool json, no_inline, no_lines;
};

static struct error *run(void *data, struct invocation *invocation)
{
    struct settings *settings = data;
    struct target_options *target = &settings->target;
    for (int i = 0; i < invocation->argc; i++) {
        if (!parse_int_ranges(invocation->argv[i], &target->pids))
            return error_usage("'%s' is not a process id; start the program first, and give its id "
                               "to -p",
                               invocation->argv[i]);
    }
    if (!target->pids.count && !target->tids.count)
        return error_usage("name a running process with -p, or a thread with -t");
    CLEANUP(inspection_deinit) struct inspection inspection = {0};
    TRY(inspection_run(&inspection, target, settings->images, invocation->warnings));
    unsigned detail =
        (settings->no_inline ? 0 : FRAMES_INLINED) | (settings->no_lines ? 0 : FRAMES_LINES);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    pager_start(invocation);
    if (settings->json) {
        struct json json = json_begin_document(&output);
        stuck_threads_json(&inspection.report, detail, &json);
        json_end_document(&json, invocation->warnings);
    } else {
        stuck_threads_print(&inspection.report, detail, &output);
    }
    return output_flush(&output);
}

#define AT(field) offsetof(struct settings, field)

static const struct option rows[] = {
    {OPTION_RANGES, 'p', "pid", "PID", AT(target.pids), "Look at these running processes."},
    {OPTION_FLAG, 0, "descendants", NULL, AT(target.descendants),
     "With -p, also at their children, and theirs."},
    {OPTION_RANGES, 't', "tid", "TID", AT(target.tids), "Look at these running threads."},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print JSON."},
    {OPTION_FLAG, 0, "no-inline", NULL, AT(no_inline), "Leave out inlined functions."},
    {OPTION_FLAG, 0, "no-lines", NULL, AT(no_lines), "Leave out source files and lines."},
    {OPTION_FLAG, 0, "no-demangle", NULL, AT(images.no_demangle), "Show symbols as they are."},
    {OPTION_FLAG, 0, "no-native", NULL, AT(images.no_native),
     "Where a thread has Python, Java or JavaScript frames, show only those."},
    {0},
};

const struct command stacks_command = {
    .name = "stacks",
    .summary = "Show where each thread of a running process is, and any deadlock",
    .usage = "[OPTIONS] -p PID",
    .description =
        "Prints each thread's state, its system call, and its kernel and user stacks. Threads with "
        "equal stacks are grouped. A thread that waits on a futex has the lock's name and, for a "
        "mutex, its owner. Threads that wait for each other come first, under the word 'deadlock'. "
        "The process is not stopped, and none of its calls is interrupted. An ordinary user can "
        "look at their own processes, and sees only the innermost function of a kernel stack.",
    .examples = (const struct example[]){{"stint stacks -p 1234", "See where a process is stuck."},
                                         {"stint stacks -p \"$(pgrep -o nginx)\" --descendants",
                                          "See a server and its workers."},
                                         {0}},
    .groups = (const struct option_group[]){{"Options", rows}, {0}},
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .run = run,
};
