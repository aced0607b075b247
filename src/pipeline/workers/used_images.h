/* Which images a recording needs. */
#pragma once

#include "pipeline/scan/recording.h"

typedef VECTOR(struct image *) image_list;

/* Reads the whole recording, and lists the images that it mapped in order of first appearance: all,
 * or only those that a sample or its stack lies in. The catalog serves no other recording. */
MUST_CHECK struct error *recording_list_images(struct recording *recording, bool only_hit,
                                               image_list *images);
