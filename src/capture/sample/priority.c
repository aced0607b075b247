#include "capture/sample/priority.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

/* Where real time is not allowed. */
#define RAISED_NICENESS (-15)

static const struct sched_param lowest_real_time = {.sched_priority = 1};

struct priority priority_for(bool is_bursty)
{
    return (struct priority){.is_wanted = is_bursty && sched_getscheduler(0) == SCHED_OTHER,
                             .usual_niceness = getpriority(PRIO_PROCESS, (id_t)gettid())};
}

void priority_raise(struct priority priority)
{
    if (priority.is_wanted &&
        sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest_real_time))
        setpriority(PRIO_PROCESS, (id_t)gettid(), RAISED_NICENESS);
}

void priority_lower(struct priority priority)
{
    if (!priority.is_wanted)
        return;
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, (id_t)gettid(), priority.usual_niceness);
}

void priority_hand_over(struct priority priority, pthread_t thread)
{
    if (priority.is_wanted)
        pthread_setschedparam(thread, SCHED_FIFO, &lowest_real_time);
    priority_lower(priority);
}
