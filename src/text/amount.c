#include "text/amount.h"

#define LEAST_SCALED_COUNT 1e7

static const char *const time_units[] = {"ns", "us", "ms", "s", NULL};
static const char *const count_units[] = {"", "k", "M", "G", "T", "P", "E", NULL};

/* Each of `units` is a thousand times the one before. */
static void print_scaled(struct output *output, double value, const char *const *units,
                         enum amount_style style, int width)
{
    bool compact = style == AMOUNT_COMPACT;
    size_t unit = 0;
    for (; units[unit + 1] && value >= (compact ? 999.5 : 1000); unit++)
        value /= 1000;
    int decimals = !unit ? 0 : !compact || value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    const char *gap = compact ? "" : " ", *name = compact && value == 0 ? "" : units[unit];
    output_printf(output, "%*.*f%s%s", MAX(width - (int)(strlen(gap) + strlen(name)), 0), decimals,
                  value, gap, name);
}

void print_duration(struct output *output, double nanoseconds, enum amount_style style, int width)
{
    print_scaled(output, nanoseconds, time_units, style, width);
}

void print_compact_count(struct output *output, double count)
{
    if (count < LEAST_SCALED_COUNT)
        output_printf(output, "%.0f", count);
    else
        print_scaled(output, count, count_units, AMOUNT_COMPACT, 0);
}
