#include "cli/options/help.h"

#include "base/parse.h"
#include "cli/options/config_keys.h"
#include "cli/options/global_options.h"
#include "cli/process/pager.h"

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

char *help_option_label(const struct option *option)
{
    AUTO_OUTPUT struct output label = OUTPUT_MEMORY;
    for (const struct option *row = option; row == option || (row->kind && !row->help); row++) {
        if (row->letter)
            output_printf(&label, "%s-%c", label.size ? ", " : "", row->letter);
        bool two_ways = row->kind == OPTION_SWITCH && row->name && !after_prefix(row->name, "no-");
        if (row->name)
            output_printf(&label, "%s--%s%s", label.size ? ", " : "", two_ways ? "[no-]" : "",
                          row->name);
    }
    if (option->argument && option->implied)
        output_printf(&label, option->takes_next_word ? " [%s]" : "[=%s]", option->argument);
    else if (option->argument)
        output_printf(&label, " %s", option->argument);
    return output_take_string(&label);
}

char *help_key_label(const struct option *option)
{
    AUTO_OUTPUT struct output label = OUTPUT_MEMORY;
    output_printf(&label, "%s = ", option->config);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        output_printf(&label, "%s%s", choice == option->choices ? "" : "|", *choice);
    if (!option->choices)
        output_string(&label, option->argument ? option->argument : "true|false");
    return output_take_string(&label);
}

static void print_item(struct output *output, int indent, const char *label, const char *text)
{
    output_printf(output, "%*s%s", indent, "", label);
    size_t column = (size_t)indent + strlen(label);
    bool own_line = column + 2 > HELP_COLUMN;
    if (own_line)
        output_char(output, '\n');
    wrap(output, text, own_line ? 0 : column, HELP_COLUMN);
}

void help_write_keys(struct output *output)
{
    AUTO_VECTOR config_key_list keys = config_keys();
    vector_for_each (row, &keys) {
        AUTO_FREE char *label = help_key_label(*row);
        print_item(output, 0, label, (*row)->help ? (*row)->help : "");
    }
}

static void print_usage(struct output *output, const struct command *command)
{
    const char *form = command->usage;
    do {
        int length = (int)strcspn(form, "\n");
        output_printf(output, "%s stint%s%s%s%.*s\n", form == command->usage ? "Usage:" : "      ",
                      *command->name ? " " : "", command->name, length ? " " : "", length, form);
        form += length + (form[length] != '\0');
    } while (*form);
}

static void print_commands(struct output *output)
{
    output_string(output, "\nCommands:\n");
    AUTO_VECTOR command_list sorted = commands_sorted();
    vector_for_each (each, &sorted)
        output_printf(output, "  %-14s %s\n", (*each)->name, (*each)->summary);
}

static void print_options(struct output *output, const struct command *command)
{
    const char *title = "";
    FOR_EACH_OPTION (command, group, option) {
        if (strcmp(title, group->title) != 0)
            output_printf(output, "\n%s:\n", title = group->title);
        if (!option->help)
            continue;
        AUTO_FREE char *label = help_option_label(option);
        print_item(output, option->letter ? 2 : 6, label, option->help);
    }
}

struct error *help_print(const struct command *command, struct invocation *invocation)
{
    pager_start(invocation);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    print_usage(&output, command);
    output_char(&output, '\n');
    wrap(&output, command->description, 0, 0);
    if (command == &global_options_command)
        print_commands(&output);
    print_options(&output, command);
    output_string(&output, "\nExamples:\n");
    for (const struct example *example = command->examples; example->command; example++) {
        output_printf(&output, "  %s\n", example->command);
        wrap(&output, example->purpose, 0, 6);
    }
    return output_flush(&output);
}

struct error *help_print_names(void)
{
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    AUTO_VECTOR command_list sorted = commands_sorted();
    vector_for_each (each, &sorted) {
        if (!strchr((*each)->name, ' '))
            output_printf(&output, "%s%s", output.size ? " " : "", (*each)->name);
    }
    output_char(&output, '\n');
    return output_flush(&output);
}

static struct error *run(UNUSED void *settings, struct invocation *invocation)
{
    const struct command *command = &global_options_command;
    int words;
    if (invocation->argc)
        TRY(command_find(invocation->argc, invocation->argv, &command, &words));
    return help_print(command, invocation);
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
