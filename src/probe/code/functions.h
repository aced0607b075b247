/* The functions that a probe can go on, from a binary's symbols or the running kernel's. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "image/elf/elf_file.h"

struct probe_function {
    const char *symbol; /* as in the file */
    const char *name;   /* demangled, and without the suffix of a compiler's copy */
    const char *module; /* or NULL */
    uint64_t address;   /* as linked, or in the running kernel; 0 if the kernel hides it */
    uint64_t size;      /* 0 if unknown */
    bool is_copy;       /* specialised by the compiler, so its parameters may differ */
    bool is_fragment;   /* split off its function, which jumps to it or calls it */
    bool is_indirect;   /* only chooses an implementation when the program starts */
};

/* A zeroed list is empty. */
struct probe_functions {
    VECTOR(struct probe_function) list;
    struct arena arena;
};

void probe_functions_deinit(struct probe_functions *functions);

/* These add what matches `pattern`, or everything if it is NULL. `file` may be NULL. */
void probe_functions_add_elf(struct probe_functions *functions, const struct elf_file *file,
                             const char *pattern);
/* From the table of a Go program's runtime. */
void probe_functions_add_go(struct probe_functions *functions, const struct elf_file *file,
                            const char *pattern);
/* `module` narrows the search when it is not NULL. */
MUST_CHECK struct error *probe_functions_add_kernel(struct probe_functions *functions,
                                                    const char *module, const char *pattern);
/* Orders by address, and leaves one entry for each function's start. Fragments go, unless
 * `pattern` names them. */
void probe_functions_select(struct probe_functions *functions, const char *pattern);
/* The function that holds the address, else NULL. */
const struct probe_function *probe_functions_at(const struct probe_functions *functions,
                                                uint64_t address);
