/* One system call as a line in perf's layout, or as JSON. */
#pragma once

#include "base/json.h"
#include "syscall/event.h"

struct syscall_line_style {
    uint64_t origin; /* times count from here */
    bool names;      /* "comm/tid" and not just the tid */
};

/* The start of any line: the time, the duration and the thread. Either number may be NULL. */
void syscall_line_begin(const struct syscall_line_style *style, const struct traced_thread *thread,
                        const uint64_t *time, const uint64_t *duration, struct output *output);
void syscall_line_print(const struct syscall_line_style *style, const struct traced_thread *thread,
                        const struct syscall_event *event, struct output *output);
/* Each of these adds members to the open object. */
void syscall_line_json_thread(const struct traced_thread *thread, struct json *json);
void syscall_line_json(const struct syscall_line_style *style, const struct traced_thread *thread,
                       const struct syscall_event *event, struct json *json);
