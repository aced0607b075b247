#include "tui/figures.h"

#include "analysis/profile/query.h"

static const struct column figure_columns[] = {
    {FIGURE_COUNT},
    {FIGURE_ERRORS, "Errors", .expendable = 2},
    {FIGURE_TOTAL, "Total ms"},
    {FIGURE_MIN, "Min ms", .expendable = 6},
    {FIGURE_AVERAGE, "Avg ms", .expendable = 1},
    {FIGURE_MAX, "Max ms", .expendable = 3},
    {FIGURE_STDDEV, "Stddev", .expendable = 8},
    {FIGURE_P50, "p50 ms", .expendable = 5},
    {FIGURE_P90, "p90 ms", .expendable = 7},
    {FIGURE_P99, "p99 ms", .expendable = 4},
};

void cell_share(struct cell *cell, uint64_t part, uint64_t whole)
{
    double percent = percent_of(part, whole);
    output_percent(&cell->text, part, whole, 0);
    cell->order = (double)part;
    cell->style = percent >= 5    ? STYLE_HOT
                  : percent > 0.5 ? STYLE_WARM
                  : part          ? STYLE_PLAIN
                                  : STYLE_FAINT;
}

void cell_count(struct cell *cell, uint64_t count)
{
    output_unsigned(&cell->text, count, 0);
    cell->order = (double)count;
    cell->style = count ? STYLE_PLAIN : STYLE_FAINT;
}

void cell_milliseconds(struct cell *cell, double nanoseconds)
{
    output_printf(&cell->text, "%.3f", nanoseconds / (double)NS_PER_MS);
    cell->order = nanoseconds;
}

void outline_add_figures(struct outline *outline, const char *count_heading, bool percentiles)
{
    for (size_t i = 0; i < ARRAY_SIZE(figure_columns); i++) {
        struct column column = figure_columns[i];
        if (column.id == FIGURE_P50 && !percentiles)
            break;
        column.heading = column.heading ?: count_heading;
        outline_add_column(outline, column);
    }
}

void cell_figure(struct cell *cell, const struct statistics *durations, enum figure figure)
{
    if (figure == FIGURE_COUNT || figure == FIGURE_ERRORS) {
        cell_count(cell, figure_value(durations, figure));
    } else if (!durations->count && figure != FIGURE_TOTAL) {
        output_char(&cell->text, '-');
    } else if (figure == FIGURE_STDDEV) {
        cell->order = statistics_relative_error(durations);
        output_printf(&cell->text, "%.2f%%", cell->order);
    } else if (figure == FIGURE_AVERAGE) {
        cell_milliseconds(cell, statistics_mean(durations));
    } else {
        cell_milliseconds(cell, (double)figure_value(durations, figure));
    }
}
