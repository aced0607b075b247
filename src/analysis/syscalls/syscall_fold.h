/* Sums up the threads that have ended, where a result does not show them one by one. */
#pragma once

#include "analysis/syscalls/syscall_report.h"

/* Whether a report of this mode has a table for the thread itself, or is named after it. */
bool syscall_mode_shows_thread(enum summary_mode mode, const struct traced_thread *thread);

/* Replaces the threads whose identities are in `ended` by one entry for each group. A thread that
 * is in both summaries stays as it is, and in `ended`, until they are merged. Reports of this mode
 * do not change, but indices into the summaries do. */
void syscall_fold(struct syscall_summary *recent, struct syscall_summary *whole,
                  enum summary_mode mode, u64_table *ended);
