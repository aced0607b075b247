/* Prints counts, in perf's three layouts or as stint's JSON document. */
#pragma once

#include "base/output.h"
#include "base/warnings.h"
#include "capture/count/counts.h"

enum counts_layout {
    COUNTS_TABLE,
    COUNTS_SEPARATED,  /* -x */
    COUNTS_JSON_LINES, /* -j */
    COUNTS_JSON,
};

struct counts_printer {
    struct output *output;
    enum counts_layout layout;
    const char *separator;
    const char *subject; /* what was counted, such as "process id '7'" */
    bool repeated;       /* show the spread */
    bool group_digits;
    bool name_units; /* an uncore event is followed by its PMU */
    struct warnings *warnings;
    unsigned printed; /* how many results so far */
};

void counts_print(struct counts_printer *printer, const struct counts *counts);
