/* A hybrid CPU records one event as several, such as cpu_atom/cycles/ and cpu_core/cycles/. This
 * finds those that belong together, so that views can show them as one. */
#pragma once

#include "event/event_desc.h"

/* Sets each event's `whole`, `whole_name` and `on_one_core_type` from the names so far. */
void event_table_join_core_types(struct event_table *table);

/* The name under which it is shown together with its other core types. */
static inline const char *event_whole_name(const struct event_desc *event)
{
    return event->whole->whole_name ?: event->name;
}
