/* The system calls that -e chooses. A zeroed selection holds them all. Once built, any thread may
 * read it. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "syscall/syscall.h"

/* Nearly every call's number is below this. */
#define SYSCALL_USUAL_NUMBERS 512

struct syscall_selection {
    string_list included, excluded; /* globs */
    bool left_out[ARCH_RISCV64 + 1][SYSCALL_USUAL_NUMBERS];
};

/* Adds a name or a glob, which must match a call of some architecture. */
MUST_CHECK struct error *syscall_selection_add(struct syscall_selection *selection,
                                               const char *pattern, bool exclude);
bool syscall_selection_matches(const struct syscall_selection *selection, enum arch arch,
                               int64_t number);
void syscall_selection_deinit(struct syscall_selection *selection);

static inline bool syscall_selection_is_narrow(const struct syscall_selection *selection)
{
    return selection->included.count || selection->excluded.count;
}

/* The same as syscall_selection_matches, but quick. */
static inline bool syscall_selection_has(const struct syscall_selection *selection, enum arch arch,
                                         int64_t number)
{
    return LIKELY((uint64_t)number < SYSCALL_USUAL_NUMBERS)
               ? !selection->left_out[arch][number]
               : syscall_selection_matches(selection, arch, number);
}

/* Adds the numbers, ascending, that are chosen if `*others` comes back false, or else those that
 * are not chosen. `*others` is what holds for a number without a name. */
void syscall_selection_exceptions(const struct syscall_selection *selection, enum arch arch,
                                  int_list *numbers, bool *others);
