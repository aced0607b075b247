/* What DWARF says of a function's name. One thread at a time for each libdw handle. */
#pragma once

#include "image/dwarf/dwarf_file.h"

/* A function as its source declares it, of which an entry is an instance. */
struct declaration {
    Dwarf_Die entry;     /* the one that lies in the function's scope */
    const char *name;    /* NULL if it has none */
    const char *linkage; /* likewise */
};

/* The entry that an attribute refers to, which may be in the file that dwz made. */
bool entry_follow(Dwarf_Die *entry, unsigned attribute, Dwarf_Die *target);
struct declaration entry_declaration(Dwarf_Die *entry);
/* Spells a C++ function that has no linkage name, as gcc leaves those that no other file can call.
 * This searches its unit, so it is slow. */
struct long_names declaration_long_names(struct declaration *declaration);
