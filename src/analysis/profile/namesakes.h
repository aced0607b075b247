/* Lengthens the names of different functions that would look alike, by as little as tells them
 * apart: first by their scope, then by their parameters. */
#pragma once

#include "pipeline/stacks/frames.h"

struct namesake {
    const char **name;  /* which may be replaced */
    const char *object; /* compared by pointer */
    struct image *image;
    const char *mangled; /* one of these two, from its frame */
    struct source_function *origin;
};

typedef VECTOR(struct namesake) namesake_list;

/* Reorders the list. New names go to `arena`. */
void namesakes_tell_apart(namesake_list *functions, struct arena *arena);
