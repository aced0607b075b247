#include "capture/sample/pause_log.h"

#include "base/parallel.h"

void pause_log_init(struct pause_log *log)
{
    *log = (struct pause_log){0};
    mutex_init_inheriting(&log->lock);
}

void pause_log_add(struct pause_log *log, uint64_t time)
{
    pthread_mutex_lock(&log->lock);
    vector_push(&log->times, time);
    log->added++;
    pthread_mutex_unlock(&log->lock);
}

bool pause_log_take(struct pause_log *log, uint64_t until, uint64_t *time)
{
    if (LIKELY(log->taken == log->added))
        return false;
    pthread_mutex_lock(&log->lock);
    *time = log->times.items[0];
    if (*time <= until) {
        memmove(log->times.items, log->times.items + 1, --log->times.count * sizeof *time);
        log->taken++;
    }
    pthread_mutex_unlock(&log->lock);
    return *time <= until;
}

void pause_log_deinit(struct pause_log *log)
{
    vector_deinit(&log->times);
    pthread_mutex_destroy(&log->lock);
}
