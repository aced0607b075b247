/* A session whose engine is the recorder. Its records go straight to a sink, on the calling thread;
 * or, while another thread drains the rings, into a live recording that any consumer can read:
 *
 *     capture_open, capture_open_recording, capture_start, read the recording, capture_finish
 */
#pragma once

#include "capture/sample/recorder.h"
#include "pipeline/scan/recording.h"
#include "session/session.h"

/* A zeroed one is empty. */
struct capture {
    struct session *session; /* borrowed */
    const event_spec_list *specs;
    struct recorder *recorder;
    /* From capture_open_recording. They outlast the capture's end, for the results. */
    struct catalog *catalog;
    struct recording *recording;

    struct calibration *calibration;
    struct record_queue *queue;
    pthread_t drainer;
    bool is_draining;
    struct error *drain_error;
};

/* Prepares the session, and opens the events on its target; `options` need not name that target.
 * Nothing runs yet. Call capture_deinit even after an error. */
MUST_CHECK struct error *capture_open(struct capture *capture, struct session *session,
                                      struct recorder_options options);
void capture_deinit(struct capture *capture);

/* The recording has its events at once, so that what is wrong with a request shows before the
 * command starts. */
MUST_CHECK struct error *capture_open_recording(struct capture *capture,
                                                struct image_options images,
                                                struct warnings *warnings);
void capture_close_recording(struct capture *capture);
MUST_CHECK struct error *capture_start(struct capture *capture);
/* Ends the capture if it has not ended. `error` is the reader's, or NULL, and is returned first. To
 * end it and still read the rest, call session_stop before. Then call session_wait. */
MUST_CHECK struct error *capture_finish(struct capture *capture, struct error *error);
