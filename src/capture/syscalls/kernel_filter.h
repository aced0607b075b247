/* A choice of system calls as a filter for the raw_syscalls tracepoints. */
#pragma once

#include "syscall/selection.h"

/* For the caller to free; NULL if the kernel should pass everything. `with_exits` also lets through
 * the calls that never return. */
char *kernel_filter_compile(const struct syscall_selection *selection, bool with_exits);
