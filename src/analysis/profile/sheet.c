#include "analysis/profile/sheet.h"

typedef VECTOR(struct sheet_line) sheet_line_list;

/* The lines that have the first so many keys. */
struct level {
    const struct sheet *sheet;
    size_t key_count;
    sheet_line_list lines;
    VECTOR(uint32_t) order; /* indexes of `lines` */
    uint32_t *ranks;        /* the inverse of that */
    const struct level *above;
    size_t listed;
};

static size_t table_count(const struct sheet *sheet)
{
    return sheet->event_count * sheet->measure_count;
}

uint64_t sheet_figure(const struct sheet *sheet, const struct sheet_line *line,
                      struct sheet_column column, size_t event)
{
    const struct sheet_cell *cell = &line->cells[sheet_index(sheet, event, column.measure)];
    return column.value == SHEET_TOTAL     ? cell->total.weight
           : column.value == SHEET_SAMPLES ? cell->self.count
                                           : cell->self.weight;
}

uint64_t sheet_quantity(const struct sheet *sheet, const struct sheet_line *line, size_t key)
{
    uint64_t samples = 0;
    for (size_t event = 0; event < sheet->event_count; event++)
        samples += line->cells[sheet_index(sheet, event, MEASURE_ALL)].total.count;
    return (uint64_t)line->labels[key].number *
           (sheet->tables->query.keys.keys[key].is_summed ? samples : 1);
}

/* `known` is NULL where no two calls have the same labels. */
static struct sheet_line *line_for(struct sheet *sheet, struct level *level, struct interner *known,
                                   const struct label *labels)
{
    size_t index =
        known ? interner_add(known, labels, level->key_count * sizeof *labels) : level->lines.count;
    if (index == level->lines.count)
        vector_push(&level->lines,
                    (struct sheet_line){
                        .labels = labels,
                        .cells = arena_zeroed(&sheet->arena,
                                              table_count(sheet) * sizeof(struct sheet_cell))});
    return &level->lines.items[index];
}

static void join_tables(struct sheet *sheet, struct level *level)
{
    CLEANUP(interner_deinit) struct interner known = {0};
    for (size_t i = 0; i < table_count(sheet); i++) {
        vector_for_each (entry, &sheet->tables[i].entries) {
            struct sheet_line *line =
                line_for(sheet, level, table_count(sheet) > 1 ? &known : NULL, entry->labels);
            line->cells[i] = (struct sheet_cell){entry->self, entry->total};
            line->entry = &sheet->tables[i] == sheet_lead_table(sheet) ? entry : line->entry;
        }
    }
}

static void add_up(struct sheet *sheet, struct level *level, struct level *below)
{
    CLEANUP(interner_deinit) struct interner known = {0};
    vector_for_each (part, &below->lines) {
        struct sheet_line *line = line_for(sheet, level, &known, part->labels);
        part->parent = (uint32_t)(line - level->lines.items);
        for (size_t i = 0; i < table_count(sheet); i++) {
            amount_add(&line->cells[i].self, part->cells[i].self);
            amount_add(&line->cells[i].total, part->cells[i].total);
        }
    }
    below->above = level;
}

static int compare_by(const struct level *level, struct sheet_column column,
                      const struct sheet_line *a, const struct sheet_line *b)
{
    const struct sheet *sheet = level->sheet;
    if (column.value == SHEET_KEY)
        return column.key < level->key_count
                   ? label_compare(&sheet->tables->query.keys.keys[column.key],
                                   a->labels[column.key], b->labels[column.key])
                   : 0;
    int order = 0;
    for (size_t event = 0; !order && event < sheet->event_count; event++)
        order =
            COMPARE(sheet_figure(sheet, b, column, event), sheet_figure(sheet, a, column, event));
    return order;
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct level *level = context;
    const struct sheet_plan *plan = &level->sheet->plan;
    const struct sheet_line *a = &level->lines.items[*(const uint32_t *)left];
    const struct sheet_line *b = &level->lines.items[*(const uint32_t *)right];
    int order =
        level->above ? COMPARE(level->above->ranks[a->parent], level->above->ranks[b->parent]) : 0;
    for (size_t i = 0; !order && i < plan->order.count; i++)
        order = compare_by(level, plan->order.items[i], a, b);
    for (enum sheet_value share = SHEET_TOTAL; !order && share <= SHEET_SELF; share++)
        order = compare_by(level, (struct sheet_column){share, plan->lead}, a, b);
    for (size_t key = 0; !order && key < level->key_count; key++)
        order = compare_by(level, (struct sheet_column){SHEET_KEY, .key = key}, a, b);
    return order;
}

