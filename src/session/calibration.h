/* Measures what the events that time a function or a system call cost the thread that they fire in.
 * A short capture of a stand-in does it, with the same kinds of event, stack and sampler. */
#pragma once

#include "capture/sample/recorder.h"
#include "session/session.h"

struct calibration;

/* Fills in the `cost` of each such event in `options`, which are not opened yet. What it cannot
 * measure it leaves at 0. NULL if there is no such event. */
struct calibration *calibration_run(struct session *session,
                                    const struct recorder_options *options);
/* Once the real events are open: warns of what was not measured, and closes what would slow others.
 */
void calibration_conclude(struct calibration *calibration, struct warnings *warnings);
/* Accepts NULL. */
void calibration_destroy(struct calibration *calibration);
