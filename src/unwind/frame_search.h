/* Finds the frame pointer of a thread that sleeps in the kernel. /proc gives only its stack and
 * instruction pointers, and stopping it to ask for the rest would interrupt its call.
 *
 * The register matters only if a function keeps its frame by it, and nothing that this function
 * called has saved it. It then points at that function's frame record, whose place follows from the
 * prologue. Where the function also moves the stack pointer as it runs, as alloca does, the stack
 * is searched for a return address whose call names the function. x86-64 only. */
#pragma once

#include "unwind/unwind.h"

/* Adds the frame pointer to a request that lacks it and needs it, if it can be found. The request's
 * registers then lie in `registers`, which has room for one more than it had. */
void unwind_find_frame_pointer(struct unwinder *unwinder, struct unwind_request *request,
                               uint64_t *registers);
