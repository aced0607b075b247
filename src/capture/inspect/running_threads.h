/* /proc does not say where a thread is while it runs, so each such thread gets one timer sample. */
#pragma once

#include "capture/inspect/thread_view.h"

/* Gives the views of running threads their stacks, or takes a view anew if its thread falls asleep.
 * The warnings say why any is left without. */
void running_threads_sample(struct thread_views *views, struct warnings *warnings);
