/* perf's syntax for a probe: [[GROUP:]EVENT=]POINT [[NAME=]ARGUMENT[:TYPE]]... */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "probe/code/names.h"

#define LONGEST_EVENT_NAME 63

/* Owns its strings, which are NULL when not given. */
struct probe_definition {
    char *group, *event;
    char *point;    /* as typed */
    char *function; /* a name or a glob; with `is_marker`, the marker's name */
    char *file;
    char *provider; /* of a marker */
    bool is_return, is_marker, is_address, has_line;
    uint64_t offset; /* from the function, or the address itself */
    uint32_t line;   /* from the function's first line if there is a function */
    string_list arguments;
};

/* `definition` starts zeroed, and needs its deinit even after a failure. */
MUST_CHECK struct error *probe_definition_parse(const char *text,
                                                struct probe_definition *definition);
/* Only a POINT, which may hold blanks. */
MUST_CHECK struct error *probe_point_parse(const char *text, struct probe_definition *definition);
void probe_definition_deinit(struct probe_definition *definition);
