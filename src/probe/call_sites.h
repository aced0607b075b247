/* Turns the planned probes on functions into those that time them without harm. The kernel's return
 * probe replaces the return address, which breaks exceptions, coroutines, Go and unwinding; so in a
 * program it gives way to ordinary probes on the function's exits. */
#pragma once

#include "probe/plan.h"

/* `plan` has one event, on entries or returns. With `is_paired` it gains the fields of
 * call_fields.h. `*filter`, for the caller to free, is set if some sites count only when a jump is
 * taken; the event must then be opened with it. */
MUST_CHECK struct error *call_sites_plan(struct probe_plan *plan, bool is_paired, char **filter);
