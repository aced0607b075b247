#include "capture/count/counts.h"

#include <math.h>

void series_add(struct series *series, double value)
{
    double step = value - series->mean;
    series->mean += step / (double)++series->count;
    series->squares += step * (value - series->mean);
}

double series_error(const struct series *series)
{
    double count = (double)series->count;
    return count > 1 ? sqrt(series->squares / (count - 1) / count) : 0;
}

double series_error_percent(const struct series *series)
{
    return series->mean > 0 ? 100 * series_error(series) / series->mean : 0;
}

void counts_add_place(struct counts *counts, int id, const char *name)
{
    vector_push(&counts->places, (struct count_place){id, name ? xstrdup(name) : NULL});
    vector_extend(&counts->cells, counts->places.count * counts->specs->count);
}

static int compare_places(const void *left, const void *right)
{
    const struct count_place *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

size_t counts_find_place(const struct counts *counts, int id)
{
    const struct count_place *found = bsearch(&(struct count_place){id}, counts->places.items,
                                              counts->places.count, sizeof *found, compare_places);
    return found ? (size_t)(found - counts->places.items) : counts->places.count;
}

void counts_add_reading(struct counts *counts, size_t place, size_t event,
                        struct counter_reading reading)
{
    struct count *count = counts_at(counts, place, event);
    count->present = true;
    count->pending.value += reading.value;
    count->pending.enabled_ns += reading.enabled_ns;
    count->pending.running_ns += reading.running_ns;
}

/* For how long the event was being counted, somewhere. A counter of one core type also stands
 * still while its task is on another type, and scaling must not make up for that time. */
static uint64_t covered_ns(const struct counts *counts, size_t place, size_t event)
{
    const struct event_spec *spec = &counts->specs->items[event];
    const struct counter_reading *own = &counts_at(counts, place, event)->pending;
    if (!counts->per_task || !spec->cpus.count || spec->uncore)
        return own->running_ns;
    uint64_t covered = 0;
    size_t core_types = 0;
    for (size_t i = 0; i < counts->specs->count; i++) {
        if (counts->specs->items[i].ordinal == spec->ordinal &&
            !counts->specs->items[i].unsupported) {
            covered += counts_at(counts, place, i)->pending.running_ns;
            core_types++;
        }
    }
    return core_types > 1 ? covered : own->enabled_ns;
}

static void fold_reading(struct counts *counts, size_t place, size_t event)
{
    struct count *count = counts_at(counts, place, event);
    struct counter_reading reading = count->pending;
    series_add(&count->raw, (double)reading.value);
    series_add(&count->enabled_ns, (double)reading.enabled_ns);
    series_add(&count->running_ns, (double)reading.running_ns);
    if (!reading.running_ns)
        return;
    const struct event_spec *spec = &counts->specs->items[event];
    double value = (double)reading.value, unit = spec->scale;
    uint64_t covered = covered_ns(counts, place, event);
    if (!counts->unscaled && !spec->is_level && covered < reading.enabled_ns)
        value *= (double)reading.enabled_ns / (double)covered;
    series_add(&count->value, unit > 0 ? value * unit : value);
}

void counts_end_run(struct counts *counts)
{
    for (size_t place = 0; place < counts->places.count; place++) {
        for (size_t event = 0; event < counts->specs->count; event++)
            fold_reading(counts, place, event);
    }
    vector_for_each (count, &counts->cells)
        count->pending = (struct counter_reading){0};
}

void counts_clear(struct counts *counts)
{
    vector_for_each (count, &counts->cells)
        *count = (struct count){0};
    counts->elapsed_ns = counts->user_ns = counts->system_ns = (struct series){0};
}

void counts_deinit(struct counts *counts)
{
    vector_for_each (place, &counts->places)
        free(place->name);
    vector_deinit(&counts->places);
    vector_deinit(&counts->cells);
}

double count_running_percent(const struct count *count)
{
    return count->enabled_ns.mean > 0 ? 100 * count->running_ns.mean / count->enabled_ns.mean : 100;
}
