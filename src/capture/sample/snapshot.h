/* The records that the kernel would have given for what already existed when a capture began. They
 * have the time 0. `attr` is that of the recording's first event, whose layout they follow. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/output.h"
#include "base/table.h"

/* Of the kernel, its modules and the vDSO. */
void snapshot_build_ids(struct output *output);
/* Nothing, if this user may not see kernel addresses. */
void snapshot_kernel(struct output *output, const struct perf_event_attr *attr);
/* The path of each cgroup. */
void snapshot_cgroups(struct output *output, const struct perf_event_attr *attr);
/* The mappings of code that the process has moved to anonymous memory, as they were before. They
 * have the time given. */
void snapshot_moved_text(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                         uint64_t time);
/* The words of a process, dated just after `time`, so that they follow its other records of
 * that time. Nothing if it is gone, or no longer has the name `comm`,
 * unless that is NULL. */
void snapshot_command_line(struct output *output, pid_t pid, const char *comm, uint64_t time);
/* Its threads and its executable mappings; all mappings if the attributes ask for data ones. False
 * if this user may not read them. */
bool snapshot_process(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                      bool with_data);
/* Leaves out the records whose digests are in `seen`, and adds those of the others. */
void snapshot_drop_repeats(struct output *records, u64_table *seen);
