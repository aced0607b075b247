/* Option tables. Parsing, --help, man pages, completions and configuration all read the same rows.
 * The syntax is perf's: bundled letters, -xVALUE, --name=VALUE, --no-name, and any abbreviation of
 * a long name that is not ambiguous. */
#pragma once

#include "base/choice.h"
#include "base/error.h"
#include "base/vector.h"

enum option_kind {
    OPTION_END,
    OPTION_FLAG,     /* bool; --no-NAME clears it, and --NAME clears one named "no-NAME" */
    OPTION_SWITCH,   /* enum choice, for a flag whose default is decided later */
    OPTION_COUNT,    /* int, raised by each use */
    OPTION_STRING,   /* const char *, which lives as long as the process */
    OPTION_LIST,     /* string_list; each use adds its whole value */
    OPTION_WORDS,    /* string_list; each use adds its comma-separated parts */
    OPTION_RANGES,   /* int_list, from "0-3,8" */
    OPTION_UNSIGNED, /* uint64_t */
    OPTION_DECIMAL,  /* double */
    OPTION_ENUM,     /* an enum: the index of the value in `choices` */
    OPTION_CALLBACK, /* `parse` gets the field; `value` is NULL if the row has no `argument` */
};

struct option {
    enum option_kind kind;
    char letter;      /* or 0 */
    const char *name; /* or NULL */
    const char
        *argument;    /* its name in help, which also picks its completion: FILE, DIR, EVENT, PID */
    size_t offset;    /* of the field in the group's struct */
    const char *help; /* NULL for another spelling of the row above */
    /* In a row of another kind it replaces that kind's syntax, and the field keeps its type. */
    struct error *(*parse)(void *field, const char *value);
    const char *const *choices; /* ends with NULL */
    const int *values;          /* what each choice stores; without them, its index */
    const char *implied;        /* makes the value optional, and stands in for it */
    /* With `implied`: whether a following word that is no option is the value, as in perf's -g. */
    bool takes_next_word;
    bool takes_next_number; /* the same, for a word of digits only */
    const char *config;     /* the configuration key that sets the default */
};

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Rows that fill one struct, so that commands can share them. */
struct option_group {
    const char *title;
    const struct option *options; /* ends with a zeroed row */
    size_t offset;                /* of that struct in the command's settings */
};

/* One of perf's flags that stint lacks. */
struct refused_option {
    char letter;
    const char *name;
    const char *instead; /* the nearest thing that we have, or NULL */
    const char *tool;    /* whose flag it is, if not perf's */
};

struct command;
struct configuration;

/* Fills `settings` from the configuration, which may be NULL, and then from the flags. A flag
 * replaces a configured list. The other words stay in `argv`, which ends with NULL. */
MUST_CHECK struct error *options_parse(const struct command *command,
                                       const struct configuration *configuration, void *settings,
                                       int *argc, char **argv, bool *wants_help);
/* Stores one value as if it had been typed. A flag takes NULL or a boolean word. */
MUST_CHECK struct error *option_store(const struct option *option, void *field, const char *value);
/* Frees the lists that parsing filled. */
void options_deinit(const struct command *command, void *settings);
