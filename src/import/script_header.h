/* The comments of `perf script --header`. */
#pragma once

#include "import/importer.h"

struct stated_event {
    char *name;
    uint64_t rate; /* a period, or a frequency */
    bool is_frequency, has_chains;
};

typedef VECTOR(struct stated_event) stated_events;

/* Passes on what it says of the host, and notes what it says of an event. */
void script_header_read(const char *comment, struct importer *importer, stated_events *events);
/* NULL if the header does not list it. */
const struct stated_event *stated_event_find(const stated_events *events, const char *name);
/* The period of each sample of an event; 0 if that varies or is not stated. */
uint64_t stated_period(const stated_events *events, const char *name);
void stated_events_deinit(stated_events *events);

/* Whether periods of an event of this name are nanoseconds. */
bool event_name_is_clock(const char *name);
