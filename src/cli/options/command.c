#include "cli/options/command.h"

#include "base/parse.h"
#include "base/suggest.h"

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands/commands.def"
#undef COMMAND
    NULL,
};

/* perf's commands that stint lacks, and the nearest thing to each. */
static const struct {
    const char *name, *instead;
} missing[] = {
    {"bench", NULL},
    {"buildid-cache", "'stint record' fills the cache, and 'stint archive' packs it"},
    {"c2c", NULL},
    {"daemon", "use 'stint record --switch-output'"},
    {"ftrace", "use 'stint spans --func'"},
    {"inject", "JIT names and build ids need no inject step"},
    {"iostat", "use 'stint spans --block'"},
    {"kallsyms", "use 'stint probe --funcs'"},
    {"kmem", "use 'stint record -e kmem:*' and 'stint report'"},
    {"kvm", NULL},
    {"kwork", "use 'stint spans --irq'"},
    {"lock", "use 'stint spans --locks'"},
    {"mem", NULL},
    {"sched", "use 'stint spans --runq' or 'stint record --timeline'"},
    {"test", "use 'stint doctor'"},
    {"timechart", "use 'stint record --timeline' and 'stint export html'"},
};

static int matching_words(const struct command *command, int argc, char **argv)
{
    const char *rest = after_prefix(command->name, argv[0]);
    if (rest && !*rest)
        return 1;
    return rest && *rest == ' ' && argc > 1 && !strcmp(rest + 1, argv[1]) ? 2 : 0;
}

struct error *command_find(int argc, char **argv, const struct command **command, int *words)
{
    *words = 0;
    for (const struct command *const *each = commands; *each; each++) {
        int count = matching_words(*each, argc, argv);
        if (count > *words) {
            *words = count;
            *command = *each;
        }
    }
    if (*words)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
        if (!strcmp(missing[i].name, argv[0]))
            return error_usage("perf's '%s' command is not in stint; %s", argv[0],
                               missing[i].instead ? missing[i].instead : "use perf for it");
    }
    struct suggestions suggestions = {.typed = argv[0]};
    for (const struct command *const *each = commands; *each; each++)
        suggestions_offer(&suggestions, (*each)->name);
    return suggestions_advise(&suggestions, error_usage("unknown command '%s'", argv[0]), "",
                              "'stint help' lists the commands");
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(const struct command *const *)a)->name,
                  (*(const struct command *const *)b)->name);
}

command_list commands_sorted(void)
{
    command_list list = {0};
    for (const struct command *const *each = commands; *each; each++)
        vector_push(&list, *each);
    vector_sort(&list, compare_names);
    return list;
}

void *command_settings_create(const struct command *command)
{
    return command->defaults ? xmemdup(command->defaults, command->settings_size)
                             : xcalloc(1, command->settings_size);
}

void command_settings_destroy(const struct command *command, void *settings)
{
    if (command->release)
        command->release(settings);
    options_release(command, settings);
    free(settings);
}
