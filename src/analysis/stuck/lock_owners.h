/* Who holds the lock that a thread waits for, from the lock's memory. It knows the futexes whose
 * word is their owner, and glibc's mutexes, read-write locks and joins. */
#pragma once

#include "analysis/stuck/stuck_report.h"

/* Fills in the owners of the threads' locks, and the kinds that their stacks did not tell. */
void lock_owners_find(struct stuck_thread *threads, size_t count);
