#include "text/counts.h"

#include <math.h>

#include "base/escape.h"
#include "base/json.h"
#include "capture/count/derived.h"

#define VALUE_WIDTH 18
#define NAME_WIDTH 32
#define FIGURE_WIDTH 35
#define INTERVALS_FOR_EACH_HEADING 25

struct row {
    const struct counts *counts;
    const struct count_place *place;
    const struct event_spec *spec;
    const struct count *count;
    const char *name, *unit;
    const char *absence; /* why there is no value, or NULL */
    struct derived derived;
    /* The same in every row. */
    int unit_width;
    bool has_cgroups;
    struct json *json;
};

static uint64_t rounded(double value)
{
    return value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX;
}

static void print_interval(struct output *output, uint64_t time_ns, int width)
{
    output_fixed(output, time_ns, NS_PER_SECOND, width, 9);
}

static char *format_value(const struct row *row, bool group_digits)
{
    if (row->absence)
        return xasprintf("<%s>", row->absence);
    bool fractional = floor(row->spec->scale) != row->spec->scale;
    AUTO_FREE char *plain = xasprintf("%.*f", fractional ? 2 : 0, row->count->value.mean);
    struct output text = OUTPUT_MEMORY;
    size_t digits = group_digits ? strcspn(plain, ".") : 0;
    for (size_t i = 0; plain[i]; i++) {
        if (i && i < digits && (digits - i) % 3 == 0)
            output_char(&text, ',');
        output_char(&text, plain[i]);
    }
    return output_take_string(&text);
}

static int figure_decimals(const struct derived_figure *figure)
{
    return figure->style == DERIVED_RATE ? 3 : 2;
}

static void print_table_prefix(struct output *output, const struct row *row)
{
    if (row->counts->interval_end_ns) {
        print_interval(output, row->counts->interval_end_ns, 6);
        output_char(output, ' ');
    }
    if (row->counts->aggregation == AGGREGATE_BY_CPU) {
        output_printf(output, "CPU%-7d ", row->place->id);
    } else if (row->counts->aggregation == AGGREGATE_BY_THREAD) {
        escape_text_padded(output, row->place->name, 16);
        output_printf(output, "-%-8d ", row->place->id);
    }
}

static void print_table_figure(struct output *output, const struct derived_figure *figure)
{
    static const char *const marks[] = {
        [DERIVED_RATE] = "", [DERIVED_RATIO] = " ", [DERIVED_PERCENT] = "%"};
    int decimals = figure_decimals(figure);
    AUTO_FREE char *text = xasprintf(" # %*.*f%s %s", 5 + decimals, decimals, figure->value,
                                     marks[figure->style], figure->unit);
    output_printf(output, "%-*s", FIGURE_WIDTH, text);
}

static void print_spread(struct output *output, const struct series *series)
{
    if (series_error(series) > 0)
        output_printf(output, "  ( +-%6.2f%% )", series_error_percent(series));
}

static void end_line(struct output *line)
{
    while (line->size && line->data[line->size - 1] == ' ')
        line->size--;
    output_char(line, '\n');
}

static void print_table_row(const struct counts_printer *printer, const struct row *row)
{
    AUTO_OUTPUT struct output line = OUTPUT_MEMORY;
    AUTO_FREE char *value = format_value(row, printer->group_digits);
    print_table_prefix(&line, row);
    output_printf(&line, "%*s ", VALUE_WIDTH, value);
    escape_text_padded(&line, row->unit, -(row->unit_width + 1));
    escape_text_padded(&line, row->name, -NAME_WIDTH);
    if (row->spec->cgroup) {
        output_char(&line, ' ');
        escape_text(&line, row->spec->cgroup);
    }
    for (size_t i = 0; i < row->derived.count; i++) {
        if (i) {
            end_line(&line);
            print_table_prefix(&line, row);
            output_repeat(&line, ' ', VALUE_WIDTH + row->unit_width + 2 + NAME_WIDTH);
        }
        print_table_figure(&line, &row->derived.figures[i]);
    }
    if (!row->derived.count)
        output_repeat(&line, ' ', FIGURE_WIDTH);
    print_spread(&line, &row->count->value);
    if (row->count->running_ns.mean < row->count->enabled_ns.mean)
        output_printf(&line, "  (%.2f%%)", count_running_percent(row->count));
    end_line(&line);
    output_bytes(printer->output, line.data, line.size);
}

