#include "generate.h"

static void write_command(struct output *output, const struct command *command)
{
    AUTO_FREE char *operands = operand_values(command);
    output_printf(output, "    '%s')\n        operands='%s'\n        options=(\n", command->name,
                  operands);
    CLEANUP(spellings_deinit) spelling_list spellings = spellings_of(command);
    vector_for_each (spelling, &spellings)
        output_printf(output, "            ['%s']='%s%s'\n", spelling->word,
                      *spelling->values && !spelling->takes_word ? "=" : "", spelling->values);
    output_string(output, "        ) ;;\n");
}

void write_bash(struct output *output, const char *fixed)
{
    output_printf(output, "%s\n_stint_table() {\n    case $1 in\n", fixed);
    AUTO_VECTOR command_list list = all_commands();
    vector_for_each (command, &list)
        write_command(output, *command);
    output_string(output, "    *) return 1 ;;\n    esac\n}\n\n_stint_commands=(");
    vector_for_each (command, &list)
        output_printf(output, " '%s'", (*command)->name);
    output_string(output, " )\n");
}
