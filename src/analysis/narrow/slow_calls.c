#include "analysis/narrow/slow_calls.h"

#include <math.h>

#include "analysis/narrow/narrowing.h"
#include "analysis/profile/caveats.h"

/* A function with this share of both sets is only a way to the span. */
#define NEARLY_ALL 0.98

struct pass {
    const struct span_time *spans;
    size_t count;
    struct profile *profile;
};

static struct error *read_set(void *context, struct recording *recording)
{
    const struct pass *pass = context;
    if (!events_have_wall_clock(&recording->info.events))
        return error_create("%s has no wall-clock profile; record with --wall -g", recording->name);
    for (size_t i = 0; i < pass->count; i++)
        thread_times_add(&recording->kept, pass->spans[i].tid, pass->spans[i].time);
    thread_times_settle(&recording->kept);
    recording->is_narrowed = true;
    struct consumer consumer = profile_consumer(pass->profile, NULL);
    return pipeline_run(recording, &consumer, 1);
}

static int compare_durations(const void *left, const void *right)
{
    const struct span_time *a = left, *b = right;
    return COMPARE(b->duration, a->duration) ?: COMPARE(a->time.from, b->time.from);
}

/* The kernel's frames would repeat each wait a dozen times, so their time is their caller's. */
static void add_set(struct slow_calls *calls, enum call_set set)
{
    const struct profile *profile = &calls->sets[set].profile;
    AUTO_VECTOR frame_list frames = {0};
    AUTO_FREE size_t *last_rows = xcalloc(calls->rows.count, sizeof *last_rows);
    for (size_t number = 1; number <= profile->rows.count; number++) {
        const struct profile_row *row = &profile->rows.items[number - 1];
        if (!profile->events.items[row->key.event].is_wall_clock)
            continue;
        double time = (double)row->weight / (double)calls->sets[set].count;
        calls->sets[set].time += time;
        frames.count = 0;
        frame_table_spell(&calls->frames, catalog_stack(profile->catalog, row->key.stack), 0,
                          &frames);
        for (size_t i = 0; i < frames.count; i++) {
            uint32_t function =
                frame_table_get(&calls->frames, (struct frame_id){frames.items[i]})->function.index;
            struct slow_row *sum = &calls->rows.items[function];
            sum->frame = frame_table_get(&calls->frames, (struct frame_id){function});
            sum->depth = MAX(sum->depth, frames.count - i);
            if (last_rows[function] != number && sum->frame->level != 'k')
                sum->time[set] += time;
            last_rows[function] = number;
        }
    }
}

static bool is_everywhere(const struct slow_calls *calls, const struct slow_row *row)
{
    return row->time[CALLS_SLOW] >= NEARLY_ALL * calls->sets[CALLS_SLOW].time &&
           row->time[CALLS_USUAL] >= NEARLY_ALL * calls->sets[CALLS_USUAL].time;
}

/* Equal rows read as a call path. */
static int compare_rows(const void *left, const void *right)
{
    const struct slow_row *a = left, *b = right;
    return COMPARE(llround(slow_row_difference(b)), llround(slow_row_difference(a)))
               ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->frame->function.index, b->frame->function.index);
}

static void choose_rows(struct slow_calls *calls)
{
    size_t deepest = 0, kept = 0;
    vector_for_each (row, &calls->rows)
        deepest = row->frame && is_everywhere(calls, row) ? MAX(deepest, row->depth) : deepest;
    vector_for_each (row, &calls->rows) {
        if (row->time[CALLS_SLOW] + row->time[CALLS_USUAL] > 0 &&
            !(is_everywhere(calls, row) && row->depth < deepest))
            calls->rows.items[kept++] = *row;
    }
    calls->rows.count = kept;
    vector_sort(&calls->rows, compare_rows);
}

struct error *slow_calls_find(struct slow_calls *calls, struct recording_set input,
                              const struct span_choice *choice, const struct filter *filter,
                              uint64_t least_duration, unsigned detail)
{
    if (input.paths->count > 1)
        return error_usage("--wall reads one recording, and -i names %zu; run it for each",
                           input.paths->count);
    CLEANUP(span_times_deinit)
    struct span_times found = {
        .choice = choice, .filter = filter, .least_duration = least_duration};
    TRY(read_beforehand(input.catalog, input.paths->items[0], input.force, "--wall",
                        span_times_find, &found));
    size_t count = found.spans.count, slow = (count * SLOW_PERCENT + 99) / 100;
    if (count < 2)
        return error_create("only one call finished, so there is none to compare it with; 'stint "
                            "report --during NAME' shows its time");
    vector_sort(&found.spans, compare_durations);
    for (enum call_set set = 0; set < CALL_SETS; set++) {
        struct pass pass = {found.spans.items + (set ? slow : 0), set ? count - slow : slow,
                            &calls->sets[set].profile};
        calls->sets[set].count = pass.count;
        calls->sets[set].longest = pass.spans[0].duration;
        calls->sets[set].shortest = pass.spans[pass.count - 1].duration;
        profile_init(pass.profile, input.catalog);
        TRY(recordings_for_each(input, read_set, &pass));
    }
    frame_table_init(&calls->frames, input.catalog, detail);
    profile_warn_of_caveats(&calls->sets[CALLS_SLOW].profile, &calls->frames);
    vector_extend(&calls->rows, calls->frames.frames.count);
    for (enum call_set set = 0; set < CALL_SETS; set++)
        add_set(calls, set);
    choose_rows(calls);
    return NULL;
}

void slow_calls_deinit(struct slow_calls *calls)
{
    for (enum call_set set = 0; set < CALL_SETS; set++)
        profile_deinit(&calls->sets[set].profile);
    vector_deinit(&calls->rows);
    frame_table_deinit(&calls->frames);
}
