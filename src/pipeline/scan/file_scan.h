/* Scans the rest of a seekable stream on all threads. */
#pragma once

#include "pipeline/scan/scan.h"

/* Each thread guesses a record boundary in its part of the stream; a part whose guess turns out not
 * to be where its neighbour ended is scanned again, so the result is that of one walk. `reader`
 * ends up at the end, with all the gaps.
 *
 * Gives false, with nothing changed, if the stream turns out to hold compressed records. */
bool scan_file_in_place(struct scan *scan, struct reader *reader, uint16_t store);
