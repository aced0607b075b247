/* The events that have the same name on every machine: hardware, cache, software and tool. */
#pragma once

#include "spec/event_spec.h"

struct generic_event {
    const char *name, *alias; /* `alias` may be NULL */
    uint32_t type;
    uint64_t config;
    enum tool_event tool;
};

/* Ends with a zeroed row. Cache events are not in it. */
extern const struct generic_event generic_events[];

/* Sets the type, config, tool and unit of the event with this name, if there is one. */
bool generic_event_find(const char *name, struct event_spec *spec);
/* Adds the usual name of each cache event that makes sense. */
void cache_events_list(string_list *names);
