/* Tells whether a signal was sent to stint alone or to its whole process group, which the kernel
 * does not say. The witness is an idle child in that group that leaves its signals pending. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A zeroed one is absent. */
struct witness {
    pid_t pid;
    int socket;
};

/* The signals to be asked about are blocked already. */
MUST_CHECK struct error *witness_start(struct witness *witness);
/* Whether it has been sent this signal since the last such question. */
bool witness_saw(const struct witness *witness, int signal);
void witness_deinit(struct witness *witness);
