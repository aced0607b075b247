#include "text/spans/slow_calls.h"

#include <math.h>

#include "base/escape.h"
#include "text/amount.h"

#define WIDTH 12
#define USUAL_LEAST_PERCENT 0.5

static const char *const set_names[] = {[CALLS_SLOW] = "slowest", [CALLS_USUAL] = "usual"};

static bool is_shown(const struct slow_calls *calls, const struct slow_row *row,
                     double least_percent)
{
    return 100 * row->time[CALLS_SLOW] >= least_percent * calls->sets[CALLS_SLOW].time ||
           100 * row->time[CALLS_USUAL] >= least_percent * calls->sets[CALLS_USUAL].time;
}

static void print_heading(struct output *output, const struct slow_calls *calls)
{
    for (enum call_set set = 0; set < CALL_SETS; set++) {
        uint64_t count = calls->sets[set].count;
        output_printf(output, "# The %s: %" PRIu64 " call%s, from ", set_names[set], count,
                      plural(count));
        print_duration(output, (double)calls->sets[set].shortest, AMOUNT_COMPACT, 0);
        output_string(output, " to ");
        print_duration(output, (double)calls->sets[set].longest, AMOUNT_COMPACT, 0);
        output_char(output, '\n');
    }
    output_printf(
        output,
        "# Wall-clock time for each call, with the functions below\n#\n#%*s%*s%*s  Function\n",
        WIDTH - 1, "Difference", WIDTH, "Slowest", WIDTH, "Usual");
}

static void print_row(struct output *output, double slow, double usual, const char *name)
{
    AUTO_OUTPUT struct output difference = OUTPUT_MEMORY;
    output_char(&difference, slow < usual ? '-' : '+');
    print_duration(&difference, fabs(slow - usual), AMOUNT_ALIGNED, 0);
    output_printf(output, "%*s", WIDTH, output_as_string(&difference));
    print_duration(output, slow, AMOUNT_ALIGNED, WIDTH);
    print_duration(output, usual, AMOUNT_ALIGNED, WIDTH);
    output_string(output, "  ");
    escape_text(output, name);
    output_char(output, '\n');
}

void slow_calls_print(struct output *output, const struct slow_calls *calls, double least_percent,
                      bool quiet)
{
    if (!quiet)
        print_heading(output, calls);
    print_row(output, calls->sets[CALLS_SLOW].time, calls->sets[CALLS_USUAL].time, "[all]");
    vector_for_each (row, &calls->rows) {
        if (is_shown(calls, row, least_percent ?: USUAL_LEAST_PERCENT))
            print_row(output, row->time[CALLS_SLOW], row->time[CALLS_USUAL], row->frame->name);
    }
}

void slow_calls_json(struct json *json, const struct slow_calls *calls, double least_percent)
{
    for (enum call_set set = 0; set < CALL_SETS; set++) {
        json_begin_object(json, set_names[set]);
        json_unsigned(json, "count", calls->sets[set].count);
        json_unsigned(json, "min_ns", calls->sets[set].shortest);
        json_unsigned(json, "max_ns", calls->sets[set].longest);
        json_signed(json, "wall_ns", llround(calls->sets[set].time));
        json_end_object(json);
    }
    json_begin_array(json, "rows");
    vector_for_each (row, &calls->rows) {
        if (!is_shown(calls, row, least_percent))
            continue;
        json_begin_object(json, NULL);
        json_string(json, "sym", row->frame->name);
        json_string(json, "dso", row->frame->object);
        json_signed(json, "slowest_ns", llround(row->time[CALLS_SLOW]));
        json_signed(json, "usual_ns", llround(row->time[CALLS_USUAL]));
        json_signed(json, "difference_ns", llround(slow_row_difference(row)));
        json_end_object(json);
    }
    json_end_array(json);
}
