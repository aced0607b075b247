/* Prints the events that a machine offers. */
#pragma once

#include "base/output.h"
#include "capture/catalog.h"

struct catalog_style {
    bool descriptions;
    bool details; /* encodings, and the fields of tracepoints, which are read from tracefs */
    bool forms;   /* the events that have a syntax instead of a name */
};

void catalog_print(const event_catalog *catalog, const struct catalog_style *style,
                   struct output *output);
void catalog_print_json(const event_catalog *catalog, const struct catalog_style *style,
                        struct warnings *warnings, struct output *output);
/* Every name and alias, one a line. */
void catalog_print_names(const event_catalog *catalog, struct output *output);