static void print_name_field(const struct counts_printer *printer, const char *name)
{
    if (is_csv_separator(printer->separator))
        escape_cell(printer->output, name);
    else
        escape_text(printer->output, name);
    output_string(printer->output, printer->separator);
}

static void print_separated_prefix(const struct counts_printer *printer, const struct row *row)
{
    if (row->counts->interval_end_ns) {
        print_interval(printer->output, row->counts->interval_end_ns, 6);
        output_string(printer->output, printer->separator);
    }
    if (row->counts->aggregation == AGGREGATE_BY_CPU) {
        output_printf(printer->output, "CPU%d%s", row->place->id, printer->separator);
    } else if (row->counts->aggregation == AGGREGATE_BY_THREAD) {
        AUTO_FREE char *thread = xasprintf("%s-%d", row->place->name, row->place->id);
        print_name_field(printer, thread);
    }
}

static void print_separated_row(const struct counts_printer *printer, const struct row *row)
{
    struct output *output = printer->output;
    const char *separator = printer->separator;
    AUTO_FREE char *value = format_value(row, false);
    const char *names[] = {row->unit, row->name, row->spec->cgroup ? row->spec->cgroup : ""};
    size_t name_count = 2 + row->has_cgroups;
    print_separated_prefix(printer, row);
    output_printf(output, "%s%s", value, separator);
    for (size_t i = 0; i < name_count; i++)
        print_name_field(printer, names[i]);
    if (printer->repeated)
        output_printf(output, "%.2f%%%s", series_error_percent(&row->count->value), separator);
    output_printf(output, "%.0f%s%.2f%s", row->count->running_ns.mean, separator,
                  count_running_percent(row->count), separator);
    for (size_t i = 0; i < row->derived.count; i++) {
        if (i) {
            print_separated_prefix(printer, row);
            for (size_t field = 0; field < name_count + printer->repeated + 3; field++)
                output_string(output, separator);
        }
        const struct derived_figure *figure = &row->derived.figures[i];
        output_printf(output, "%.*f%s%s\n", figure_decimals(figure), figure->value, separator,
                      figure->unit);
    }
    if (!row->derived.count)
        output_printf(output, "%s\n", separator);
}

static void print_json_line_text(struct output *output, const char *key, const char *text)
{
    output_printf(output, "\"%s\" : ", key);
    escape_json(output, text, strlen(text));
    output_string(output, ", ");
}

static void print_json_line_prefix(struct output *output, const struct row *row)
{
    output_char(output, '{');
    if (row->counts->interval_end_ns) {
        output_string(output, "\"interval\" : ");
        print_interval(output, row->counts->interval_end_ns, 0);
        output_string(output, ", ");
    }
    if (row->counts->aggregation == AGGREGATE_BY_CPU) {
        output_printf(output, "\"cpu\" : \"%d\", ", row->place->id);
    } else if (row->counts->aggregation == AGGREGATE_BY_THREAD) {
        AUTO_FREE char *thread = xasprintf("%s-%d", row->place->name, row->place->id);
        print_json_line_text(output, "thread", thread);
    }
}

