/* The values of ~/.perfconfig and of stint's own file, which wins. A value that reaches a look-up
 * has been checked against its key's row (cli/options/config_keys.h), so look-ups cannot fail.
 * Strings last until the command has returned. Safe across threads once loaded. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"
#include "cli/config/config_syntax.h"

struct config_entry {
    const char *key, *value, *path;
    unsigned line;
};

struct configuration {
    VECTOR(struct config_entry) entries; /* a later one wins */
    const char *command;                 /* the one that runs, or NULL */
    struct arena arena;
};

/* Refuses a wrong key or value, and may respell the value. */
typedef struct error *config_check(const char *key, const char **value);

/* A file or a line that cannot be used becomes a warning. */
void configuration_load(struct configuration *configuration, config_check *check,
                        struct warnings *warnings);
void configuration_deinit(struct configuration *configuration);

/* NULL if the key is not set. */
const struct config_entry *configuration_find(const struct configuration *configuration,
                                              const char *key);
/* The value of a key with choices is spelled as in its row. */
const char *configuration_string(const struct configuration *configuration, const char *key,
                                 const char *fallback);
bool configuration_boolean(const struct configuration *configuration, const char *key,
                           bool fallback);
uint64_t configuration_unsigned(const struct configuration *configuration, const char *key,
                                uint64_t fallback);
double configuration_decimal(const struct configuration *configuration, const char *key,
                             double fallback);

/* The file that `stint config` changes, for the caller to free; NULL without a home folder. */
char *configuration_own_path(void);
/* A file that does not exist is empty. */
MUST_CHECK struct error *configuration_read_file(const char *path, struct config_text *file);
