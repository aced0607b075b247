#include "base/parse.h"
#include "generate.h"

static const struct {
    const char *values, *action;
} actions[] = {
    {"events", "_stint_events"}, {"files", "_files"}, {"folders", "_files -/"}, {"nothing", " "},
    {"processes", "_pids"},      {"users", "_users"},
};

static void write_action(struct output *spec, const char *values)
{
    const char *words = after_prefix(values, "words ");
    if (words)
        output_printf(spec, "(%s)", words);
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (!strcmp(values, actions[i].values))
            output_string(spec, actions[i].action);
    }
}

static void write_quoted(struct output *output, const char *text)
{
    output_char(output, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            output_string(output, "'\\''");
        else
            output_char(output, *text);
    }
    output_char(output, '\'');
}

static void write_escaped(struct output *spec, const char *text)
{
    for (; *text; text++)
        output_printf(spec, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

/* Writes the finished line of `spec` as one word, and empties it. */
static void write_spec(struct output *output, struct output *spec)
{
    output_string(output, "            ");
    write_quoted(output, output_as_string(spec));
    output_char(output, '\n');
    spec->size = 0;
}

static void describe_option(struct output *spec, const struct spelling *spelling)
{
    static const char *const value_marks[2][2] = {{"-", "+"}, {"=-", "="}};
    bool is_long = spelling->word[1] == '-';
    output_printf(spec, "*%s%s[", spelling->word,
                  *spelling->values ? value_marks[is_long][spelling->takes_word] : "");
    write_escaped(spec, spelling->summary);
    output_char(spec, ']');
    if (!*spelling->values)
        return;
    output_string(spec, spelling->takes_word ? ":" : "::");
    write_escaped(spec, spelling->option->argument);
    output_char(spec, ':');
    write_action(spec, spelling->values);
}

static void write_command(struct output *output, const struct command *command)
{
    output_printf(output, "    ('%s')\n        specs=(\n", command->name);
    AUTO_OUTPUT struct output spec = OUTPUT_MEMORY;
    CLEANUP(spellings_deinit) spelling_list spellings = spellings_of(command);
    vector_for_each (spelling, &spellings) {
        describe_option(&spec, spelling);
        write_spec(output, &spec);
    }
    AUTO_FREE char *operands = operand_values(command);
    if (!*command->name) {
        output_string(&spec, "(-)*:: :_stint_command");
    } else if (command->operands == OPERANDS_WORKLOAD) {
        output_string(&spec, "(-)*:: :_normal");
    } else {
        output_string(&spec, "*:argument:");
        write_action(&spec, operands);
    }
    write_spec(output, &spec);
    output_string(output, "        ) ;;\n");
}

void write_zsh(struct output *output, const char *fixed)
{
    output_printf(output, "%s\n_stint_table() {\n    case $1 in\n", fixed);
    AUTO_VECTOR command_list list = all_commands();
    vector_for_each (command, &list)
        write_command(output, *command);
    output_string(output, "    (*) return 1 ;;\n    esac\n}\n\ntypeset -ga _stint_commands=(\n");
    vector_for_each (command, &list) {
        if (!*(*command)->name)
            continue;
        AUTO_FREE char *line = xasprintf("%s:%s", (*command)->name, (*command)->summary);
        output_string(output, "    ");
        write_quoted(output, line);
        output_char(output, '\n');
    }
    output_string(output, ")\n\n_stint \"$@\"\n");
}
