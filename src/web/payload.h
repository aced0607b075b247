/* What the page's script reads (page/recording.js): a description in JSON, and the columns of
 * numbers that it points into (series.h). */
#pragma once

#include "web/numbering.h"
#include "web/page.h"

void payload_write(const struct slices *data, const struct numbering *numbering,
                   const struct web_page_options *options, struct output *description,
                   struct output *columns);
