"""Recordings with known answers, for the tests of export and diff."""

import collections
import os
import shutil

import pytest

from support import needs, needs_root, perf, run, stint

GETPPID = "syscalls:sys_enter_getppid"
needs_recordings = [needs_root, needs("perf")]

# A file's name is both its command and its object, and a command has at most 15 bytes.
ODD_COMM = b'=a;\n"<i>\xc3\xa9\xff ,&'
ODD_FUNCTION = "</script>]]>;'x' é"


def record(path, *words, events=(GETPPID,)):
    flags = [word for event in events for word in ("-e", event)]
    # With its usual buffers, perf loses events on a busy machine.
    perf("record", "-q", "-N", "--no-bpf-event", "-m", "8M", "-g", *flags, "-o", path, *words)
    return path


def export(name, path, *flags, **options):
    return stint("export", name, "-i", path, *flags, **options).stdout


def parse_folded(text):
    lines = [line.rsplit(" ", 1) for line in text.split("\n")[:-1]]
    stacks = {tuple(stack.split(";")): int(weight) for stack, weight in lines}
    assert len(stacks) == len(lines)
    return stacks


def sum_by(stacks, position):
    sums = collections.Counter()
    for stack, weight in stacks.items():
        sums[stack[position]] += weight
    return sums


class Recordings:
    """Each is made when it is first asked for."""

    def __init__(self, folder, workload):
        self.folder, self.workload = folder, workload

    def make(self, name, *words, **options):
        path = self.folder / f"{name}.data"
        return path if path.exists() else record(path, *words, **options)

    def paths(self, *counts):
        return self.make("-".join(map(str, ("paths", *counts))), self.workload("paths"), *counts)

    def budgets(self, steady, varied):
        words = ("-c", 250000, self.workload("budgets"), steady, varied)
        return self.make(f"budgets-{steady}-{varied}", *words, events=["cpu-clock"])

    def calls(self):
        events = [GETPPID, "syscalls:sys_exit_getppid"]
        return self.make("calls", self.workload("paths"), events=events)

    def two_events(self):
        events = ["page-faults/period=1/", GETPPID]
        return self.make("two", self.workload("paths"), events=events)

    def wall(self):
        path = self.folder / "wall.data"
        if not path.exists():
            stint("record", "--wall", "-N", "-o", path, "--", "sleep", "0.2")
        return path

    def odd(self):
        program = self.folder / os.fsdecode(ODD_COMM)
        if not program.exists():
            shutil.copy(self.workload("paths"), program)
            run("objcopy", "--redefine-sym", f"via_a={ODD_FUNCTION}", program)
        return self.make("odd", program)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory, workload):
    return Recordings(tmp_path_factory.mktemp("recordings"), workload)
