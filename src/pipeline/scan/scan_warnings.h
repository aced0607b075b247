/* Puts into words what a scan found missing, skipped or damaged. */
#pragma once

#include "pipeline/scan/recording.h"

/* When the present stream has been read to its end. */
void scan_warn_of_stream(const struct recording *recording);
/* When all streams have. */
void scan_warn_of_recording(const struct recording *recording);
/* For a consumer that pairs this event with another, and so needs every occurrence. */
void scan_warn_if_sampled(const struct recording *recording, const struct event_desc *event);
