/* Which configuration keys exist. Each is described by an option row: a command's own, through its
 * `config` field, or one in the table of config_keys.c, for a key that no single flag stands for.
 */
#pragma once

#include "cli/options/options.h"

typedef VECTOR(const struct option *) config_key_list;

/* One row for each key, sorted by key. The caller frees the vector. */
config_key_list config_keys(void);
/* NULL for a key that stint does not use. */
const struct option *config_key_find(const char *key);
/* Why `key` is neither stint's nor perf's, or `value` is wrong for it. `value` may be NULL. */
MUST_CHECK struct error *config_key_check(const char *key, const char *value);
/* Those two in one, as configuration_load's `check`. */
MUST_CHECK struct error *config_key_accept(const char *key, const char **value);
