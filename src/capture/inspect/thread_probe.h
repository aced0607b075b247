/* What /proc and a thread's memory say about a thread that is being traced. */
#pragma once

#include "syscall/event.h"

/* Its CPU time and page faults since it began. False if it is gone. */
bool thread_read_usage(pid_t tid, struct thread_usage *usage);
/* The path of its cgroup in the hierarchy that perf events use, for the caller to free; or NULL. */
char *thread_read_cgroup(pid_t tid);

/* Where a thread entered the kernel. Both pointers are 0 for one that has no user side. */
struct thread_position {
    uint64_t stack_pointer, instruction_pointer;
    bool is_in_call;
    struct syscall_event call; /* with neither half seen; outside a call, only its `arch` is set */
};

/* 0, or an errno: EBUSY while the thread runs or waits for a CPU. */
int thread_read_position(pid_t tid, struct thread_position *position);
/* The call that it sleeps in. False if there is none. */
bool thread_read_blocked_call(pid_t tid, struct syscall_event *event);
/* As many of the bytes, up to a page of them, as lie in readable pages. */
size_t thread_read_memory(pid_t tid, uint64_t address, void *buffer, size_t size);
