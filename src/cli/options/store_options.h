/* The options of commands that talk to a profile store. */
#pragma once

#include "cli/options/options.h"
#include "import/remote/selection.h"

/* --credentials and --ca-file, over a struct http_options. */
extern const struct option connection_option_rows[];
/* --service, --since and the like, over a struct store_selection. */
extern const struct option selection_option_rows[];

/* Of a list of sort keys, which may be NULL for the default. */
bool keys_name_hosts(const char *keys);
bool keys_name_no_code(const char *keys);

/* The groups of a command that can read a store, whose selection lies at this offset. */
#define STORE_OPTION_GROUPS(offset)                                                                \
    {"Store", selection_option_rows, (offset)},                                                    \
    {                                                                                              \
        "Store", connection_option_rows, (offset) + offsetof(struct store_selection, http)         \
    }
