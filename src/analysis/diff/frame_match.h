/* Makes the functions of two runs comparable, although their binaries were rebuilt or renamed. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "analysis/profile/profile.h"

/* The object that stands for the JIT code of all processes, whose ids differ between runs. */
#define JIT_OBJECT "[JIT]"

/* Names that live as long as the catalog. */
struct renaming {
    const char *old_object, *new_object;
    const char *old_comm, *new_comm; /* what a process that runs each is called */
};

/* A vector. */
struct renamings {
    struct renaming *items;
    size_t count, capacity;
};

/* Rewrites the table, which both profiles share, so that tables built with it have equal labels for
 * the same function:
 *  - An object that only `old` has takes the name of one that only `new` has, if their build ids
 *    are equal or at least half of the smaller one's functions are in both.
 *  - Names lose what a compiler adds: .isra.0, .constprop.2, .cold, Rust's hash.
 *  - Code without names is one function for each object, as its offsets change with each build.
 * Unless `by_object`, functions of one name are the same in any object. */
void frames_match(struct frame_table *frames, const struct profile *old, const struct profile *new,
                  bool by_object, struct renamings *renamings);

/* What a command of the old run is called in the new one. `comm` is the catalog's copy. */
const char *renamed_comm(const struct renamings *renamings, const char *comm);
