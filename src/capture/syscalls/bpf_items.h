/* Tells BPF programs what to copy for each call's arguments (bpf/items.h), and reads what they
 * copied. */
#pragma once

#include "base/output.h"
#include "capture/bpf/shared.h"
#include "syscall/event.h"
#include "syscall/selection.h"

/* For native calls, and then for 32-bit ones. */
void bpf_items_plan(const struct syscall_selection *selection,
                    struct call_plan plans[2][TRACER_NUMBERS]);

/* A zeroed one is ready. */
struct bpf_items {
    struct output paths[TRACER_ARGUMENTS];
};

/* Sets the event's `contents` and `truncated`, which are valid until the next call. */
void bpf_items_read(struct bpf_items *reader, const struct ring_record *record,
                    struct syscall_event *event);
void bpf_items_deinit(struct bpf_items *reader);
