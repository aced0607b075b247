/* What a walk of heap_walk.h may call. BPF has these in capture/bpf/heap_frames.h. */
#pragma once

#include "runtime/heap_walk.h"

#ifndef __bpf__

bool heap_read(struct heap_job *job, void *buffer, __u64 size, __u64 address);
/* Calls `step` until it returns 1, at most `most` times. */
void heap_loop(struct heap_job *job, __u32 most, heap_step *step);
/* Whether this pthread_t is that of the thread that is being walked. */
bool heap_is_this_thread(struct heap_job *job, __u64 pthread);
/* Whether the code has been described. */
bool heap_knows_code(struct heap_job *job, __u64 code);
/* Hands on the job's description, of which the walk has set `code`, `size` and `bytes`. */
void heap_describe_code(struct heap_job *job);

#endif
