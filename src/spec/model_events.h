/* The events of this CPU model, which libpfm4 knows. It is loaded on first use. One thread only. */
#pragma once

#include <linux/perf_event.h>

#include "base/common.h"

struct model_event {
    const char *name; /* "event.mask", or "unit::event.mask" outside the core */
    const char *pmu, *description;
};

/* Why there are no such events and what to do about it, or NULL if libpfm4 is there. */
const char *model_events_missing(void);
/* Takes libpfm4's own syntax too. */
bool model_event_encode(const char *name, struct perf_event_attr *attr);
/* The event is valid during the call. */
void model_events_for_each(void (*visit)(void *context, const struct model_event *event),
                           void *context);
