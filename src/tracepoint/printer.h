/* A print format, compiled when it is first used. Private to this folder. */
#pragma once

#include "tracepoint/format_text.h"

/* Both arguments outlive the printer. */
struct trace_printer *trace_printer_create(const char *print_format,
                                           const struct trace_origin *origin);
void trace_printer_destroy(struct trace_printer *printer);
