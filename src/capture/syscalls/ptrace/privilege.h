/* The kernel gives a set-uid, set-gid or set-cap program no privilege while an ordinary user traces
 * it. These find such programs, and each gives a path for the caller to free, or NULL. */
#pragma once

#include <sys/types.h>

#include "syscall/event.h"

/* At the entry of any call: the program that it is about to run, if tracing would cost that its
 * privilege. */
char *privilege_at_stake(pid_t tid, enum arch arch, int64_t number, const uint64_t *arguments);
/* After an exec: the program, if it has been denied its privilege. `by_our_filter` says that our
 * seccomp filter is the reason why the thread can gain none. */
char *privilege_denied(pid_t tid, bool by_our_filter);
