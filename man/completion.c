/* What can be typed, in terms that every shell's writer shares. */
#include "base/parse.h"
#include "cli/options/config_keys.h"
#include "cli/options/global_options.h"
#include "generate.h"

/* By the start of an option's `argument`. */
static const struct {
    const char *argument, *values;
} argument_values[] = {
    {"DIR", "folders"},   {"EVENT", "events"},  {"FILE", "files"}, {"PATH", "files"},
    {"PID", "processes"}, {"TID", "processes"}, {"USER", "users"},
};

static char *option_values(const struct option *option)
{
    if (!option->argument)
        return xstrdup("");
    if (option->choices) {
        AUTO_OUTPUT struct output words = OUTPUT_MEMORY;
        output_string(&words, "words");
        for (const char *const *choice = option->choices; *choice; choice++)
            output_printf(&words, " %s", *choice);
        return output_take_string(&words);
    }
    for (size_t i = 0; i < ARRAY_SIZE(argument_values); i++) {
        if (after_prefix(option->argument, argument_values[i].argument))
            return xstrdup(argument_values[i].values);
    }
    return xstrdup("nothing");
}

static char *first_sentence(const char *text)
{
    size_t length = strcspn(text, "\n");
    const char *stop = strstr(text, ". ");
    if (stop)
        length = MIN(length, (size_t)(stop - text));
    return xstrndup(text, length - (length && text[length - 1] == '.'));
}

/* Takes `word`. The first row that has a spelling wins, as in the parser. */
static void add(spelling_list *list, const struct option *option, char *word, const char *help)
{
    vector_for_each (known, list) {
        if (!strcmp(known->word, word)) {
            free(word);
            return;
        }
    }
    vector_push(list, (struct spelling){word, first_sentence(help), option_values(option),
                                        option->argument && !option->implied, option});
}

spelling_list spellings_of(const struct command *command)
{
    static const struct option help_option = {OPTION_FLAG};
    spelling_list list = {0};
    const char *help = "";
    FOR_EACH_OPTION (command, group, option) {
        help = option->help ? option->help : help;
        if (option->letter)
            add(&list, option, xasprintf("-%c", option->letter), help);
        if (option->name)
            add(&list, option, xasprintf("--%s", option->name), help);
        bool two_ways =
            option->kind == OPTION_SWITCH || (option->kind == OPTION_FLAG && option->config);
        if (two_ways && option->name && !after_prefix(option->name, "no-")) {
            AUTO_FREE char *opposite = xasprintf("The opposite of --%s", option->name);
            add(&list, option, xasprintf("--no-%s", option->name), opposite);
        }
    }
    add(&list, &help_option, xstrdup("--help"), "Describe the command");
    return list;
}

void spellings_deinit(spelling_list *spellings)
{
    vector_for_each (spelling, spellings) {
        free(spelling->word);
        free(spelling->summary);
        free(spelling->values);
    }
    vector_deinit(spellings);
}

static void write_command_names(struct output *words)
{
    AUTO_VECTOR command_list sorted = commands_sorted();
    vector_for_each (each, &sorted) {
        if (!strchr((*each)->name, ' '))
            output_printf(words, " %s", (*each)->name);
    }
}

static void write_key_names(struct output *words)
{
    AUTO_VECTOR config_key_list keys = config_keys();
    vector_for_each (row, &keys)
        output_printf(words, " %.*s", (int)strcspn((*row)->config, "*"), (*row)->config);
}

char *operand_values(const struct command *command)
{
    AUTO_OUTPUT struct output words = OUTPUT_MEMORY;
    output_string(&words, "words");
    if (command == &global_options_command || command == &help_command)
        write_command_names(&words);
    else if (command == &config_command)
        write_key_names(&words);
    else if (!strcmp(command->name, "list"))
        return xstrdup("events");
    else if (command->operands == OPERANDS_WORKLOAD)
        return xstrdup("programs");
    else
        return xstrdup(command->operands == OPERANDS_NONE ? "nothing" : "files");
    return output_take_string(&words);
}

command_list all_commands(void)
{
    command_list list = {0};
    vector_push(&list, &global_options_command);
    AUTO_VECTOR command_list sorted = commands_sorted();
    vector_for_each (each, &sorted)
        vector_push(&list, *each);
    return list;
}
