#include "analysis/profile/sheet_plan.h"

#include "analysis/profile/sample_fields.h"

static const struct {
    const char *name;
    struct sheet_column column;
} figures[] = {
    {"overhead", {SHEET_SELF}},
    {"overhead_children", {SHEET_TOTAL}},
    {"latency", {SHEET_SELF, MEASURE_LATENCY}},
    {"latency_children", {SHEET_TOTAL, MEASURE_LATENCY}},
    {"overhead_sys", {SHEET_SELF, MEASURE_KERNEL}},
    {"overhead_us", {SHEET_SELF, MEASURE_USER}},
    {"sample", {SHEET_SAMPLES}},
    {"period", {SHEET_PERIOD}},
};

_Static_assert(MOST_SORT_KEYS + ARRAY_SIZE(figures) == MOST_SHEET_COLUMNS, "each is there once");

struct parser {
    struct sheet_plan *plan;
    struct sort_keys *keys;
    struct profile *profile;
    const struct event_table *events;
};

static void add_column(struct sheet_columns *columns, struct sheet_column column)
{
    for (const struct sheet_column *known = columns->items; known < columns->items + columns->count;
         known++) {
        if (known->value == column.value && known->measure == column.measure &&
            known->key == column.key)
            return;
    }
    columns->items[columns->count++] = column;
}

static void add_columns(struct sheet_columns *columns, const struct sheet_columns *more)
{
    for (size_t i = 0; i < more->count; i++)
        add_column(columns, more->items[i]);
}

static bool has_value(const struct sheet_columns *columns, enum sheet_value value)
{
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->items[i].value == value)
            return true;
    }
    return false;
}

static void add_usual_figures(struct sheet_columns *columns, const struct sheet_request *request,
                              bool children)
{
    for (enum sheet_value share = children ? SHEET_TOTAL : SHEET_SELF; share <= SHEET_SELF;
         share++) {
        if (request->latency)
            add_column(columns, (struct sheet_column){share, MEASURE_LATENCY});
        add_column(columns, (struct sheet_column){share});
    }
    for (enum measure mode = MEASURE_KERNEL; request->cpu_modes && mode <= MEASURE_USER; mode++)
        add_column(columns, (struct sheet_column){SHEET_SELF, mode});
    if (request->samples)
        add_column(columns, (struct sheet_column){SHEET_SAMPLES});
    if (request->period)
        add_column(columns, (struct sheet_column){SHEET_PERIOD});
}

struct sheet_plan sheet_plan_usual(const struct sheet_request *request, const struct query *query)
{
    struct sheet_plan plan = {0};
    add_usual_figures(&plan.shown, request, query->children);
    for (size_t key = 0; key < query->keys.count; key++)
        add_column(&plan.shown, (struct sheet_column){SHEET_KEY, .key = key});
    return plan;
}

static struct error *parse_word(const struct parser *parser, const char *word,
                                struct sheet_columns *columns)
{
    for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
        if (!strcasecmp(figures[i].name, word) && !events_have_field(parser->events, word)) {
            add_column(columns, figures[i].column);
            return NULL;
        }
    }
    struct sheet_column column = {SHEET_KEY};
    TRY(sort_keys_add(parser->keys, word, parser->profile, parser->events, &column.key));
    add_column(columns, column);
    return NULL;
}

/* Each key starts a level of a hierarchy, unless braces join it to the one before. */
static struct error *parse_list(const struct parser *parser, const char *text,
                                struct sheet_columns *columns)
{
    struct sheet_plan *plan = parser->plan;
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, text ?: "", ", ");
    bool in_braces = false, joins = false;
    vector_for_each (word, &words) {
        char *name = *word + (**word == '{'), *closing = strchr(name, '}');
        in_braces |= name != *word;
        if (closing && !closing[1])
            *closing = '\0';
        size_t known = parser->keys->count;
        TRY(parse_word(parser, name, columns));
        if (parser->keys->count > known) {
            plan->level_count += !joins;
            plan->level_ends[plan->level_count - 1] = parser->keys->count;
            joins = true;
        }
        in_braces &= !closing;
        joins &= in_braces;
    }
    return NULL;
}

