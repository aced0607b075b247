/* Tells a wake-up by a timer or an interrupt from one by the thread that was running. Safe across
 * threads. */
#pragma once

#include "event/waker.h"
#include "pipeline/stacks/catalog.h"

/* In a tracepoint's common_flags. */
#define IN_HARD_INTERRUPT 0x08

/* WAKER_THREAD if the location is no sign of anything else. */
enum waker_kind waker_kind_shown_by(const struct location *location);
/* By the innermost sign among the kernel's frames. */
enum waker_kind waker_kind_of_stack(const struct catalog *catalog, struct stack_id id);
