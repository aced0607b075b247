/* A seccomp filter that stops a ptraced program only at the chosen calls. */
#pragma once

#include "syscall/selection.h"

/* One allocation, for the caller to free. */
struct seccomp_filter *seccomp_filter_create(const struct syscall_selection *selection);
/* For a workload's `before_exec`. seccomp_filter_count tells the parent whether it worked. */
void seccomp_filter_install(void *filter);
/* How many filters a process has, or -1 if the kernel does not say. */
int64_t seccomp_filter_count(int pid);
