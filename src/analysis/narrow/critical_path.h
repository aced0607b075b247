/* The chain of work that bounds a run. It is followed back from the end: a thread is on it until
 * the moment at which another of the recorded threads woke or started it, and before that the other
 * one is. A wait that a timer, an interrupt or a stranger ended stays on it. So at each moment it
 * has one thread. */
#pragma once

#include "pipeline/scan/recording.h"

/* `context` is a struct thread_times, which gets the path. */
recording_user critical_path_find;
