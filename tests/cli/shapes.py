"""Recordings that are large in one way each. A shape gives (recording, number of samples)."""

from synth import CALLCHAIN, CODE, CONTEXT_USER, USUAL, Event, Synth

CPUS = 256
STACKS = Synth(Event(fields=USUAL | CALLCHAIN))


def sample_at(time, pid, ip, **options):
    return STACKS.sample(time, pid, ip, chain=[CONTEXT_USER, ip], **options)


def machine(size):
    """256 CPUs, `size` threads, and ten named JIT mappings and samples for each thread."""
    s, records, names = STACKS, [], []
    rings = [[] for _ in range(CPUS)]
    for thread in range(size):
        ring, tid = rings[thread % CPUS], 100 + thread
        ring.append(s.fork(10 * thread, 7, 7, tid))
        for time in range(10 * thread + 1, 10 * thread + 11):
            start = CODE + time * 7919 % (10 * size) * 4096
            names.append(b"%x 100 jit_%d\n" % (start, time))
            ring.append(s.mmap(time, 7, "//anon", start, 4096))
            ring.append(sample_at(time, 7, start, tid=tid, cpu=thread % CPUS))
        if thread % 5000 == 4999 or thread == size - 1:
            records += [*map(b"".join, rings), s.round()]
            rings = [[] for _ in range(CPUS)]
    return s.file(s.comm(0, 7, "jvm"), s.jit_map(7, b"".join(names)), *records), 10 * size


def events(size):
    """Each event has a name and a sample."""
    count = size * 6 // 10
    s = Synth(*(Event(f"event{n}") for n in range(count)))
    return s.pipe(*(s.sample(n + 1, 7, CODE + n, event=n) for n in range(count))), count


def rounds(size):
    """Each sample is a round, and is earlier than the one before."""
    s = STACKS
    return s.pipe(*(sample_at(n, 7, CODE) + s.round() for n in range(5 * size, 0, -1))), 5 * size


def forks(size):
    """Each process maps a page, runs in its first ancestor's code and forks the next."""
    s, records = STACKS, [STACKS.mmap(0, 1, "/no/first", size=4096)]
    for pid in range(2, size + 2):
        records += [s.fork(pid, pid - 1, pid), s.mmap(pid, pid, "/no/own", CODE + pid * 4096, 4096)]
        records.append(sample_at(pid, pid, CODE))
    return s.file(*records), size


def remaps(size):
    """One address is mapped again and again, in ranges that never repeat."""
    s, records = STACKS, []
    for n in range(1, size + 1):
        records += [s.mmap(n, 7, f"/no/{n % 2}", size=4096 * n), sample_at(n, 7, CODE)]
    return s.file(*records), size


def programs(size):
    """One pid runs one binary after another."""
    s, records = STACKS, []
    for n in range(1, size + 1):
        records += [s.comm(n, 7, f"c{n}", is_exec=True), s.mmap(n, 7, f"/no/{n}")]
        records.append(sample_at(n, 7, CODE))
    return s.file(*records), size


SHAPES = {shape.__name__: shape for shape in (machine, events, rounds, forks, remaps, programs)}
