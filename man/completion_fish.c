#include "base/parse.h"
#include "generate.h"

static const struct {
    const char *values, *flags;
} value_flags[] = {
    {"events", "-f -a '(__stint_events)'"},
    {"files", "-F"},
    {"folders", "-f -a '(__fish_complete_directories)'"},
    {"nothing", "-f"},
    {"processes", "-f -a '(__fish_complete_pids)'"},
    {"programs", "-F -a '(__fish_complete_command)'"},
    {"users", "-f -a '(__fish_complete_users)'"},
};

static void write_values(struct output *output, const char *values)
{
    const char *words = after_prefix(values, "words ");
    if (words)
        output_printf(output, " -f -a '%s'", words);
    for (size_t i = 0; i < ARRAY_SIZE(value_flags); i++) {
        if (!strcmp(values, value_flags[i].values))
            output_printf(output, " %s", value_flags[i].flags);
    }
}

static void begin_line(struct output *output, const char *command, size_t length)
{
    output_printf(output, "complete -c stint -n '__stint_in \"%.*s\"'", (int)length, command);
}

static void end_line(struct output *output, const char *description)
{
    output_string(output, " -d '");
    for (; *description; description++)
        output_printf(output, "%s%c", strchr("'\\", *description) ? "\\" : "", *description);
    output_string(output, "'\n");
}

static void write_command(struct output *output, const struct command *command)
{
    const char *name = command->name, *blank = strchr(name, ' ');
    if (*name) {
        begin_line(output, name, blank ? (size_t)(blank - name) : 0);
        output_printf(output, " -f -a %s", blank ? blank + 1 : name);
        end_line(output, command->summary);

        AUTO_FREE char *operands = operand_values(command);
        begin_line(output, name, strlen(name));
        write_values(output, operands);
        output_char(output, '\n');
    }
    CLEANUP(spellings_deinit) spelling_list spellings = spellings_of(command);
    vector_for_each (spelling, &spellings) {
        const char *long_name = after_prefix(spelling->word, "--");
        begin_line(output, name, strlen(name));
        output_printf(output, " -%c '%s'%s", long_name ? 'l' : 's',
                      long_name ? long_name : spelling->word + 1,
                      spelling->takes_word ? " -r" : "");
        write_values(output, spelling->values);
        end_line(output, spelling->summary);
    }
}

void write_fish(struct output *output, const char *fixed)
{
    output_printf(output, "%s\nset -g __stint_commands", fixed);
    AUTO_VECTOR command_list list = all_commands();
    vector_for_each (command, &list)
        output_printf(output, " '%s'", (*command)->name);
    output_string(output, "\n\n");
    vector_for_each (command, &list)
        write_command(output, *command);
}
