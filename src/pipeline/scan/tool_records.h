/* The records that a scan set aside because they describe the recording. */
#pragma once

#include "pipeline/scan/recording.h"

/* Acts on the tools' records in the recording's scan, in order, and drops them. */
MUST_CHECK struct error *tool_records_apply(struct recording *recording);
/* Gives the kernel's images the symbols among those records, once the machine has the images. */
void tool_records_name_kernel(struct recording *recording);