static bool adds(const char *list)
{
    return !list || *list == '+';
}

static const char *without_plus(const char *list)
{
    return list && *list == '+' ? list + 1 : list;
}

/* As in perf, -F alone orders by its columns. Otherwise the shares come first, unless --sort says
 * where they go. */
static void plan_order(struct sheet_plan *plan, const struct sheet_columns *sorted, bool is_exact)
{
    bool names_share = has_value(sorted, SHEET_SELF) || has_value(sorted, SHEET_TOTAL);
    bool names_figure =
        names_share || has_value(sorted, SHEET_SAMPLES) || has_value(sorted, SHEET_PERIOD);
    if (!is_exact && !names_figure)
        return;
    if (!is_exact && !names_share) {
        add_column(&plan->order, (struct sheet_column){SHEET_TOTAL, plan->lead});
        add_column(&plan->order, (struct sheet_column){SHEET_SELF, plan->lead});
    }
    add_columns(&plan->order, sorted);
    add_columns(&plan->order, &plan->shown);
}

struct error *sheet_plan_parse(struct sheet_plan *plan, const struct sheet_request *request,
                               struct query *query, struct profile *profile,
                               const struct event_table *events)
{
    *plan = (struct sheet_plan){.lead = request->latency ? MEASURE_LATENCY : MEASURE_ALL};
    const struct parser parser = {plan, &query->keys, profile, events};
    bool is_exact = !adds(request->fields);
    struct sheet_columns sorted = {0}, named = {0};
    query->keys.count = 0;
    if (request->sort ? adds(request->sort) : !is_exact)
        TRY(parse_list(&parser, request->usual_keys, &sorted));
    TRY(parse_list(&parser, without_plus(request->sort), &sorted));
    TRY(parse_list(&parser, without_plus(request->fields), &named));
    if (is_exact ? !named.count : !sorted.count)
        return error_usage("no %s was given; try %scomm,dso,sym", is_exact ? "field" : "sort key",
                           is_exact ? "overhead," : "");
    TRY(parse_list(&parser, request->last_key, &named));

    bool names_total = has_value(&named, SHEET_TOTAL) || has_value(&sorted, SHEET_TOTAL);
    if (names_total && request->hierarchy)
        return error_usage("the levels of --hierarchy add up, so it has no column of children; "
                           "leave one of them out");
    query->children = names_total || (query->children && !is_exact && !request->hierarchy);
    if (is_exact)
        add_columns(&plan->shown, &named);
    struct sheet_columns usual = {0};
    add_usual_figures(&usual, request, query->children);
    for (size_t i = 0; i < usual.count; i++) {
        /* -F replaces the usual shares, and not what other flags ask for. */
        if (!is_exact || usual.items[i].measure || usual.items[i].value > SHEET_SELF)
            add_column(&plan->shown, usual.items[i]);
    }
    for (size_t i = 0; i < named.count; i++) {
        if (named.items[i].value != SHEET_KEY)
            add_column(&plan->shown, named.items[i]);
    }
    add_columns(&plan->shown, &sorted);
    add_columns(&plan->shown, &named);
    plan_order(plan, &sorted, is_exact);
    plan->level_count = request->hierarchy ? plan->level_count : 0;
    if (sheet_plan_measures(plan, MEASURE_LATENCY))
        profile_keep_field(profile, FIELD_PARALLELISM);
    return NULL;
}

bool sheet_plan_measures(const struct sheet_plan *plan, enum measure measure)
{
    for (size_t i = 0; i < plan->shown.count; i++) {
        if (plan->shown.items[i].measure == measure)
            return true;
    }
    return measure == MEASURE_ALL;
}
