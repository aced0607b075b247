/* From one event as it is typed to the events that it selects here. Internal to spec/. */
#pragma once

#include "spec/event_spec.h"
#include "spec/pmu.h"

enum event_form {
    FORM_NAMED, /* a name, a tracepoint or a PMU */
    FORM_BREAKPOINT,
    FORM_PROBE,
    FORM_MARKER, /* sdt_PROVIDER:NAME: the tracepoint if one has been added, else a probe */
};

/* HEAD[/TERMS/[MODIFIERS]]. Without terms, any modifiers are still part of the head. */
struct typed_event {
    enum event_form form;
    char *text; /* all of it */
    char *head;
    char *terms, *modifiers; /* or NULL */
};

/* Reads sysfs when an event first needs it. A zeroed one is ready. */
struct resolver {
    struct pmus pmus;
    bool loaded;
};

/* Appends the events, leaving `leader` and `ordinal` to the caller. */
MUST_CHECK struct error *resolver_resolve(struct resolver *resolver,
                                          const struct typed_event *typed, event_spec_list *specs);
void resolver_deinit(struct resolver *resolver);
