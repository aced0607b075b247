/* Prepares a recording that arrives through a pipe, which cannot be read twice. */
#pragma once

#include "perfdata/reader.h"

/* Fills the stream's `head`, far enough to tell whether it has seals and no further than a live
 * recorder has written. A recording that needs to seek is copied to a temporary file instead. */
MUST_CHECK struct error *pipe_read_ahead(struct stream *stream);
/* Reads until the `head` has at least `size` bytes, or the pipe ends. */
MUST_CHECK struct error *pipe_extend_head(struct stream *stream, size_t size);
