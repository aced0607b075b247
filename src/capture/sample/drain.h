/* The running part of a recorder: drain.c has this and recorder_run. */
#pragma once

#include "capture/sample/recorder.h"

/* Enables what should count from the start. */
MUST_CHECK struct error *drain_begin(struct recorder *recorder);
/* Raises the calling thread's priority, if the events are bursty, or lowers it again. drain_begin
 * raises it, so a caller that leaves recorder_run to another thread lowers its own. */
void drain_hurry(const struct recorder *recorder, bool on);
