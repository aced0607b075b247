/* Prints the events that a machine offers. */
#pragma once

#include "base/output.h"
#include "capture/events/event_listing.h"

struct event_listing_style {
    bool descriptions;
    bool details; /* encodings, and the fields of tracepoints, which are read from tracefs */
    bool forms;   /* the events that have a syntax instead of a name */
};

void event_listing_print(const event_listing *listing, const struct event_listing_style *style,
                         struct output *output);
void event_listing_print_json(const event_listing *listing, const struct event_listing_style *style,
                              struct warnings *warnings, struct output *output);
/* Every name and alias, one a line. */
void event_listing_print_names(const event_listing *listing, struct output *output);
