/* A capture that is read as it happens, with everything that this takes: the recorder's thread, a
 * catalog and a live recording. Run any consumer over `recording`. */
#pragma once

#include "capture/sample/live.h"
#include "pipeline/scan/recording.h"

struct session {
    struct catalog *catalog;
    struct recording *recording;
    struct recorder *recorder; /* borrowed */
    struct live_capture *capture;
};

/* The recorder has been started. `images` may be NULL. Call session_deinit even after an error. */
MUST_CHECK struct error *session_open(struct session *session, struct recorder *recorder,
                                      const struct image_options *images,
                                      struct warnings *warnings);
/* Ends the capture if it has not ended. The catalog stays, for the results. */
MUST_CHECK struct error *session_close(struct session *session);
void session_deinit(struct session *session);
