/* Durations and counts in the unit that suits their size. */
#pragma once

#include "base/output.h"

enum amount_style {
    AMOUNT_ALIGNED, /* "12.34 ms": always two decimals, so that the points line up in a column */
    AMOUNT_COMPACT, /* "12.3ms": three significant digits, and "0" for nothing */
};

/* `width` pads with blanks on the left; 0 is no padding. */
void print_duration(struct output *output, double nanoseconds, enum amount_style style, int width);
/* Every digit below ten million, and from there on like "12.3M". */
void print_compact_count(struct output *output, double count);
