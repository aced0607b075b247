/* Takes a capture to its file. Most records go straight from the rings to the saver. Where stacks
 * are to be unwound, or time off the CPU measured, they first pass through the pipeline, off the
 * thread that drains the rings, and the file gets ordinary samples with ordinary call chains. */
#pragma once

#include "perfdata/saver.h"
#include "session/capture.h"

/* The capture and the saver are open. Returns when the file is finished and the command has ended.
 */
MUST_CHECK struct error *capture_save(struct capture *capture, struct saver *saver,
                                      struct warnings *warnings);
