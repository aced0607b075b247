/* The chain of work that bounds a run. It is followed back from the end: a thread is on it until
 * the moment at which another of the recorded threads woke or started it, and before that the other
 * one is. A wait that a timer, an interrupt or a stranger ended stays on it. So at each moment it
 * has one thread. */
#pragma once

#include "pipeline/workers/pipeline.h"

/* `context` is a struct thread_times, which gets the path. */
recording_user critical_path_find;

struct thread_turns;

/* The same beside other consumers, for a recording with a wall-clock event and wakers. A zeroed one
 * is ready. */
struct path_search {
    TABLE(struct thread_turns) threads;
    int32_t command, last_exit, last_to_run;
    bool has_command_ended;
};

struct consumer path_search_consumer(struct path_search *search);
/* False if no thread ran. */
bool path_search_finish(struct path_search *search, struct thread_times *path);
void path_search_deinit(struct path_search *search);
