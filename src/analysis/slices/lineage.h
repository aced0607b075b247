/* Who started each thread, and when. A zeroed one is empty. It must not move. */
#pragma once

#include "pipeline/workers/pipeline.h"

struct birth {
    uint64_t key;   /* the tid */
    uint64_t time;  /* 0 if it was before the recording */
    int32_t parent; /* the process that a process came from, or that a thread belongs to */
};

struct lineage {
    TABLE(struct birth) births;
};

struct consumer lineage_consumer(struct lineage *lineage);
void lineage_deinit(struct lineage *lineage);

uint64_t lineage_start(const struct lineage *lineage, int32_t tid);
/* The nearest of the thread's own process and that one's ancestors which is a key of `among`; else
 * 0. Parents never form a circle, although ids may have been reused. */
int32_t lineage_parent(const struct lineage *lineage, const struct thread *thread,
                       const u64_table *among);

/* The last command line of the thread's process, or NULL. */
const char *recording_command_line(const struct recording *recording, const struct thread *thread);
