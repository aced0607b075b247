#include "capture/events/event_listing.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/suggest.h"
#include "capture/events/event_open.h"
#include "spec/generic_events.h"
#include "spec/model_events.h"
#include "spec/pmu.h"
#include "tracepoint/tracefs.h"

static char *copy_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

/* Whether any core type has the event. */
static bool hardware_has(const char *name, struct warnings *warnings)
{
    CLEANUP(event_specs_deinit) event_spec_list specs = {0};
    error_discard(event_specs_parse(name, &specs));
    vector_for_each (spec, &specs) {
        spec->attr.disabled = spec->attr.exclude_kernel = spec->attr.exclude_hv = true;
        spec->attr.exclude_guest = false;
        event_settle_core_type(spec);
        AUTO_CLOSE int fd = event_open(&spec->attr, &EVENT_PLACE_SELF);
        if (fd >= 0)
            return true;
        if (!event_is_unsupported(-fd))
            warnings_add(warnings, "hardware_events",
                         "hardware events are not listed, because this user may not open events; "
                         "'stint doctor' says what to change");
    }
    return false;
}

static void add_generic(event_listing *listing, enum event_kind kind, struct warnings *warnings)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        enum event_kind its_kind = event->tool                         ? EVENT_TOOL
                                   : event->type == PERF_TYPE_HARDWARE ? EVENT_HARDWARE
                                                                       : EVENT_SOFTWARE;
        if (its_kind == kind && (kind != EVENT_HARDWARE || hardware_has(event->name, warnings)))
            vector_push(listing, (struct listed_event){kind, xstrdup(event->name),
                                                       copy_or_null(event->alias)});
    }
}

static void add_caches(event_listing *listing, enum event_kind kind, struct warnings *warnings)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    cache_events_list(&names);
    string_list_sort(&names);
    vector_for_each (name, &names) {
        if (hardware_has(*name, warnings))
            vector_push(listing, (struct listed_event){kind, xstrdup(*name)});
    }
}

static void add_pmu_aliases(event_listing *listing, enum event_kind kind,
                            UNUSED struct warnings *warnings)
{
    CLEANUP(pmus_deinit) struct pmus pmus;
    pmus_load(&pmus);
    vector_for_each (pmu, &pmus.list) {
        CLEANUP(string_list_deinit) string_list names = {0};
        pmu_list_aliases(pmu, &names);
        vector_for_each (name, &names) {
            struct pmu_alias alias;
            if (pmu_find_alias(pmu, *name, &alias))
                vector_push(listing,
                            (struct listed_event){kind, xasprintf("%s/%s/", pmu->name, *name),
                                                  .pmu = xstrdup(pmu->name),
                                                  .encoding = alias.terms, .unit = alias.unit});
        }
    }
}

static void add_model_event(void *context, const struct model_event *event)
{
    event_listing *listing = context;
    vector_push(listing,
                (struct listed_event){EVENT_MODEL, xstrdup(event->name), .pmu = xstrdup(event->pmu),
                                      .description = copy_or_null(event->description)});
}

/* libpfm4 goes by the CPU's model, and would list events for a virtual machine that hides them. */
static void add_model_events(event_listing *listing, UNUSED enum event_kind kind,
                             struct warnings *warnings)
{
    CLEANUP(pmus_deinit) struct pmus pmus;
    pmus_load(&pmus);
    if (!pmus.core_types)
        return;
    if (model_events_missing())
        warnings_add(warnings, "model_events", "%s", model_events_missing());
    model_events_for_each(add_model_event, listing);
}

static void add_tracepoints(event_listing *listing, enum event_kind kind, struct warnings *warnings)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    CLEANUP(error_destroyp) struct error *error = tracefs_match("*", "*", &names);
    if (error)
        warnings_add(warnings, "tracepoints", "%s", error->message);
    vector_for_each (name, &names)
        vector_push(listing, (struct listed_event){kind, TAKE(*name)});
}

void event_listing_load(event_listing *listing, unsigned kinds, struct warnings *warnings)
{
    static void (*const loaders[])(event_listing *, enum event_kind, struct warnings *) = {
        [EVENT_HARDWARE] = add_generic,       [EVENT_SOFTWARE] = add_generic,
        [EVENT_TOOL] = add_generic,           [EVENT_CACHE] = add_caches,
        [EVENT_PMU] = add_pmu_aliases,        [EVENT_MODEL] = add_model_events,
        [EVENT_TRACEPOINT] = add_tracepoints,
    };
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        if (kinds >> kind & 1)
            loaders[kind](listing, kind, warnings);
    }
}

static bool matches(const char *pattern, const char *name)
{
    if (!name)
        return false;
    return strpbrk(pattern, "*?[") ? !fnmatch(pattern, name, FNM_CASEFOLD)
                                   : strcasestr(name, pattern) != NULL;
}

static bool is_selected(const struct listed_event *entry, const string_list *patterns)
{
    vector_for_each (pattern, patterns) {
        if (matches(*pattern, entry->name) || matches(*pattern, entry->alias))
            return true;
    }
    return !patterns->count;
}

static void entry_deinit(struct listed_event *entry)
{
    free(entry->name);
    free(entry->alias);
    free(entry->pmu);
    free(entry->description);
    free(entry->encoding);
    free(entry->unit);
}

static struct error *no_match(const event_listing *listing, const char *pattern)
{
    struct suggestions suggestions = {.typed = pattern};
    vector_for_each (entry, listing) {
        suggestions_offer(&suggestions, entry->name);
        if (entry->alias)
            suggestions_offer(&suggestions, entry->alias);
    }
    return suggestions_advise(&suggestions, error_create("no event here matches '%s'", pattern), "",
                              "'stint list' names them all");
}

struct error *event_listing_select(event_listing *listing, const string_list *patterns)
{
    bool any = !patterns->count;
    vector_for_each (entry, listing)
        any = any || is_selected(entry, patterns);
    if (!any)
        return no_match(listing, patterns->items[0]);
    size_t kept = 0;
    vector_for_each (entry, listing) {
        if (is_selected(entry, patterns))
            listing->items[kept++] = *entry;
        else
            entry_deinit(entry);
    }
    listing->count = kept;
    return NULL;
}

void event_listing_deinit(event_listing *listing)
{
    vector_for_each (entry, listing)
        entry_deinit(entry);
    vector_deinit(listing);
}
