"""Writes recordings of futex calls whose answers are known."""

import struct

from support import stint_json
from synth import CALLCHAIN, Synth, tracepoint

WAIT, WAKE, PRIVATE, KILLED = 0, 1, 128, -512
FUNCTIONS = [
    *("main", "slow", "quick", "pthread_mutex_lock", "pthread_cond_wait", "sem_wait"),
    *("ObjectMonitor::EnterI", "PGSemaphoreLock", "LWLockAcquire"),
]
MAIN, SLOW, QUICK, MUTEX, CONDVAR, SEMAPHORE, MONITOR, PG_SEMAPHORE, LWLOCK = range(len(FUNCTIONS))


class Futexes:
    """Futex calls of the threads of process 7, or else of the processes 7, 8 and 9."""

    def __init__(self, shared=False):
        names = (b"uaddr", b"op", b"val")
        enter = tracepoint(b"syscalls:sys_enter_futex", [(b"long " + name, 8) for name in names])
        enter.fields |= CALLCHAIN
        self.synth = Synth(enter, tracepoint(b"syscalls:sys_exit_futex", [(b"long ret", 8)]))
        self.shared, self.steps = shared, []

    def call(self, tid, begin, end, op, address, stack, result=0):
        pid = tid if self.shared else 7
        raw = struct.pack("<3q", address, op | (0 if self.shared else PRIVATE), 0)
        self.steps.append((begin, self.synth.stack(begin, pid, [*stack, MAIN], tid=tid, raw=raw)))
        if end:
            raw = struct.pack("<q", result)
            self.steps.append((end, self.synth.sample(end, pid, 0, tid=tid, event=1, raw=raw)))

    def wait(self, tid, begin, end, address=0x100, stack=(MUTEX,), result=0):
        self.call(tid, begin, end, WAIT, address, stack, result)

    def release(self, tid, time, function, address=0x100):
        self.call(tid, time, time + 1, WAKE, address, [function])

    def write(self):
        tasks = [self.synth.process(pid, "prog", FUNCTIONS) for pid in (7, 8, 9)]
        self.synth.write_pipe(*tasks, *(record for _, record in sorted(self.steps)))

    def rows(self, *options):
        self.write()
        return stint_json("spans", "--locks", *options)["rows"]


def write_idle_and_contended():
    """The wait for the condition variable 0x300 is longer than that for the mutex 0x100."""
    futexes = Futexes()
    futexes.wait(8, 10, 5_000_010, 0x300, [CONDVAR])
    futexes.wait(9, 10, 1_000_010)
    futexes.write()
