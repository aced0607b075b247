/* How cells show shares, counts and times. Each also sets the cell's order. */
#pragma once

#include "analysis/figure.h"
#include "tui/outline.h"

void cell_share(struct cell *cell, uint64_t part, uint64_t whole);
void cell_count(struct cell *cell, uint64_t count);
/* To the microsecond, as the text tables have it. */
void cell_milliseconds(struct cell *cell, double nanoseconds);

/* A figure is also the id of its column. A screen's own ids start at FIGURE_END. */
void outline_add_figures(struct outline *outline, const char *count_heading, bool percentiles);
void cell_figure(struct cell *cell, const struct statistics *durations, enum figure figure);
