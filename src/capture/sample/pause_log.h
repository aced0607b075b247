/* The times at which a capture began or resumed, and paused, in turn. One thread adds them, each
 * before it hands on any later record, and another may read them. */
#pragma once

#include <pthread.h>

#include "base/vector.h"

struct pause_log {
    pthread_mutex_t lock;
    VECTOR(uint64_t) times;
    _Atomic size_t added;
    size_t taken; /* the reader's own */
};

void pause_log_init(struct pause_log *log);
void pause_log_add(struct pause_log *log, uint64_t time);
/* Takes the next time out of the log, if it is not after `until`. */
bool pause_log_take(struct pause_log *log, uint64_t until, uint64_t *time);
void pause_log_deinit(struct pause_log *log);
