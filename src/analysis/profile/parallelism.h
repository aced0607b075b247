/* How many threads are on a CPU, from the records of switches. Give it records in time order. A
 * zeroed one is ready. */
#pragma once

#include "event/side_record.h"
#include "pipeline/scan/recording.h"

enum presence {
    PRESENCE_UNKNOWN,
    PRESENCE_ON_CPU,
    PRESENCE_OFF_CPU,
    PRESENCE_EXITED,
    PRESENCE_FORKED,
};

struct presence_change {
    int32_t tid;
    enum presence presence;
};

struct parallelism {
    u64_table presences; /* by tid */
    uint32_t running;
};

/* Fails, with the remedy, unless the recording has switches. */
MUST_CHECK struct error *parallelism_check(const struct recording *recording);
/* False for a record that changes nothing. */
bool presence_change_from(const struct side_record *side, struct presence_change *change);

void parallelism_apply(struct parallelism *parallelism, struct presence_change change);
/* At a sample of this thread: at least 1, and at most `cpus` unless that is 0. */
uint32_t parallelism_at_sample(struct parallelism *parallelism, int32_t tid, uint32_t cpus);
void parallelism_deinit(struct parallelism *parallelism);
