/* Takes a capture to its file. Most records go straight from the rings to the saver. Where stacks
 * are to be unwound, or time off the CPU measured, they first pass through the pipeline, off the
 * thread that drains the rings, and the file gets ordinary samples with ordinary call chains. */
#pragma once

#include "capture/sample/recorder.h"
#include "perfdata/saver.h"

/* The recorder has been started, and the saver opened. Returns when the file is finished. */
MUST_CHECK struct error *capture_save(struct recorder *recorder, struct saver *saver);
