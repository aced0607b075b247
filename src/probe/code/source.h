/* Finds functions and lines of source code in DWARF. Results live as long as the Dwarf. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vector.h"

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_;             \
         more_ = dwarf_siblingof(&child, &child) ? NULL : &child)

/* One body of a function: compiled by itself, or inlined into another. */
struct instance {
    Dwarf_Die die;
    Dwarf_Die outer; /* the function whose frame it uses: itself, unless it is inlined */
    bool inlined;
    uint64_t entry;
    const char *file; /* where it is declared; may be NULL */
    int line;
};

typedef VECTOR(struct instance) instance_list;

/* Adds the instances of the functions that match a pattern and are in a file. Either may be NULL.
 * A file matches by its last path components. */
void source_find_instances(Dwarf *dwarf, const char *pattern, const char *file,
                           instance_list *instances);
/* The function, not an inlined one, whose code holds the address. */
bool source_instance_at(Dwarf *dwarf, uint64_t address, struct instance *instance);

struct source_line {
    int line;
    uint64_t address;
};

typedef VECTOR(struct source_line) source_line_list;

/* Adds where each of the instance's own statements begins, by ascending line and then address. */
void source_instance_lines(struct instance *instance, source_line_list *lines);
/* The first address at which the parameters are where DWARF says. In code that is not optimised
 * that is past the entry, once they have been stored in the frame. */
uint64_t source_parameters_ready(struct instance *instance);
/* The path of the instance's file when it was compiled, for the caller to free. */
char *source_instance_path(struct instance *instance);
