/* Tells BPF programs what to copy for each call's arguments (bpf/items.h), and reads what they
 * copied. */
#pragma once

#include "base/output.h"
#include "capture/bpf/shared.h"
#include "syscall/copy_plan.h"
#include "syscall/selection.h"

/* For native calls, and then for 32-bit ones. */
void bpf_items_plan(const struct syscall_selection *selection, const struct copy_options *options,
                    struct call_plan plans[2][TRACER_NUMBERS]);

/* A zeroed one is ready. */
struct bpf_items {
    struct output contents, text;
};

/* The contents, with text in place of the kernel's own forms. Valid until the next call. */
struct bytes bpf_items_read(struct bpf_items *reader, const struct call_copy *copy);
void bpf_items_deinit(struct bpf_items *reader);
