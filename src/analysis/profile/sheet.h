/* The lines of a report, in order. It sets the tables of several events and measures side by side,
 * and adds them up to the levels of a hierarchy. Once made, it is safe across threads. */
#pragma once

#include "analysis/profile/sheet_plan.h"

#define MOST_SHEET_EVENTS 64

struct sheet_cell {
    struct amount self, total;
};

struct sheet_line {
    const struct label *labels;
    const struct entry *entry; /* in the lead table, for its call chains; may be NULL */
    struct sheet_cell *cells;  /* one for each table */
    uint32_t level;
    uint32_t parent; /* while the sheet is made: an index into the level above */
};

struct sheet {
    struct sheet_plan plan;
    size_t event_count, measure_count;
    size_t measure_places[MEASURE_COUNT];
    const struct profile_table *tables; /* by event, then by the place of the measure */
    VECTOR(struct sheet_line) lines;    /* those that are shown; each is followed by its parts */

    struct profile_table *own_tables;
    struct arena arena;
};

/* `rows` are those of all events. */
void sheet_build(struct sheet *sheet, const struct sheet_plan *plan, const struct profile *profile,
                 const int_list *events, const rows_by_event *rows,
                 const struct frame_table *frames, const struct query *query);
/* Of one table, which it borrows. The plan has no other measure than MEASURE_ALL. */
void sheet_of_table(struct sheet *sheet, const struct sheet_plan *plan,
                    const struct profile_table *table);
void sheet_deinit(struct sheet *sheet);

static inline size_t sheet_index(const struct sheet *sheet, size_t event, enum measure measure)
{
    return event * sheet->measure_count + sheet->measure_places[measure];
}

static inline const struct profile_table *sheet_lead_table(const struct sheet *sheet)
{
    return &sheet->tables[sheet_index(sheet, 0, sheet->plan.lead)];
}

/* The figure of a column that is no key: a weight, or a count. */
uint64_t sheet_figure(const struct sheet *sheet, const struct sheet_line *line,
                      struct sheet_column column, size_t event);
/* The number that a line shows for a LABEL_QUANTITY. */
uint64_t sheet_quantity(const struct sheet *sheet, const struct sheet_line *line, size_t key);
