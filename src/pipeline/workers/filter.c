#include "pipeline/workers/filter.h"

#include "base/parse.h"
#include "pipeline/scan/thread_times.h"
#include "pipeline/stacks/catalog.h"

bool filter_is_empty(const struct filter *filter)
{
    return !filter || !(filter_looks_at_code(filter) || filter->comms.count || filter->pids.count ||
                        filter->tids.count || filter->cpus.count || filter->time || filter->weight);
}

bool filter_looks_at_code(const struct filter *filter)
{
    return filter && (filter->objects.count || filter->symbols.count || filter->symbol_part ||
                      filter_needs_chains(filter));
}

bool filter_accepts_thread(const struct filter *filter, const struct catalog *catalog,
                           const struct thread *thread)
{
    return (!filter->pids.count || int_list_contains(&filter->pids, thread->pid)) &&
           (!filter->tids.count || int_list_contains(&filter->tids, thread->tid)) &&
           (!filter->comms.count ||
            string_list_contains(&filter->comms, catalog_name(catalog, thread->comm)));
}

static bool parse_seconds(char *text, interval_list *ranges)
{
    char *comma = strchr(text, ',');
    struct interval range = {0, UINT64_MAX - 1};
    if (comma)
        *comma++ = '\0';
    if ((*text && !parse_scaled(text, NS_PER_SECOND, &range.from)) ||
        (comma && *comma && !parse_scaled(comma, NS_PER_SECOND, &range.until)))
        return false;
    vector_push(ranges, range);
    return range.from <= range.until;
}

static bool parse_percent(char *text, double *share)
{
    if (!ends_with(text, "%"))
        return false;
    text[strlen(text) - 1] = '\0';
    bool valid = parse_decimal(text, share);
    *share /= 100;
    return valid;
}

static bool parse_share(char *text, struct interval whole, interval_list *ranges)
{
    char *rest = strpbrk(text, "/-");
    bool is_slice = !rest || *rest == '/';
    if (rest)
        *rest++ = '\0';
    double from = 0, until = 0;
    uint64_t slice = 1;
    if (!parse_percent(text, &from))
        return false;
    if (is_slice ? rest && (!parse_unsigned(rest, &slice) || !slice) : !parse_percent(rest, &until))
        return false;
    if (is_slice) {
        until = from * (double)slice;
        from *= (double)(slice - 1);
    }
    if (from >= until || until > 1.000001)
        return false;
    double length = (double)(whole.until - whole.from);
    vector_push(ranges,
                (struct interval){whole.from + (uint64_t)(from * length),
                                  until > 0.999999 ? whole.until
                                                   : whole.from + (uint64_t)(until * length)});
    return true;
}

struct error *time_ranges_parse(const char *text, struct interval whole, interval_list *ranges)
{
    bool in_percent = strchr(text, '%');
    if (in_percent && whole.from >= whole.until)
        return error_create("--time with percentages needs the recording's length, which a stream "
                            "does not give beforehand; give the times in seconds");
    CLEANUP(string_list_deinit) string_list parts = {0};
    string_list_split(&parts, text, in_percent ? " ," : " ");
    bool valid = parts.count > 0;
    vector_for_each (part, &parts)
        valid &= in_percent ? parse_share(*part, whole, ranges) : parse_seconds(*part, ranges);
    if (!valid)
        return error_usage("'%s' is not a time range; write START,STOP in seconds as script prints "
                           "them, or a share such as 10%%/2 or 0%%-10%%",
                           text);
    interval_list_join(ranges);
    return NULL;
}

bool filter_in_range(const struct filter *filter, const interval_list *ranges, uint64_t time,
                     uint32_t cpu)
{
    if (filter->cpus.count && !int_list_contains(&filter->cpus, (int)cpu))
        return false;
    vector_for_each (range, ranges) {
        /* As in perf, an event at a stop time that is given in seconds is inside. */
        if (interval_holds(*range, time) ||
            (time == range->until && filter->time && !strchr(filter->time, '%')))
            return true;
    }
    return !ranges->count;
}

uint64_t time_in_ranges(const interval_list *ranges, struct interval time)
{
    uint64_t sum = 0;
    vector_for_each (range, ranges) {
        struct interval part = time;
        interval_narrow(&part, *range);
        sum += part.from < part.until ? part.until - part.from : 0;
    }
    return ranges->count ? sum : time.until - time.from;
}