static void print_json_line(const struct counts_printer *printer, const struct row *row)
{
    struct output *output = printer->output;
    print_json_line_prefix(output, row);
    if (row->absence)
        output_printf(output, "\"counter-value\" : \"<%s>\", ", row->absence);
    else
        output_printf(output, "\"counter-value\" : \"%f\", ", row->count->value.mean);
    print_json_line_text(output, "unit", row->unit);
    print_json_line_text(output, "event", row->name);
    if (row->has_cgroups)
        print_json_line_text(output, "cgroup", row->spec->cgroup ? row->spec->cgroup : "");
    if (printer->repeated)
        output_printf(output, "\"variance\" : %.2f, ", series_error_percent(&row->count->value));
    output_printf(output, "\"event-runtime\" : %.0f, \"pcnt-running\" : %.2f, ",
                  row->count->running_ns.mean, count_running_percent(row->count));
    for (size_t i = 0; i < MAX(row->derived.count, 1); i++) {
        const struct derived_figure *figure = &row->derived.figures[i];
        if (i)
            print_json_line_prefix(output, row);
        output_printf(output, "\"metric-value\" : %f, \"metric-unit\" : \"%s\"}\n", figure->value,
                      figure->unit ? figure->unit : "");
    }
}

static void print_json_row(const struct counts_printer *printer, const struct row *row)
{
    struct json *json = row->json;
    json_begin_object(json, NULL);
    json_string(json, "event", row->name);
    if (row->counts->aggregation == AGGREGATE_BY_CPU) {
        json_signed(json, "cpu", row->place->id);
    } else if (row->counts->aggregation == AGGREGATE_BY_THREAD) {
        json_signed(json, "tid", row->place->id);
        json_string(json, "comm", row->place->name);
    }
    if (row->has_cgroups)
        json_string(json, "cgroup", row->spec->cgroup);
    json_string(json, "state", row->absence ? row->absence : "counted");
    double value = row->absence ? NAN : row->count->value.mean;
    json_double(json, "value", value, floor(value) == value ? 0 : 6);
    json_string(json, "unit", row->unit);
    json_unsigned(json, "raw", rounded(row->count->raw.mean));
    json_unsigned(json, "enabled_ns", rounded(row->count->enabled_ns.mean));
    json_unsigned(json, "running_ns", rounded(row->count->running_ns.mean));
    if (printer->repeated)
        json_double(json, "spread_percent", series_error_percent(&row->count->value), 2);
    json_begin_array(json, "derived");
    for (size_t i = 0; i < row->derived.count; i++) {
        json_begin_object(json, NULL);
        json_double(json, "value", row->derived.figures[i].value, 6);
        json_string(json, "unit", row->derived.figures[i].unit);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void (*const row_printers[])(const struct counts_printer *, const struct row *) = {
    [COUNTS_TABLE] = print_table_row,
    [COUNTS_SEPARATED] = print_separated_row,
    [COUNTS_JSON_LINES] = print_json_line,
    [COUNTS_JSON] = print_json_row,
};

struct ranked_place {
    size_t index;
    double value;
};

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked_place *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a->index, b->index);
}

/* CPUs come in their order, and threads with the highest count first. */
static void print_event(const struct counts_printer *printer, struct row row, size_t event)
{
    const struct counts *counts = row.counts;
    AUTO_VECTOR VECTOR(struct ranked_place) places = {0};
    for (size_t place = 0; place < counts->places.count; place++) {
        const struct count *count = counts_at(counts, place, event);
        if (count->present)
            vector_push(&places, (struct ranked_place){place, count->value.mean});
    }
    if (counts->aggregation == AGGREGATE_BY_THREAD)
        vector_sort(&places, compare_ranks);
    row.spec = &counts->specs->items[event];
    AUTO_FREE char *name = printer->name_units && row.spec->uncore
                               ? xasprintf("%s [%s]", row.spec->name, row.spec->pmu)
                               : xstrdup(row.spec->name);
    row.name = name;
    row.unit = row.spec->unit ? row.spec->unit : "";
    vector_for_each (place, &places) {
        row.place = &counts->places.items[place->index];
        row.count = counts_at(counts, place->index, event);
        row.absence = row.count->value.count  ? NULL
                      : row.spec->unsupported ? "not supported"
                                              : "not counted";
        row.derived = derive_figures(counts, place->index, event);
        row_printers[printer->layout](printer, &row);
    }
}

