/* The frames of Python, Java and the like, among a catalog's stacks. */
#pragma once

#include "pipeline/stacks/catalog.h"

static inline bool location_is_language(const struct location *location)
{
    return image_language_function(location->image, location->offset);
}

/* The index of the first such location, or `count`. */
static inline size_t first_language_frame(const struct catalog *catalog,
                                          const struct location_id *locations, size_t count)
{
    size_t index = 0;
    while (index < count && !location_is_language(catalog_location(catalog, locations[index])))
        index++;
    return index;
}
