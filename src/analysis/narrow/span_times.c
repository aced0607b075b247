#include "analysis/narrow/span_times.h"

#include "analysis/load/profile_loader.h"
#include "base/suggest.h"

#define PAIR_SIGN ".."
#define REMEDY "record with --wall -g --func NAME"

struct search {
    struct span_times *times;
    struct catalog *catalog;
    struct name_id name; /* empty for any */
    bool only_functions;
};

static void take_span(void *context, const struct span *span)
{
    struct search *search = context;
    if (search->name.index ? span->key.name.index == search->name.index
                           : span->is_call || !search->only_functions)
        vector_push(&search->times->spans,
                    (struct span_time){{span->start, span->end},
                                       span->duration,
                                       catalog_thread(search->catalog, span->key.thread)->tid});
}

static struct error *refuse(const struct span_times *times, const struct profile *profile,
                            const struct recording *recording)
{
    if (!times->name && (!filter_is_empty(times->filter) || times->least_duration))
        return error_create("the filters keep none of the calls that finished in %s; widen them",
                            recording->name);
    if (!times->name)
        return error_create("%s has no finished calls; " REMEDY, recording->name);
    struct suggestions suggestions = {.typed = times->name};
    AUTO_TABLE u64_table offered = {0};
    vector_for_each (row, &profile->rows) {
        if (!u64_table_get(&offered, row->key.name.index)->value++)
            suggestions_offer(&suggestions, catalog_name(profile->catalog, row->key.name));
    }
    return suggestions_advise(
        &suggestions, error_create("%s has no span named '%s'", recording->name, times->name), "",
        "'stint spans' lists its spans, or " REMEDY);
}

struct error *span_times_find(void *context, struct recording *recording)
{
    struct span_times *times = context;
    struct search search = {times, recording->catalog,
                            .only_functions = !times->name && !times->choice};
    const char *sign =
        times->name && strchr(times->name, ':') ? strstr(times->name, PAIR_SIGN) : NULL;
    AUTO_FREE char *begin = sign ? xstrndup(times->name, (size_t)(sign - times->name)) : NULL;
    const struct span_choice pair = {.begin = begin, .end = sign ? sign + strlen(PAIR_SIGN) : NULL};
    if (times->name && !sign)
        search.name = catalog_add_name(recording->catalog, times->name);
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    profile_loader_init(&loader, recording->catalog, times->filter, times->choice ?: &pair);
    loader.spans.least_duration = times->least_duration;
    loader.spans.each = take_span;
    loader.spans.context = &search;
    struct error *no_pairs = profile_loader_begin(&loader, recording);
    if (no_pairs && (sign || times->choice))
        return no_pairs;
    if (!error_discard(no_pairs))
        TRY(profile_loader_read(&loader, recording));
    return times->spans.count ? NULL : refuse(times, &loader.profile, recording);
}

void span_times_deinit(struct span_times *times)
{
    vector_deinit(&times->spans);
}
