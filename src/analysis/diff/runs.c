#include "analysis/diff/runs.h"

#include "event/core_types.h"
#include "event/lacks.h"

/* What `record --switch-output` puts at the end of a name: a date, a time and hundredths. */
#define STAMP_DIGITS 16

/* Any other value is the frequency of samples that have no periods. */
#define RATE_IN_PERIODS UINT64_MAX
#define RATE_UNKNOWN (UINT64_MAX - 1)
#define RATE_MIXED (UINT64_MAX - 2)

static bool is_piece(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strspn(dot + 1, "0123456789") >= STAMP_DIGITS;
}

/* The pieces of a long recording are one run. */
static void note_file(struct runs *runs, const struct recording *recording)
{
    bool piece = is_piece(recording->name);
    runs->count += !(piece && runs->has_pieces);
    runs->has_pieces = piece;
    uint32_t file = catalog_add_name(recording->catalog, recording->name).index;
    u64_table_get(&runs->by_file, file)->value = runs->count - 1;
}

static uint64_t rate_of(const struct event_desc *event)
{
    if (event->lacks & LACKS_PERIODS)
        return RATE_UNKNOWN;
    bool weighs_alike = event->attr.freq && event->attr.sample_freq && !event->sample.period &&
                        !event_counts_time(event) && !event_reads_growth(event);
    return weighs_alike ? event->attr.sample_freq : RATE_IN_PERIODS;
}

static void note_rate(struct runs *runs, const char *name, uint64_t rate)
{
    uint32_t id = catalog_add_name(runs->loader->profile.catalog, name).index;
    struct u64_entry *entry = u64_table_get(&runs->rates, id);
    entry->value = !entry->value || entry->value == rate ? rate : RATE_MIXED;
}

static void note_attached(struct runs *runs, const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    if (info->attached_fate == ATTACHED_ENDED)
        string_list_add(&runs->ended, recording->name);
    if (info->attached_fate != ATTACHED_RAN_ON)
        return;
    runs->ran_on++;
    uint64_t start = info->clock_reference ?: recording->tally->first_time;
    runs->watched_ns += info->end_time - MIN(start, info->end_time);
}

void runs_note(struct runs *runs, const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    note_file(runs, recording);
    note_attached(runs, recording);
    if (runs->starts.count < runs->count)
        vector_push(&runs->starts, info->wall_reference);
    vector_for_each (event, &info->events.list) {
        note_rate(runs, (*event)->name, rate_of(*event));
        note_rate(runs, event_whole_name(*event), rate_of(*event));
    }
    AUTO_FREE char *failure = recording_failure(recording);
    if (failure)
        vector_push(&runs->failures, xasprintf("%s: %s", recording->name, failure));
    runs->unverified += recording_info_is_perfs(info) || events_lack(&info->events);
}

struct error *runs_add(void *context, struct recording *recording)
{
    struct runs *runs = context;
    TRY(profile_loader_add(runs->loader, recording));
    runs_note(runs, recording);
    return NULL;
}

void runs_deinit(struct runs *runs)
{
    string_list_deinit(&runs->failures);
    string_list_deinit(&runs->ended);
    vector_deinit(&runs->starts);
    table_deinit(&runs->by_file);
    table_deinit(&runs->rates);
}

size_t runs_index_of(const struct runs *runs, const struct profile_row *row)
{
    const struct thread *thread = catalog_thread(runs->loader->profile.catalog, row->key.thread);
    const struct u64_entry *entry = u64_table_find(&runs->by_file, thread->file.index);
    return entry ? entry->value : 0;
}

static uint64_t find_rate(const struct runs *runs, const char *event)
{
    uint32_t id = catalog_add_name(runs->loader->profile.catalog, event).index;
    const struct u64_entry *entry = u64_table_find(&runs->rates, id);
    return entry ? entry->value : RATE_IN_PERIODS;
}

static char *describe_rate(uint64_t rate)
{
    return rate == RATE_IN_PERIODS ? xstrdup("has periods")
           : rate == RATE_UNKNOWN  ? xstrdup("only counts samples, at an unknown rate")
           : rate == RATE_MIXED    ? xstrdup("mixes counts at different rates")
                                   : xasprintf("only counts samples, at %" PRIu64 " Hz", rate);
}

struct error *runs_check_rates(const struct runs *old, const char *old_event,
                               const struct runs *new, const char *new_event, bool *is_assumed)
{
    uint64_t old_rate = find_rate(old, old_event), new_rate = find_rate(new, new_event);
    *is_assumed |= old_rate == RATE_UNKNOWN;
    if (old_rate == new_rate && old_rate != RATE_MIXED)
        return NULL;
    AUTO_FREE char *old_text = describe_rate(old_rate), *new_text = describe_rate(new_rate);
    return error_create(
        "%s cannot be compared, because the old side %s and the new side %s; "
        "record both with periods, and print any text with 'perf script -F +period'",
        new_event, old_text, new_text);
}