static void print_rows(const struct counts_printer *printer, const struct counts *counts,
                       struct json *json)
{
    struct row row = {counts, .unit_width = 4, .json = json};
    vector_for_each (spec, counts->specs) {
        row.unit_width = MAX(row.unit_width, spec->unit ? (int)strlen(spec->unit) : 0);
        row.has_cgroups |= spec->cgroup != NULL;
    }
    for (size_t event = 0; event < counts->specs->count; event++)
        print_event(printer, row, event);
}

static void print_times(const struct counts_printer *printer, const struct counts *counts)
{
    struct output *output = printer->output;
    double elapsed = counts->elapsed_ns.mean / 1e9, error = series_error(&counts->elapsed_ns) / 1e9;
    if (printer->repeated) {
        /* Enough decimals for three digits of the error. */
        int decimals = error > 0 ? 2 + (int)MAX(ceil(-log10(error)), 0) : 9;
        output_printf(output, " %17.*f +- %.*f seconds time elapsed", decimals, elapsed, decimals,
                      error);
        print_spread(output, &counts->elapsed_ns);
        output_string(output, "\n\n");
        return;
    }
    output_printf(output, " %17.9f seconds time elapsed\n\n", elapsed);
    if (counts->user_ns.count)
        output_printf(output, " %17.9f seconds user\n %17.9f seconds sys\n\n\n",
                      counts->user_ns.mean / 1e9, counts->system_ns.mean / 1e9);
}

static void print_table(const struct counts_printer *printer, const struct counts *counts)
{
    static const char *const place_headings[] = {
        [AGGREGATE_ALL] = "",
        [AGGREGATE_BY_CPU] = " CPU       ",
        [AGGREGATE_BY_THREAD] = "             comm-pid     ",
    };
    struct output *output = printer->output;
    if (counts->interval_end_ns) {
        if (printer->printed % INTERVALS_FOR_EACH_HEADING == 0)
            output_printf(output, "#           time%s             counts unit events\n",
                          place_headings[counts->aggregation]);
        print_rows(printer, counts, NULL);
        return;
    }
    output_string(output, "\n Performance counter stats for ");
    escape_text(output, printer->subject);
    if (printer->repeated)
        output_printf(output, " (%" PRIu64 " runs)", counts->elapsed_ns.count);
    output_string(output, ":\n\n");
    print_rows(printer, counts, NULL);
    if (counts->specs->count)
        output_char(output, '\n');
    print_times(printer, counts);
}

static void print_document(const struct counts_printer *printer, const struct counts *counts)
{
    struct json json = json_begin_document(printer->output);
    if (counts->interval_end_ns)
        json_unsigned(&json, "time_ns", counts->interval_end_ns);
    json_unsigned(&json, "runs", counts->elapsed_ns.count);
    json_unsigned(&json, "elapsed_ns", rounded(counts->elapsed_ns.mean));
    if (printer->repeated)
        json_unsigned(&json, "elapsed_error_ns", rounded(series_error(&counts->elapsed_ns)));
    if (counts->user_ns.count) {
        json_unsigned(&json, "user_ns", rounded(counts->user_ns.mean));
        json_unsigned(&json, "system_ns", rounded(counts->system_ns.mean));
    }
    json_begin_array(&json, "counts");
    print_rows(printer, counts, &json);
    json_end_array(&json);
    json_end_document(&json, printer->warnings);
}

void counts_print(struct counts_printer *printer, const struct counts *counts)
{
    if (printer->layout == COUNTS_TABLE)
        print_table(printer, counts);
    else if (printer->layout == COUNTS_JSON)
        print_document(printer, counts);
    else
        print_rows(printer, counts, NULL);
    printer->printed++;
}
