/* The names of all of a catalog's locations, looked up once and on all threads. Frames are numbered
 * in the order of their contents, so unlike the catalog's ids a frame_id may break a tie. Once
 * made, the table is safe across threads. */
#pragma once

#include "pipeline/stacks/spelling.h"

struct frame_id {
    uint32_t index;
};

/* Functions of one name and object are the same across binaries and recordings, so that rebuilt
 * programs merge. Two that share a name within one binary get longer names, or if they have none
 * are kept apart by `start`. */
struct named_frame {
    const char *name;       /* never NULL: if unknown, 0x1230 or [unnamed code] */
    const char *short_name; /* without what tells it from its namesakes */
    const char *object;     /* the catalog's copy, so the pointer identifies it */
    const char *file;       /* NULL if unknown or not asked for */
    uint32_t line;
    struct frame_id function; /* the same frame without its line */
    uint64_t start;
    char level;
    bool inlined;
    bool unknown;
};

struct frame_table {
    VECTOR(struct named_frame) frames;
    uint32_t *first_of_location; /* into `expansions`; one more than there are locations */
    struct frame_id *expansions;
    bool *has_symbol; /* by location: its function has a name that is not made up */
    size_t location_count;
    bool has_lines, has_places;
    struct arena arena;
};

/* Beside those of enum frame_detail: objects are named by their paths, and functions keep their
 * `start`, so that those of different binaries stay apart. */
#define FRAMES_PLACES 0x100u

/* `detail` is of enum frame_detail. No worker may be running. */
void frame_table_init(struct frame_table *table, struct catalog *catalog, unsigned detail);
void frame_table_deinit(struct frame_table *table);

/* A location's frames, innermost first. The last is the real function. */
static inline const struct frame_id *frame_table_expand(const struct frame_table *table,
                                                        struct location_id location, size_t *count)
{
    uint32_t first = table->first_of_location[location.index];
    *count = table->first_of_location[location.index + 1] - first;
    return table->expansions + first;
}

static inline const struct named_frame *frame_table_get(const struct frame_table *table,
                                                        struct frame_id frame)
{
    return &table->frames.items[frame.index];
}

static inline bool named_frame_is_called(const struct named_frame *frame, const char *wanted)
{
    return !strcmp(frame->name, wanted) || function_is_called(frame->short_name, wanted);
}

static inline const uint32_t *frame_table_spell_location(void *table, struct location_id location,
                                                         size_t *count)
{
    return &frame_table_expand(table, location, count)->index;
}

/* stack_spell, into the indexes of this table's frames. */
static inline void frame_table_spell(const struct frame_table *table, struct stack stack,
                                     size_t most, frame_list *frames)
{
    stack_spell(stack, most, frame_table_spell_location, (void *)table, frames);
}
