#include "build_config.h"
#include "cli/options/config_keys.h"
#include "cli/options/global_options.h"
#include "cli/options/help.h"
#include "generate.h"

char *page_name(const struct command *command)
{
    char *name = xasprintf("stint%s%s", *command->name ? "-" : "", command->name);
    for (char *blank; (blank = strchr(name, ' '));)
        *blank = '-';
    return name;
}

/* So that a character comes out as typed, and can be pasted into a shell. */
static void write_escaped(struct output *output, const char *text, size_t length)
{
    static const char *const escapes[256] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    if (*text == '.')
        output_string(output, "\\&");
    for (size_t i = 0; i < length; i++) {
        const char *escape = escapes[(uint8_t)text[i]];
        if (escape)
            output_string(output, escape);
        else
            output_char(output, text[i]);
        /* A long list of choices may be broken here. */
        if (strchr("|,", text[i]) && text[i + 1] > ' ')
            output_string(output, "\\:");
    }
}

/* Line breaks stay. */
static void write_text(struct output *output, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n"), breaks = strspn(text + length, "\n");
        write_escaped(output, text, length);
        text += length + breaks;
        output_string(output, !*text ? "\n" : breaks > 1 ? "\n.sp\n" : "\n.br\n");
    }
}

static void write_item(struct output *output, const char *label, const char *text)
{
    output_string(output, ".TP\n\\fB");
    write_escaped(output, label, strlen(label));
    output_string(output, "\\fR\n");
    write_text(output, text);
}

static void write_synopsis(struct output *output, const struct command *command)
{
    output_string(output, ".SH SYNOPSIS\n");
    const char *form = command->usage;
    do {
        size_t length = strcspn(form, "\n");
        output_printf(output, "\\fBstint%s", *command->name ? " " : "");
        write_escaped(output, command->name, strlen(command->name));
        output_string(output, length ? "\\fR " : "\\fR");
        write_escaped(output, form, length);
        form += length + (form[length] != '\0');
        output_string(output, *form ? "\n.br\n" : "\n");
    } while (*form);
}

static void write_commands(struct output *output)
{
    output_string(output, ".SH COMMANDS\n");
    AUTO_VECTOR command_list sorted = commands_sorted();
    vector_for_each (command, &sorted) {
        AUTO_FREE char *name = page_name(*command);
        AUTO_FREE char *text = xasprintf("%s. See %s(1).", (*command)->summary, name);
        write_item(output, (*command)->name, text);
    }
}

static void write_options(struct output *output, const struct command *command)
{
    const char *title = NULL;
    FOR_EACH_OPTION (command, group, option) {
        if (!title)
            output_string(output, ".SH OPTIONS\n");
        if (strcmp(title ? title : "Options", group->title) != 0) {
            output_string(output, ".SS ");
            write_text(output, group->title);
        }
        title = group->title;
        if (!option->help)
            continue;
        AUTO_FREE char *label = help_option_label(option);
        write_item(output, label, option->help);
        if (option->config) {
            output_string(output, "Configuration key: ");
            write_text(output, option->config);
        }
    }
}

static void write_keys(struct output *output)
{
    output_string(output, ".SH KEYS\n");
    AUTO_VECTOR config_key_list keys = config_keys();
    vector_for_each (row, &keys) {
        AUTO_FREE char *label = help_key_label(*row);
        write_item(output, label, (*row)->help ? (*row)->help : "");
    }
}

static void write_refused(struct output *output, const struct refused_option *refused)
{
    if (!refused || !(refused->letter || refused->name))
        return;
    output_string(output, ".SH FLAGS OF PERF THAT STINT LACKS\n");
    AUTO_OUTPUT struct output list = OUTPUT_MEMORY;
    for (; refused->letter || refused->name; refused++) {
        output_string(&list, list.size ? ", " : "");
        if (refused->name)
            output_printf(&list, "--%s", refused->name);
        else
            output_printf(&list, "-%c", refused->letter);
    }
    output_string(&list, ". Each is refused by name, with the nearest thing if there is one.");
    write_text(output, output_as_string(&list));
}

void write_page(struct output *output, const struct command *command, const char *fixed)
{
    AUTO_FREE char *name = page_name(command);
    output_printf(output, ".TH %s 1 \"\" \"stint " STINT_VERSION "\" \"stint manual\"\n", name);
    output_string(output, ".nh\n.ad l\n.SH NAME\n");
    AUTO_FREE char *title = xasprintf("%s - %s", name, command->summary);
    write_text(output, title);
    write_synopsis(output, command);
    output_string(output, ".SH DESCRIPTION\n");
    write_text(output, command->description);
    if (command == &global_options_command)
        write_commands(output);
    write_options(output, command);
    if (command == &config_command)
        write_keys(output);
    output_string(output, ".SH EXAMPLES\n");
    for (const struct example *example = command->examples; example->command; example++)
        write_item(output, example->command, example->purpose);
    write_refused(output, command->refused);
    output_string(output,
                  command == &global_options_command ? fixed : ".SH SEE ALSO\n.BR stint (1)\n");
}
