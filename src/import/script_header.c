#include "import/script_header.h"

#include "base/parse.h"

static const struct {
    const char *prefix;
    enum feature feature;
} features[] = {
    {"# hostname : ", FEATURE_HOSTNAME}, {"# os release : ", FEATURE_OS_RELEASE},
    {"# arch : ", FEATURE_ARCH},         {"# cpudesc : ", FEATURE_CPU_DESC},
    {"# cpuid : ", FEATURE_CPU_ID},
};

static void note_event(const char *text, stated_events *events)
{
    static const char rate_key[] = "sample_freq } = ";
    const char *end = strstr(text, ", ") ?: strchr(text, '\0'), *rate = strstr(text, rate_key);
    struct stated_event event = {.name = xstrndup(text, (size_t)(end - text)),
                                 .rate = rate ? strtoull(rate + strlen(rate_key), NULL, 10) : 0,
                                 .is_frequency = strstr(text, ", freq = 1"),
                                 .has_chains = strstr(text, "|CALLCHAIN")};
    if (event.rate >= IMPORTED_VALUE_LIMIT)
        event.rate = 0;
    vector_push(events, event);
}

void script_header_read(const char *comment, struct importer *importer, stated_events *events)
{
    const char *text = after_prefix(comment, "# event : name = ");
    if (text && events->count < MOST_IMPORTED_EVENTS && !after_prefix(text, "dummy"))
        note_event(text, events);
    for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
        if ((text = after_prefix(comment, features[i].prefix)))
            importer_add_feature(importer, features[i].feature, text);
    }
}

bool event_name_is_clock(const char *name)
{
    static const char *const clocks[] = {"cpu-clock", "task-clock", WALL_EVENT_NAME, "offcpu-time"};
    for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
        const char *rest = after_prefix(name, clocks[i]);
        if (rest && strchr(":/", *rest))
            return true;
    }
    return false;
}

const struct stated_event *stated_event_find(const stated_events *events, const char *name)
{
    vector_for_each (event, events) {
        if (!strcmp(event->name, name))
            return event;
    }
    return NULL;
}

uint64_t stated_period(const stated_events *events, const char *name)
{
    const struct stated_event *event = stated_event_find(events, name);
    if (!event || !event->rate)
        return 0;
    if (!event->is_frequency)
        return event->rate;
    return event_name_is_clock(name) ? NS_PER_SECOND / event->rate : 0;
}

void stated_events_deinit(stated_events *events)
{
    vector_for_each (event, events)
        free(event->name);
    vector_deinit(events);
}
