/* The functions of the kernel and its modules that a recording names itself. They are looked at
 * before any other list, unless the user gave one. */
#pragma once

#include "base/vector.h"
#include "image/image.h"

struct recorded_symbol {
    uint64_t from; /* `start`, or an address in the padding before it */
    uint64_t start, end;
    const char *name;
};

typedef VECTOR(struct recorded_symbol) recorded_symbol_list;

/* Adds, then makes what was added findable. No look-up may be under way. The name is copied. */
void image_add_recorded_symbol(struct image *image, struct recorded_symbol symbol);
void image_sort_recorded_symbols(struct image *image);

bool image_has_recorded_symbols(const struct image *image);
bool image_find_recorded_symbol(const struct image *image, uint64_t address, struct symbol *symbol);
