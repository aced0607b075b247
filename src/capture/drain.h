/* The running part of a recorder: drain.c has this and recorder_run. */
#pragma once

#include "capture/recorder.h"

/* Enables what should count from the start. */
MUST_CHECK struct error *drain_begin(struct recorder *recorder);
