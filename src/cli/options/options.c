#include "cli/options/options.h"

#include "base/parse.h"
#include "base/suggest.h"
#include "cli/options/command.h"

struct match {
    const struct option *option;
    void *field;
    bool negated;
};

struct flag {
    struct match match;
    const char *value;
    bool by_letter;
};

struct parser {
    const struct command *command;
    char *settings;
    char **next, **end; /* the words not yet read */
    /* Stored last, because the flags decide which configured values apply before them. */
    VECTOR(struct flag) flags;
};

static void parser_deinit(struct parser *parser)
{
    vector_deinit(&parser->flags);
}

static struct error *point_to_help(struct error *error, const struct command *command)
{
    return error_advise(error, "'stint%s%s --help' lists the options", *command->name ? " " : "",
                        command->name);
}

static bool is_boolean(const struct option *option)
{
    return option->kind == OPTION_FLAG || option->kind == OPTION_SWITCH;
}

static struct error *store_choice(const struct option *option, int *field, const char *value)
{
    CLEANUP(string_list_deinit) string_list known = {0};
    for (int i = 0; option->choices[i]; i++) {
        if (!strcmp(option->choices[i], value)) {
            *field = option->values ? option->values[i] : i;
            return NULL;
        }
        string_list_add(&known, option->choices[i]);
    }
    AUTO_FREE char *list = string_list_join(&known, ", ");
    return error_usage("'%s' is not one of %s", value, list);
}

struct error *option_store(const struct option *option, void *field, const char *value)
{
    bool on = true;
    if (is_boolean(option) && value && !parse_boolean(value, &on))
        return error_usage("'%s' is neither true nor false", value);
    if (option->parse)
        return option->parse(field, value);
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)field = on;
        break;
    case OPTION_SWITCH:
        *(enum choice *)field = on ? CHOICE_YES : CHOICE_NO;
        break;
    case OPTION_COUNT:
        ++*(int *)field;
        break;
    case OPTION_STRING:
        *(const char **)field = value;
        break;
    case OPTION_LIST:
        string_list_add(field, value);
        break;
    case OPTION_WORDS:
        string_list_split(field, value, ",");
        break;
    case OPTION_RANGES:
        if (!parse_int_ranges(value, field))
            return error_usage("'%s' is not a list of numbers such as 0,2 or 4-7", value);
        break;
    case OPTION_UNSIGNED:
        if (!parse_unsigned(value, field))
            return error_usage("'%s' is not a whole number", value);
        break;
    case OPTION_DECIMAL:
        if (!parse_decimal(value, field))
            return error_usage("'%s' is not a number such as 0.5", value);
        break;
    case OPTION_ENUM:
        return store_choice(option, field, value);
    case OPTION_CALLBACK:
    case OPTION_END:
        break;
    }
    return NULL;
}

/* `attached` is the value that shares a word with the option, or NULL. */
static struct error *apply(struct parser *parser, struct match match, const char *spelling,
                           const char *attached)
{
    const struct option *option = match.option;
    const char *value = attached;
    bool more = parser->next < parser->end;
    if (!option->argument) {
        if (attached)
            return error_usage("%s takes no value", spelling);
        value = match.negated ? "no" : NULL;
    } else if (!value && option->implied) {
        bool next = option->takes_next_word && more && **parser->next != '-';
        next |= option->takes_next_number && more && parse_unsigned(*parser->next, &(uint64_t){0});
        value = next ? *parser->next++ : option->implied;
    } else if (!value) {
        if (!more)
            return error_usage("%s needs a value: %s", spelling, option->argument);
        value = *parser->next++;
    }
    vector_push(&parser->flags, (struct flag){match, value, spelling[1] != '-'});
    return NULL;
}

static struct error *refuse(const struct parser *parser, const struct refused_option *refused,
                            const char *spelling)
{
    struct error *error =
        spelling[1] != '-' && refused->name
            ? error_usage("perf's %s (--%s) is not in stint", spelling, refused->name)
            : error_usage("%s's %s is not in stint", refused->tool ?: "perf", spelling);
    if (refused->instead)
        return error_advise(error, "%s", refused->instead);
    return point_to_help(error, parser->command);
}

static bool names(const char *name, const char *typed, bool abbreviated)
{
    return abbreviated ? after_prefix(name, typed) != NULL : !strcmp(name, typed);
}

/* Whether `typed` is `name` with "no-" put on or taken off. */
static bool names_opposite(const char *name, const char *typed, bool abbreviated)
{
    const char *plain_name = after_prefix(name, "no-"), *plain_typed = after_prefix(typed, "no-");
    if (plain_name)
        return names(plain_name, typed, abbreviated);
    return plain_typed && *plain_typed && names(name, plain_typed, abbreviated);
}

static bool spells(const char *spelling, char letter, const char *name, bool or_opposite)
{
    if (spelling[1] != '-')
        return spelling[1] == letter;
    return name && (names(name, spelling + 2, false) ||
                    (or_opposite && names_opposite(name, spelling + 2, false)));
}

static const struct refused_option *find_refused(const struct command *command,
                                                 const char *spelling, bool or_opposite)
{
    for (const struct refused_option *row = command->refused; row && (row->name || row->letter);
         row++) {
        if (spells(spelling, row->letter, row->name, or_opposite))
            return row;
    }
    return NULL;
}

/* For a spelling that no option has. NULL if it is not one of perf's either. */
static struct error *refuse_if_known(const struct parser *parser, const char *spelling)
{
    const struct command *command = parser->command, *wider = command->narrows;
    const struct refused_option *refused = find_refused(command, spelling, true);
    if (!refused && wider)
        refused = find_refused(wider, spelling, true);
    if (refused || !wider)
        return refused ? refuse(parser, refused, spelling) : NULL;
    FOR_EACH_OPTION (wider, group, option) {
        if (spells(spelling, option->letter, option->name, is_boolean(option)))
            return error_usage("%s is not in 'stint %s'; 'stint %s' has it", spelling,
                               command->name, wider->name);
    }
    return NULL;
}

