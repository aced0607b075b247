/* The text that describes a CTF trace: its types, host, clock, streams and events. */
#pragma once

#include "export/ctf/ctf_trace.h"

/* Whether the trace's times can be wall-clock times. */
bool ctf_has_wall_clock(const struct recording_info *info);
/* How far the recording's clock is ahead of the wall clock, as TAI is. This must be taken from each
 * time, because babeltrace 1 refuses a negative offset. */
uint64_t ctf_clock_lead(const struct recording_info *info);
/* Declares the classes in the order in which they stand. */
MUST_CHECK struct error *ctf_metadata_write(const char *folder, const struct ctf_dialect *dialect,
                                            const struct recording_info *info,
                                            const u64_table *classes);
