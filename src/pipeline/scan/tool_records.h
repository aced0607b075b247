/* The records that a scan set aside because they describe the recording. */
#pragma once

#include "pipeline/scan/recording.h"

/* Acts on the notes of the recording's scan, in order, and drops them. */
MUST_CHECK struct error *notes_take_in(struct recording *recording);
