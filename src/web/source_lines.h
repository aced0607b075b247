/* The text of the source lines that are on a page's stacks. */
#pragma once

#include "base/json.h"
#include "web/numbering.h"

/* Writes "files", each [path, why it is missing or doubtful], and "lines", each [frame, file,
 * number, text]. */
void source_lines_write(struct json *json, const struct numbering *numbering,
                        const struct catalog *catalog);
