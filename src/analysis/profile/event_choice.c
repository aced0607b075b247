#include "analysis/profile/event_choice.h"

#define MOST_NAMES_LISTED 8

static bool are_modifiers(const char *text)
{
    return !text[strspn(text, "ukhIGHpPSDWeb")];
}

/* The length of a name without its modifiers. */
static size_t event_name_stem(const char *name)
{
    const char *colon = strrchr(name, ':'), *last_slash = strrchr(name, '/');
    size_t length = colon && are_modifiers(colon + 1)             ? (size_t)(colon - name)
                    : last_slash && are_modifiers(last_slash + 1) ? (size_t)(last_slash + 1 - name)
                                                                  : strlen(name);
    /* The terms of cpu-clock/period=1000/ are modifiers, and those of cpu/event=0x3c/ are not. */
    const char *slash = memchr(name, '/', length);
    static const char *const terms[] = {"/period=", "/freq=", "/call-graph=", "//"};
    for (size_t i = 0; slash && i < ARRAY_SIZE(terms); i++) {
        if (!strncmp(slash, terms[i], strlen(terms[i])))
            return (size_t)(slash - name);
    }
    return length;
}

/* Whether `typed` is the name, with or without its modifiers: cpu-clock means cpu-clock:u too. */
static bool event_name_matches(const char *name, const char *typed)
{
    size_t length = strlen(typed);
    return !strncmp(name, typed, length) && (!name[length] || event_name_stem(name) == length);
}

bool event_is_chosen(const struct event_desc *event, const char *typed)
{
    return !typed || event_name_matches(event->name, typed) ||
           event_name_matches(event_whole_name(event), typed);
}

static char *join_some(string_list *names)
{
    string_list some = {names->items, MIN(names->count, MOST_NAMES_LISTED)};
    AUTO_FREE char *text = string_list_join(&some, ", ");
    return some.count < names->count ? xasprintf("%s and %zu more", text, names->count - some.count)
                                     : TAKE(text);
}

static struct error *check_among(string_list *names, const char *typed)
{
    vector_for_each (name, names) {
        if (event_name_matches(*name, typed))
            return NULL;
    }
    AUTO_FREE char *known = join_some(names);
    return error_create("no event '%s' was recorded; choose from %s", typed, known);
}

struct error *event_name_check(const struct event_table *events, const char *typed)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    vector_for_each (event, &events->list) {
        if ((*event)->whole_name)
            string_list_add(&names, (*event)->whole_name);
        string_list_add(&names, (*event)->name);
    }
    return typed ? check_among(&names, typed) : NULL;
}

static struct error *list_events(const struct profile *profile, const char *typed, bool needs_rows,
                                 int_list *events)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    AUTO_FREE bool *has_rows = xcalloc(profile->events.count, sizeof *has_rows);
    vector_for_each (row, &profile->rows)
        has_rows[row->key.event] = true;
    vector_for_each (event, &profile->events)
        string_list_add(&names, event->name);
    if (typed)
        TRY(check_among(&names, typed));
    bool is_exact = typed && string_list_contains(&names, typed);
    for (size_t i = 0; i < names.count; i++) {
        bool is_listed = has_rows[i] || (!needs_rows && !profile->events.items[i].is_dummy);
        if (is_listed && (is_exact ? !strcmp(names.items[i], typed)
                                   : !typed || event_name_matches(names.items[i], typed)))
            vector_push(events, (int)i);
    }
    /* The other events of a wall-clock profile are there to explain it. */
    for (size_t i = events->count; i-- > 1;) {
        int event = events->items[i];
        if (profile->events.items[event].is_wall_clock) {
            events->items[i] = events->items[i - 1];
            events->items[i - 1] = event;
        }
    }
    return NULL;
}

struct error *profile_list_events(const struct profile *profile, const char *typed,
                                  int_list *events)
{
    return list_events(profile, typed, true, events);
}

struct error *profile_list_recorded_events(const struct profile *profile, const char *typed,
                                           int_list *events)
{
    return list_events(profile, typed, false, events);
}

struct error *profile_pick_event(const struct profile *profile, const char *typed, int *event)
{
    AUTO_VECTOR int_list events = {0};
    TRY(profile_list_events(profile, typed, &events));
    *event = events.count ? events.items[0] : -1;
    if (events.count < 2)
        return NULL;
    CLEANUP(string_list_deinit) string_list others = {0};
    for (size_t i = 1; i < events.count; i++)
        string_list_add(&others, profile->events.items[events.items[i]].name);
    AUTO_FREE char *names = join_some(&others);
    warnings_add(profile->catalog->warnings, "other_events",
                 "this holds only %s, and leaves out %s; choose with --event",
                 profile->events.items[*event].name, names);
    return NULL;
}

/* The first event that has each name, or each stem. */
struct first_events {
    struct interner texts;
    int_list events;
};

static void first_events_deinit(struct first_events *firsts)
{
    interner_deinit(&firsts->texts);
    vector_deinit(&firsts->events);
}

static void note_event(struct first_events *firsts, const char *text, size_t length, int event)
{
    if (interner_add(&firsts->texts, text, length) == firsts->events.count)
        vector_push(&firsts->events, event);
}

static int first_event(const struct first_events *firsts, const char *text, size_t length)
{
    uint32_t id;
    return interner_find(&firsts->texts, text, length, &id) ? firsts->events.items[id] : -1;
}

/* pprof has its own names for the two clocks. */
static const char *usual_name(const char *name)
{
    return !strcmp(name, "cpu") ? "cpu-clock" : !strcmp(name, "wall") ? WALL_EVENT_NAME : name;
}

bool event_names_agree(const char *a, const char *b)
{
    return !strcmp(usual_name(a), usual_name(b));
}

int *profile_find_counterparts(const struct profile *profile, const struct profile *other,
                               bool needs_rows)
{
    AUTO_VECTOR int_list events = {0};
    error_discard(profile_list_events(profile, NULL, &events));
    for (int i = 0; !needs_rows && i < (int)profile->events.count; i++)
        vector_push(&events, i);
    CLEANUP(first_events_deinit) struct first_events by_name = {0}, by_stem = {0};
    vector_for_each (event, &events) {
        const char *name = usual_name(profile->events.items[*event].name);
        note_event(&by_name, name, strlen(name), *event);
        note_event(&by_stem, name, event_name_stem(name), *event);
    }
    int *counterparts = xcalloc(other->events.count, sizeof *counterparts);
    for (size_t i = 0; i < other->events.count; i++) {
        const char *name = usual_name(other->events.items[i].name);
        int same = first_event(&by_name, name, strlen(name));
        counterparts[i] = same >= 0 ? same : first_event(&by_stem, name, event_name_stem(name));
    }
    return counterparts;
}