static struct error *parse_letters(struct parser *parser, const char *letters, bool *wants_help)
{
    for (; *letters; letters++) {
        const char spelling[] = {'-', *letters, '\0'};
        struct match match = {0};
        FOR_EACH_OPTION (parser->command, group, option) {
            if (option->letter == *letters && !match.option)
                match = (struct match){option, parser->settings + group->offset + option->offset};
        }
        if (match.option && match.option->argument)
            return apply(parser, match, spelling, letters[1] ? letters + 1 : NULL);
        if (match.option) {
            TRY(apply(parser, match, spelling, NULL));
            continue;
        }
        if (*letters == 'h') {
            *wants_help = true;
            return NULL;
        }
        TRY(refuse_if_known(parser, spelling));
        return point_to_help(error_usage("unknown option %s", spelling), parser->command);
    }
    return NULL;
}

/* The number of different meanings that `typed` has; the first goes to `match`. */
static int match_name(const struct parser *parser, const char *typed, bool abbreviated,
                      struct match *match)
{
    int count = 0;
    FOR_EACH_OPTION (parser->command, group, option) {
        if (!option->name)
            continue;
        bool direct = names(option->name, typed, abbreviated);
        if (!direct && !(is_boolean(option) && names_opposite(option->name, typed, abbreviated)))
            continue;
        struct match found = {option, parser->settings + group->offset + option->offset, !direct};
        if (!count || (!abbreviated && direct && match->negated)) {
            *match = found;
            count = 1;
        } else if (abbreviated && (found.field != match->field || found.negated != match->negated ||
                                   option->parse != match->option->parse)) {
            count++;
        }
    }
    return count;
}

static struct error *parse_name(struct parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *spelling = xstrndup(word, equals ? (size_t)(equals - word) : strlen(word));
    const char *typed = spelling + 2;
    struct match match = {0};
    int count = match_name(parser, typed, false, &match);
    /* Having --no-itrace does not give us --itrace. */
    if (!count || (match.negated && find_refused(parser->command, spelling, false)))
        TRY(refuse_if_known(parser, spelling));
    if (!count && *typed)
        count = match_name(parser, typed, true, &match);
    if (count == 1)
        return apply(parser, match, spelling, equals ? equals + 1 : NULL);

    struct suggestions suggestions = {.typed = typed};
    FOR_EACH_OPTION (parser->command, group, option) {
        if (option->name)
            suggestions_offer(&suggestions, option->name);
    }
    struct error *error = error_usage("%s option %s", count ? "ambiguous" : "unknown", spelling);
    return suggestions.count ? suggestions_advise(&suggestions, error, "--", NULL)
                             : point_to_help(error, parser->command);
}

static bool is_typed(const struct parser *parser, const struct option *option, const void *field)
{
    vector_for_each (flag, &parser->flags) {
        if (flag->match.field == field && flag->match.option->parse == option->parse)
            return true;
    }
    return false;
}

static struct error *store_configured(const struct parser *parser,
                                      const struct configuration *configuration)
{
    FOR_EACH_OPTION (parser->command, group, option) {
        void *field = parser->settings + group->offset + option->offset;
        const struct config_entry *entry =
            option->config ? configuration_find(configuration, option->config) : NULL;
        if (!entry || is_typed(parser, option, field))
            continue;
        struct error *error = option_store(option, field, entry->value);
        if (error)
            return error_wrap(error, "%s:%u: %s", entry->path, entry->line, entry->key);
    }
    return NULL;
}

static struct error *store_flags(const struct parser *parser)
{
    vector_for_each (flag, &parser->flags) {
        const struct option *option = flag->match.option;
        struct error *error = option_store(option, flag->match.field, flag->value);
        if (error)
            return flag->by_letter ? error_wrap(error, "-%c", option->letter)
                                   : error_wrap(error, "--%s", option->name);
    }
    return NULL;
}

struct error *options_parse(const struct command *command,
                            const struct configuration *configuration, void *settings, int *argc,
                            char **argv, bool *wants_help)
{
    CLEANUP(parser_deinit) struct parser parser = {command, settings, argv, argv + *argc};
    int kept = 0;
    bool options_ended = false;
    while (parser.next < parser.end && !*wants_help) {
        char *word = *parser.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            if (command->operands == OPERANDS_NONE)
                return error_usage("unexpected argument '%s'; see 'stint %s --help'", word,
                                   command->name);
            argv[kept++] = word;
            options_ended |= command->operands != OPERANDS_MIXED;
        } else if (!strcmp(word, "--")) {
            options_ended = true;
        } else if (!strcmp(word, "--help")) {
            *wants_help = true;
        } else if (word[1] == '-') {
            TRY(parse_name(&parser, word));
        } else {
            TRY(parse_letters(&parser, word + 1, wants_help));
        }
    }
    while (parser.next < parser.end)
        argv[kept++] = *parser.next++;
    argv[kept] = NULL;
    *argc = kept;
    if (*wants_help)
        return NULL;
    if (configuration)
        TRY(store_configured(&parser, configuration));
    return store_flags(&parser);
}

void options_deinit(const struct command *command, void *settings)
{
    FOR_EACH_OPTION (command, group, option) {
        void *field = (char *)settings + group->offset + option->offset;
        if (option->kind == OPTION_LIST || option->kind == OPTION_WORDS)
            string_list_deinit(field);
        else if (option->kind == OPTION_RANGES)
            vector_deinit((int_list *)field);
    }
}
