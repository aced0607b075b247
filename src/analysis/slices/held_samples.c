#include "analysis/slices/held_samples.h"

#include "base/search.h"

/* About 300 MB. */
#define MOST_SAMPLES ((size_t)4 << 20)
#define MOST_ENCLOSURES ((size_t)1 << 20)

void held_samples_add(struct held_samples *held, int32_t tid, const struct held_sample *sample)
{
    vector_push(&table_get(&held->threads, &(uint64_t){(uint32_t)tid})->samples, *sample);
    held->count++;
}

uint32_t bar_of_duration(uint64_t duration)
{
    unsigned octave = 63 - (unsigned)__builtin_clzll(duration | 1);
    wide_sum steps = (wide_sum)MAX(duration, 1) * BARS_PER_OCTAVE >> octave;
    return octave * BARS_PER_OCTAVE + (uint32_t)steps - BARS_PER_OCTAVE;
}

uint64_t bar_start(uint32_t bar)
{
    wide_sum steps = BARS_PER_OCTAVE + bar % BARS_PER_OCTAVE;
    return (uint64_t)((steps << bar / BARS_PER_OCTAVE) / BARS_PER_OCTAVE);
}

/* A span like the one just inside it, as in recursion, adds no enclosure. */
static uint32_t enclose(struct held_samples *held, struct enclosure_key key)
{
    const struct enclosure_key *inner =
        key.inner ? &held->enclosures.items[key.inner - 1].key : NULL;
    if (inner && inner->bar == key.bar && inner->name.index == key.name.index &&
        inner->category.index == key.category.index)
        return key.inner;
    const struct enclosure *found = table_get(&held->enclosures, &key);
    return (uint32_t)(found - held->enclosures.items) + 1;
}

void held_samples_enclose(struct held_samples *held, int32_t tid, const struct span *span,
                          struct name_id category)
{
    const struct samples_of_thread *thread = table_find(&held->threads, &(uint64_t){(uint32_t)tid});
    if (!thread || vector_last(&thread->samples)->arrival < span->start)
        return;
    struct held_sample *samples = thread->samples.items;
    size_t i = COUNT_LEADING(at, thread->samples.count, samples[at].arrival <= span->end);
    while (i-- && samples[i].arrival >= span->start) {
        struct interval time = samples[i].time;
        if (interval_holds((struct interval){span->start, span->end},
                           time.from + (time.until - time.from) / 2))
            samples[i].key.enclosure =
                enclose(held, (struct enclosure_key){samples[i].key.enclosure,
                                                     bar_of_duration(span->duration),
                                                     span->key.name, category});
    }
}

bool held_samples_are_too_many(const struct held_samples *held)
{
    return held->count > MOST_SAMPLES || held->enclosures.count > MOST_ENCLOSURES;
}

static void compare_with_path(struct grid_cell *cell, const struct thread_times *path, int32_t tid)
{
    struct interval time = cell->time;
    interval_list parts = thread_times_within(
        path, tid, (struct interval){time.from, MAX(time.until, time.from + 1)});
    cell->key.is_critical = parts.count > 0;
    if (parts.count)
        cell->off_path = time.until - time.from - time_in_ranges(&parts, time);
}

static void drop_samples(struct held_samples *held)
{
    vector_for_each (thread, &held->threads)
        vector_deinit(&thread->samples);
    table_deinit(&held->threads);
    held->count = 0;
}

void held_samples_flush(struct held_samples *held, struct grid *grid,
                        const struct thread_times *path, bool with_spans)
{
    vector_for_each (thread, &held->threads) {
        vector_for_each (sample, &thread->samples) {
            struct grid_cell cell = held_sample_cell(sample);
            cell.key.enclosure *= with_spans;
            compare_with_path(&cell, path, (int32_t)thread->key);
            grid_add(grid, &cell);
        }
        vector_deinit(&thread->samples);
    }
    drop_samples(held);
    if (!with_spans)
        table_deinit(&held->enclosures);
}

void held_samples_deinit(struct held_samples *held)
{
    drop_samples(held);
    table_deinit(&held->enclosures);
}
