/* What the page's script reads (page/recording.js): a description in JSON, and the columns of
 * numbers that it points into. A column is {"at": OFFSET, "count": N}, with "steps": true if each
 * number is the zigzag-coded difference from the one before. Numbers are LEB128. */
#pragma once

#include "web/numbering.h"

/* Reorders the cells of the data's grid, which can only be freed afterwards. */
void payload_write(struct page_data *data, const struct numbering *numbering, const char *title,
                   struct output *description, struct output *columns);
