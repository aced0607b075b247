/* One system call or other event as a line in perf's layout, or as JSON. */
#pragma once

#include "base/json.h"
#include "syscall/event.h"

struct syscall_line_style {
    uint64_t origin; /* times count from here */
    bool names;      /* "comm/tid" and not just the tid */
};

void syscall_line_print(const struct syscall_line_style *style, const struct traced_thread *thread,
                        const struct syscall_event *event, struct output *output);
void syscall_line_print_event(const struct syscall_line_style *style,
                              const struct traced_thread *thread, const struct traced_event *event,
                              struct output *output);
/* Just "name(arguments)". */
void syscall_line_print_call(const struct syscall_event *event, struct output *output);
/* Each of these adds members to the open object. */
void syscall_line_json_call(const struct syscall_event *event, struct json *json);
void syscall_line_json(const struct syscall_line_style *style, const struct traced_thread *thread,
                       const struct syscall_event *event, struct json *json);
void syscall_line_json_event(const struct syscall_line_style *style,
                             const struct traced_thread *thread, const struct traced_event *event,
                             struct json *json);
