/* What was mapped where in one process image, at any moment of its life. Mappings are added in the
 * order of their moments. One writer, or many readers. */
#pragma once

#include "base/arena.h"

struct image;
struct unwind_slot;

struct mapping {
    struct image *image;
    uint64_t bias;              /* an address minus this is the image's offset */
    struct unwind_slot *unwind; /* for executable mappings of files; see machine/mappings.h */
    bool executable;
    bool is_jit;
};

struct address_space {
    uint64_t id; /* never reused, so caches can key on it */
    struct piece *pieces;
    /* What a forked child has not mapped itself is what its parent had at the fork. */
    const struct address_space *parent;
    uint64_t forked_at;
    /* A long line of forks stops adding `ancestors`. What its later members mapped is passed on as
     * one tree: `inherited` at the fork, and `bequest` with this space's own latest mappings. */
    uint32_t ancestors;
    struct piece *inherited, *bequest;
    struct arena arena;
};

/* Makes an empty space a fork of `parent` as it is now. That must outlive it, unless it has no
 * `pieces` yet, and so must whatever had to outlive `parent`. */
void address_space_inherit(struct address_space *space, const struct address_space *parent,
                           uint64_t moment);
void address_space_map(struct address_space *space, uint64_t start, uint64_t end, uint64_t moment,
                       const struct mapping *mapping);
/* NULL if nothing is mapped there. Narrows `valid` to the moments that have the same answer. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t moment, struct interval *valid);
/* The nearest mapping at or below `*address` among the latest ones, which moves to just below it.
 * Variables lie above their file's code, in pages that a recording does not always describe. */
const struct mapping *address_space_find_below(const struct address_space *space,
                                               uint64_t *address);
/* Whether its program is a 32-bit one. `space` may be NULL. */
bool address_space_is_32_bit(const struct address_space *space);
void address_space_deinit(struct address_space *space);
