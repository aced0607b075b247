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
    {"c2c", NULL},
    {"check", "use 'stint version --build-options'"},
    {"daemon", "use 'stint record --switch-output'"},
    {"ftrace", "use 'stint spans --func'"},
    {"iostat", "use 'stint spans --block'"},
    {"kallsyms", "use 'stint probe --funcs'"},
    {"kmem", "use 'stint record -e kmem:*' and 'stint report'"},
    {"kvm", NULL},
    {"kwork", "use 'stint spans --irq'"},
    {"lock info", "use 'stint lock contention -t'"},
    {"lock report", "use 'stint lock contention'"},
    {"lock script", "use 'stint script'"},
    {"mem", "use 'stint record -d -W' and 'stint report --mem-mode'"},
    {"sched map", "use 'stint sched timehist -V'"},
    {"sched replay", NULL},
    {"sched script", "use 'stint script'"},
    {"sched stats", NULL},
    {"test", "use 'stint doctor'"},
    {"timechart", "use 'stint record --timeline' and 'stint export html'"},
};

static int matching_words(const char *name, int argc, char **argv)
{
    const char *rest = after_prefix(name, argv[0]);
    if (rest && !*rest)
        return 1;
    return rest && *rest == ' ' && argc > 1 && !strcmp(rest + 1, argv[1]) ? 2 : 0;
}

static int find_longest(int argc, char **argv, const struct command **command)
{
    int words = 0;
    for (const struct command *const *each = commands; *each; each++) {
        int count = matching_words((*each)->name, argc, argv);
        if (count > words) {
            words = count;
            *command = *each;
        }
    }
    return words;
}

/* Turns `sched -i FILE latency` into `sched latency -i FILE`. */
static int find_after_options(int argc, char **argv, const struct command **command)
{
    for (int i = 2; i < argc && argv[1][0] == '-'; i++) {
        char *name[] = {argv[0], argv[i]};
        if (find_longest(2, name, command) == 2) {
            memmove(argv + 2, argv + 1, (size_t)(i - 1) * sizeof *argv);
            argv[1] = name[1];
            return 2;
        }
    }
    return 1;
}

struct error *command_ask_for_subcommand(UNUSED void *settings, struct invocation *invocation)
{
    const char *name = invocation->command->name;
    return error_usage("'%s' needs a subcommand; see 'stint %s --help'", name, name);
}

struct error *command_find(int argc, char **argv, const struct command **command, int *words)
{
    for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
        if (matching_words(missing[i].name, argc, argv))
            return error_usage("perf's '%s' command is not in stint; %s", missing[i].name,
                               missing[i].instead ? missing[i].instead : "use perf for it");
    }
    *words = find_longest(argc, argv, command);
    if (*words && (*command)->operands == OPERANDS_SUBCOMMAND)
        *words = find_after_options(argc, argv, command);
    if (*words)
        return NULL;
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
    options_deinit(command, settings);
    free(settings);
}
