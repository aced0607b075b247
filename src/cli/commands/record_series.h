/* Records a command many times, or two in turns, for `diff`. */
#pragma once

#include "cli/options/record_options.h"

/* Makes one recording, of the invocation's operands, at the path in `save`. */
typedef struct error *run_recorder(const void *context, const struct save_options *save,
                                   struct invocation *invocation);

struct series_options {
    uint64_t runs;
    const char *other_folder; /* for a second command, which follows the first after ::: */
};

/* Each command's runs become 1.data, 2.data and so on in its folder; -o names the first's. The
 * status is that of the first run that failed. */
MUST_CHECK struct error *record_series(const struct series_options *options,
                                       const struct save_options *save,
                                       struct invocation *invocation, run_recorder *record,
                                       const void *context);
