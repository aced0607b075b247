#include "pipeline/stacks/frames.h"

#include "base/parse.h"

static const char *const markers[] = {
    [MARKER_TRUNCATED] = "[truncated]",      [MARKER_OFF_CPU] = "[off-cpu]",
    [MARKER_RUNNABLE] = "[runnable]",        [MARKER_WOKEN_BY] = "[woken by]",
    [MARKER_OVERFLOW] = "[too many stacks]",
};

static enum marker marker_of(const struct location *location)
{
    if (!location->image || image_key_of(location->image)->kind != IMAGE_NAMED)
        return location->marker;
    const char *name = location_function(location).function;
    for (size_t marker = 0; *name == '[' && marker < ARRAY_SIZE(markers); marker++) {
        if (markers[marker] && !strcmp(name, markers[marker]))
            return marker;
    }
    return MARKER_NONE;
}

bool location_is_wait(const struct location *location)
{
    enum marker marker = marker_of(location);
    return marker == MARKER_OFF_CPU || marker == MARKER_RUNNABLE;
}

struct frame location_function(const struct location *location)
{
    if (!location->image)
        return (struct frame){markers[location->marker], location->offset};
    const struct image_key *key = image_key_of(location->image);
    if (key->kind == IMAGE_OTHER && key->anchor_address)
        return (struct frame){key->name, key->anchor_address};
    struct symbol symbol;
    if (!image_find_symbol(location->image, location->offset, &symbol))
        return (struct frame){0};
    return (struct frame){symbol.name, symbol.start, .made_up = symbol.made_up,
                          .mangled = symbol.mangled,
                          .origin = image_language_function(location->image, location->offset)};
}

size_t location_frames(const struct location *location, unsigned detail,
                       struct frame frames[MOST_INLINED_FRAMES])
{
    if (detail & FRAMES_NAMELESS) {
        frames[0] = (struct frame){"[unknown]"};
        return 1;
    }
    struct frame function = location_function(location);
    struct source_frame sources[MOST_INLINED_FRAMES];
    size_t count = detail && location->image
                       ? image_source_frames(location->image, location->offset,
                                             detail & FRAMES_LINES, sources, ARRAY_SIZE(sources))
                       : 0;
    frames[0] = function;
    if (!(detail & FRAMES_INLINED))
        count = MIN(count, 1);
    for (size_t i = 0; i < count; i++) {
        bool inlined = i + 1 < count;
        frames[i] = inlined
                        ? (struct frame){sources[i].function, function.start, .inlined = true,
                                         .mangled = sources[i].mangled, .origin = sources[i].origin}
                        : function;
        frames[i].file = sources[i].file;
        frames[i].line = sources[i].line;
    }
    return MAX(count, 1);
}

bool function_is_called(const char *name, const char *wanted)
{
    for (const char *part = name;; part += strlen(FOLDED_SEPARATOR)) {
        const char *rest = after_prefix(part, wanted);
        if (rest && (!*rest || after_prefix(rest, FOLDED_SEPARATOR)))
            return true;
        if (!(part = strstr(part, FOLDED_SEPARATOR)))
            return false;
    }
}

const char *location_object_name(const struct location *location)
{
    if (marker_of(location))
        return location_function(location).function;
    return location->image ? image_key_of(location->image)->name : "[unknown]";
}

const char *location_object_path(const struct location *location)
{
    return location->image ? image_key_of(location->image)->path : "[unknown]";
}

char location_level(const struct location *location)
{
    switch (location->mode) {
    case PERF_RECORD_MISC_KERNEL:
        return 'k';
    case PERF_RECORD_MISC_USER:
        return '.';
    case PERF_RECORD_MISC_GUEST_KERNEL:
        return 'g';
    case PERF_RECORD_MISC_GUEST_USER:
        return 'u';
    default:
        return 'H';
    }
}
