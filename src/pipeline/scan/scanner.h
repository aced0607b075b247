/* The serial walk over a recording's streams, for recording.c. */
#pragma once

#include "pipeline/scan/recording.h"

/* Reads the records that describe the recording. */
MUST_CHECK struct error *scanner_start(struct recording *recording);
/* Scans until a window is complete, and sets `until`, and `finished` after the last. */
MUST_CHECK struct error *scanner_advance(struct recording *recording);