static void sort_level(struct level *level)
{
    const struct sheet *sheet = level->sheet;
    for (uint32_t i = 0; i < level->lines.count; i++)
        vector_push(&level->order, i);
    /* One table is in the usual order already. */
    if (sheet->plan.order.count || sheet->plan.level_count || table_count(sheet) > 1)
        vector_sort_with(&level->order, compare_lines, level);
    level->ranks = xcalloc(level->lines.count, sizeof *level->ranks);
    for (uint32_t rank = 0; rank < level->order.count; rank++)
        level->ranks[level->order.items[rank]] = rank;
}

static bool is_shown(const struct sheet *sheet, const struct sheet_line *line)
{
    if (sheet->plan.most_lines && sheet->lines.count == sheet->plan.most_lines)
        return false;
    for (size_t event = 0; event < sheet->event_count; event++) {
        size_t i = sheet_index(sheet, event, sheet->plan.lead);
        if (percent_of(line->cells[i].total.weight, sheet->tables[i].whole.weight) >=
            sheet->plan.least_percent)
            return true;
    }
    return false;
}

static void list_lines(struct sheet *sheet, struct level *levels, uint32_t depth, uint32_t parent)
{
    for (struct level *level = &levels[depth]; level->listed < level->order.count;
         level->listed++) {
        uint32_t index = level->order.items[level->listed];
        struct sheet_line *line = &level->lines.items[index];
        if (line->parent != parent)
            break;
        line->level = depth;
        if (is_shown(sheet, line))
            vector_push(&sheet->lines, *line);
        if (depth + 1 < sheet->plan.level_count)
            list_lines(sheet, levels, depth + 1, index);
    }
}

static void arrange(struct sheet *sheet)
{
    struct level levels[MOST_SORT_KEYS];
    size_t last = MAX(sheet->plan.level_count, 1) - 1;
    levels[last] = (struct level){sheet, sheet->tables->query.keys.count};
    join_tables(sheet, &levels[last]);
    for (size_t i = last; i--;) {
        levels[i] = (struct level){sheet, sheet->plan.level_ends[i]};
        add_up(sheet, &levels[i], &levels[i + 1]);
    }
    for (size_t i = 0; i <= last; i++)
        sort_level(&levels[i]);
    list_lines(sheet, levels, 0, 0);
    for (size_t i = 0; i <= last; i++) {
        vector_deinit(&levels[i].lines);
        vector_deinit(&levels[i].order);
        free(levels[i].ranks);
    }
}

void sheet_build(struct sheet *sheet, const struct sheet_plan *plan, const struct profile *profile,
                 const int_list *events, const rows_by_event *rows,
                 const struct frame_table *frames, const struct query *query)
{
    *sheet = (struct sheet){*plan, events->count};
    enum measure measures[MEASURE_COUNT];
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!sheet_plan_measures(plan, measure))
            continue;
        sheet->measure_places[measure] = sheet->measure_count;
        measures[sheet->measure_count++] = measure;
    }
    sheet->tables = sheet->own_tables = xcalloc(table_count(sheet), sizeof *sheet->tables);
    struct profile_table *table = sheet->own_tables;
    vector_for_each (event, events) {
        struct query one = *query;
        one.rows = &rows->items[*event];
        for (size_t i = 0; i < sheet->measure_count; i++) {
            one.measure = measures[i];
            profile_table_build(table++, profile, (uint32_t)*event, frames, &one);
        }
    }
    arrange(sheet);
}

void sheet_of_table(struct sheet *sheet, const struct sheet_plan *plan,
                    const struct profile_table *table)
{
    *sheet = (struct sheet){*plan, .event_count = 1, .measure_count = 1, .tables = table};
    arrange(sheet);
}

void sheet_deinit(struct sheet *sheet)
{
    for (size_t i = 0; sheet->own_tables && i < table_count(sheet); i++)
        profile_table_deinit(&sheet->own_tables[i]);
    free(sheet->own_tables);
    vector_deinit(&sheet->lines);
    arena_deinit(&sheet->arena);
}
