#include "cli/help.h"

#include "base/output.h"

#define HELP_WIDTH 80
#define HELP_COLUMN 30

/* Fills lines with the words of `text`. The cursor is at `column`; later lines start at `indent`.
 */
static void wrap(struct output *output, const char *text, size_t column, size_t indent)
{
    bool line_empty = true;
    while (*text) {
        size_t length = strcspn(text, " \n");
        if (!line_empty && column + 1 + length > HELP_WIDTH) {
            output_char(output, '\n');
            column = 0;
            line_empty = true;
        }
        long gap = !length ? 0 : line_empty ? (long)indent - (long)column : 1;
        output_repeat(output, ' ', gap);
        output_bytes(output, text, length);
        column += (size_t)MAX(gap, 0) + length;
        line_empty &= !length;
        text += length;
        if (*text == '\n') {
            output_char(output, '\n');
            column = 0;
            line_empty = true;
        }
        text += *text != '\0';
    }
    output_char(output, '\n');
}

static void print_option(struct output *output, const struct option *option)
{
    AUTO_OUTPUT struct output label = OUTPUT_MEMORY;
    output_string(&label, option->letter ? "  " : "      ");
    const char *separator = "";
    for (const struct option *row = option; row == option || (row->kind && !row->help); row++) {
        if (row->letter) {
            output_printf(&label, "%s-%c", separator, row->letter);
            separator = ", ";
        }
        if (row->name) {
            output_printf(&label, "%s--%s%s", separator, row->kind == OPTION_SWITCH ? "[no-]" : "",
                          row->name);
            separator = ", ";
        }
    }
    if (option->argument && option->implied)
        output_printf(&label, option->takes_next_word ? " [%s]" : "[=%s]", option->argument);
    else if (option->argument)
        output_printf(&label, " %s", option->argument);
    output_bytes(output, label.data, label.size);
    bool own_line = label.size + 2 > HELP_COLUMN;
    if (own_line)
        output_char(output, '\n');
    wrap(output, option->help, own_line ? 0 : label.size, HELP_COLUMN);
}

static void print_command(struct output *output, const struct command *command)
{
    const char *form = command->usage;
    do {
        int length = (int)strcspn(form, "\n");
        output_printf(output, "%s stint %s%s%.*s\n", form == command->usage ? "Usage:" : "      ",
                      command->name, length ? " " : "", length, form);
        form += length + (form[length] != '\0');
    } while (*form);
    output_char(output, '\n');
    wrap(output, command->description, 0, 0);
    const char *title = "";
    FOR_EACH_OPTION (command, group, option) {
        if (strcmp(title, group->title) != 0)
            output_printf(output, "\n%s:\n", title = group->title);
        if (option->help)
            print_option(output, option);
    }
    output_string(output, "\nExamples:\n");
    for (const struct example *example = command->examples; example->command; example++) {
        output_printf(output, "  %s\n", example->command);
        wrap(output, example->purpose, 0, 6);
    }
}

static void print_commands(struct output *output)
{
    CLEANUP(string_list_deinit) string_list lines = {0};
    for (const struct command *const *each = commands; *each; each++)
        vector_push(&lines, xasprintf("  %-14s %s\n", (*each)->name, (*each)->summary));
    string_list_sort(&lines);
    output_string(output, "Usage: stint COMMAND [OPTIONS]\n\nCommands:\n");
    vector_for_each (line, &lines)
        output_string(output, *line);
    output_string(output, "\nExamples:\n"
                          "  stint record -g -- ./program\n"
                          "  stint report\n\n"
                          "'stint COMMAND --help' describes a command.\n");
}

struct error *help_print(const struct command *command)
{
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    if (command)
        print_command(&output, command);
    else
        print_commands(&output);
    return output_flush(&output);
}

static struct error *run(UNUSED void *settings, struct invocation *invocation)
{
    const struct command *command = NULL;
    int words;
    if (invocation->argc)
        TRY(command_find(invocation->argc, invocation->argv, &command, &words));
    return help_print(command);
}

const struct command help_command = {
    .name = "help",
    .summary = "List the commands, or describe one",
    .usage = "[COMMAND]",
    .description = "Lists the commands, or prints one command's options and examples.",
    .examples = (const struct example[]){{"stint help record", "Describe 'stint record'."}, {0}},
    .operands = OPERANDS_MIXED,
    .run = run,
};
