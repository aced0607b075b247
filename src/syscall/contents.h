/* The pieces that were copied for a call (copy.h), and their place at the end of the raw data of a
 * sample. They may hold anything. */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "syscall/copy.h"

struct piece {
    struct piece_head head;
    struct bytes bytes; /* `data` is NULL if there is no such piece */
    struct cursor rest; /* the pieces after it */
};

/* Takes the next piece, if there is a whole one. */
struct piece contents_next(struct cursor *pieces);
/* The piece of an argument as the call left it, or else as it was at the entry. */
struct piece contents_find(struct bytes contents, unsigned argument);
/* The piece of an argument as it was at the entry. */
struct piece contents_find_early(struct bytes contents, unsigned argument);
/* The head's size is set here. */
void contents_add(struct output *contents, struct piece_head head, struct bytes bytes);

/* Appends them to raw data, in a whole number of words. */
void contents_encode(struct bytes contents, struct output *raw);
/* Empty if the raw data has none. */
struct bytes contents_decode(struct bytes raw);
