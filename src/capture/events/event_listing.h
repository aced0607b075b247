/* The events that this machine offers. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"

enum event_kind {
    EVENT_HARDWARE,
    EVENT_SOFTWARE,
    EVENT_TOOL,
    EVENT_CACHE,
    EVENT_PMU,
    EVENT_MODEL,
    EVENT_TRACEPOINT,
    EVENT_KIND_COUNT,
};

#define EVENT_KINDS_ALL ((1U << EVENT_KIND_COUNT) - 1)

/* Owns its strings; any but `name` may be NULL. */
struct listed_event {
    enum event_kind kind;
    char *name, *alias;
    char *pmu, *description;
    char *encoding, *unit; /* as sysfs has them */
};

typedef VECTOR(struct listed_event) event_listing;

/* Adds the events of each kind whose bit is in `kinds`, kind by kind. A hardware event is listed
 * only if the kernel opens it. A kind that could not be read gets a warning. */
void event_listing_load(event_listing *listing, unsigned kinds, struct warnings *warnings);
/* Keeps the events that a pattern matches: a glob, or else part of a name, in any letter case. If
 * none is left, the error has the nearest names. */
MUST_CHECK struct error *event_listing_select(event_listing *listing, const string_list *patterns);
void event_listing_deinit(event_listing *listing);
