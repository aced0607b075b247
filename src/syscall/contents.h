/* What a call's arguments point at, at the end of the raw data of its sample. Only a live trace has
 * them there. */
#pragma once

#include "base/output.h"
#include "syscall/event.h"

/* Appends the event's `contents` and `truncated`, in a whole number of words. */
void contents_encode(const struct syscall_event *event, struct output *raw);
/* Sets those two, if the raw data has them. */
void contents_decode(struct bytes raw, struct syscall_event *event);
