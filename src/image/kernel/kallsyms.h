/* A copy of /proc/kallsyms. It does not change once made. */
#pragma once

#include "base/interner.h"
#include "image/mapped_file.h"
#include "image/symbol_table.h"

#define KERNEL_NAME                                                                                \
    "[kernel.kallsyms]" /* perf's name for the kernel, wherever its symbols are from */
#define KALLSYMS_PAGE UINT64_C(4096)

struct kallsyms_module {
    struct symbol_table symbols;
    uint64_t load_address; /* the page of its first function */
    struct bytes lines;    /* from its first to its last, which may have others between them */
};

struct kallsyms {
    struct mapped_file contents;
    struct symbol_table kernel;
    struct interner module_names;
    VECTOR(struct kallsyms_module *) modules; /* in the order of their names */
};

/* Takes `contents`. Symbols at address 0, which is how kptr_restrict hides them, are left out. */
struct kallsyms *kallsyms_create(struct mapped_file contents, bool no_demangle);
void kallsyms_destroy(struct kallsyms *kallsyms);
DEFINE_DESTROYP(kallsyms)

/* `name` is in brackets, like [xfs]. NULL if it is not there. */
struct kallsyms_module *kallsyms_module(const struct kallsyms *kallsyms, const char *name);
