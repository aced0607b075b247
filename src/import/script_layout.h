/* Works out from the start of a text which fields `perf script` was asked for. */
#pragma once

#include "import/script_line.h"

struct script_layout {
    unsigned fields; /* of enum start_field; with none, a blank line parts the call chains */
    bool has_code, has_chains, has_objects, has_sources;
    bool has_deltas;   /* its times are those of --deltatime, each since the line before */
    bool is_ambiguous; /* it has the fields of tracepoints, and no field that they clearly follow */
};

/* False if the text is something else. */
bool script_layout_find(struct bytes head, struct script_layout *layout);
/* A command's name may start with # too. */
bool script_is_comment(const struct line *line);
/* Whether the line is around the output and no part of it: a prompt, or a fence of Markdown. */
bool script_is_wrapping(const struct line *line);
