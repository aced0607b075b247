/* Runs a recorder on a thread of its own, and gives its records to a reader: pass the source to
 * recording_open_live. The reader's slowness never holds up the rings until a few hundred megabytes
 * wait; then stack copies are dropped, and at last the kernel counts events as lost. */
#pragma once

#include "capture/sample/recorder.h"
#include "perfdata/reader.h"

struct live_capture;

/* The recorder has been started. */
MUST_CHECK struct error *live_capture_create(struct recorder *recorder,
                                             struct live_capture **capture);
struct live_source live_capture_source(struct live_capture *capture);
/* Ends the capture if it has not ended, and waits for its thread. The recorder is the caller's
 * again, for recorder_finish. To end it and still read the rest, set the recorder's `stop_wanted`
 * instead. */
MUST_CHECK struct error *live_capture_close(struct live_capture *capture);
