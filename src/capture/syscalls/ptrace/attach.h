/* Takes hold of the target's threads, and lets go of them. */
#pragma once

#include "capture/syscalls/ptrace/tracees.h"

/* Refuses a kernel whose ptrace does not describe system calls. It touches no traced thread. */
MUST_CHECK struct error *ptrace_check_kernel(void);
MUST_CHECK struct error *ptrace_attach(struct syscall_tracer *tracer);
void ptrace_detach(struct syscall_tracer *tracer);
