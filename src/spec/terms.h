/* What follows an event's name: /terms/ and modifiers. Internal to spec/. */
#pragma once

#include "spec/event_spec.h"
#include "spec/pmu.h"

/* Applies "a=1,b". `pmu` adds its formats and aliases to the terms of every event; it may be NULL.
 */
MUST_CHECK struct error *terms_apply(const char *terms, const struct pmu *pmu,
                                     struct event_spec *spec);
/* Points a generic hardware, cache or raw event at one core type of a hybrid CPU. */
void terms_select_core_type(const struct pmu *pmu, struct perf_event_attr *attr);
/* The config of "r1a8" or "r0x1a8". */
bool raw_event_parse(const char *name, struct perf_event_attr *attr);

bool modifiers_are_valid(const char *modifiers);
/* Adds to those that the event has, as a group's modifiers do. */
MUST_CHECK struct error *modifiers_apply(const char *modifiers, struct event_spec *spec);
