/* Writes a grid's cells as series of columns. A column is {"at": OFFSET, "count": N}, with "steps":
 * true if each number is the zigzag-coded difference from the one before. Numbers are LEB128. A
 * series leaves out its columns of zeros. */
#pragma once

#include "analysis/slices/slices.h"
#include "base/json.h"

struct column_writer {
    struct json json;
    struct output *columns;
};

/* The caller then puts its numbers. */
void column_begin(struct column_writer *writer, const char *name, size_t count, bool in_steps);
/* The cells have the page's numbers. */
void series_write(struct column_writer *writer, const struct slices *data);
