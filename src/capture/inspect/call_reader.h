/* Copies a call's contents from outside its thread, which is stopped or asleep. */
#pragma once

#include "base/output.h"
#include "syscall/event.h"

/* Room for the `contents` of one event. A zeroed one is ready. */
struct event_contents {
    struct output pieces;
    uint16_t payload; /* how many bytes of the program's data to copy */
};

/* Sets the `contents` that can be read before the call runs or, once it has `exited`, adds those
 * that it left. */
void thread_read_contents(pid_t tid, struct syscall_event *event, struct event_contents *contents);
void event_contents_deinit(struct event_contents *contents);

/* The bytes that a successful call has moved. `moves` is of its path_plan. */
uint64_t thread_read_moved_bytes(pid_t tid, const struct syscall_event *event, enum moves moves);
