/* Puts the strings, paths and addresses that the kernel copied for a system call into the sample of
 * its entry or exit, which follows them. A zeroed one is ready. One thread. */
#pragma once

#include "capture/syscalls/bpf_items.h"
#include "event/sample.h"

struct pending_contents;

struct call_contents {
    struct bpf_items items;
    TABLE(struct pending_contents) pending;
    struct output made;
};

void call_contents_take_message(struct call_contents *contents, const struct sample *carrier);
/* Makes the sample one that has its contents, if there are any. It is valid until the next call. */
void call_contents_add(struct call_contents *contents, struct sample *sample, bool is_exit);
void call_contents_deinit(struct call_contents *contents);
