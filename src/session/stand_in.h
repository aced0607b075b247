/* A child process that does nothing but what a capture's events fire on, so that the time between
 * them is their cost. */
#pragma once

#include <sys/types.h>

#include "base/arch.h"
#include "base/error.h"

enum stand_in_work {
    STAND_IN_CALLS, /* of a function with an exit that is single-stepped, and one that is not */
    STAND_IN_SYSTEM_CALLS, /* of getppid */
};

/* The kernel's function behind that system call. */
#define STAND_IN_KERNEL_FUNCTION                                                                   \
    (ARCH_NATIVE == ARCH_ARM64 ? "__arm64_sys_getppid" : "__x64_sys_getppid")

/* A zeroed one is empty. */
struct stand_in {
    pid_t pid;
    int socket;
    int cpu; /* the only one that it runs on */
};

/* It waits until it is asked, and ends when stint does. */
MUST_CHECK struct error *stand_in_start(struct stand_in *stand_in, enum stand_in_work work);
/* Has it do one short burst of its work, and waits for that. False if it is gone. */
bool stand_in_run(const struct stand_in *stand_in);
void stand_in_deinit(struct stand_in *stand_in);
/* The PATH:OFFSET of the function that it calls, for the caller to free. */
char *stand_in_function(void);
