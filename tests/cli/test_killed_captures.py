"""After kill -9 of a capture, nothing of it stays in the program or runs in the kernel."""

import contextlib
import os
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

from stores import Pyroscope
from support import STINT, needs_root, run, stint, wait_until

pytestmark = needs_root

PROBES = "-e uprobe:./armed:work -e uretprobe:./armed:work -e sdt_armed:tick"
ALL_PROBES = {"code", "semaphore", "events"}
# What each arms.
CAPTURES = {
    f"record -g {PROBES}": ALL_PROBES | {"bpf"},
    "record -g --wall": {"events", "bpf"},
    f"stat {PROBES}": ALL_PROBES,
    f"top --stdio {PROBES}": ALL_PROBES,
    f"trace {PROBES}": ALL_PROBES,
    "trace -s": {"bpf"},
    "trace --capture=ptrace": {"ptrace"},
    "spans --func work --wall": {"code", "events", "bpf"},
    "spans --begin sdt_armed:tick --end uretprobe:./armed:work": ALL_PROBES,
    "spans --locks": {"events", "bpf"},
    "lock contention": {"events"},
    "sched record": {"events"},
    "push --to STORE --service s -e sdt_armed:tick": ALL_PROBES,
    "push --to STORE --service s": {"events", "bpf"},
}


def descriptors(pids):
    """What these processes hold: the target and the details of each descriptor."""
    for pid in pids:
        with contextlib.suppress(OSError):
            for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
                yield os.readlink(link), (link.parents[1] / "fdinfo" / link.name).read_text()


class Program:
    def __init__(self, process):
        self.folder = pathlib.Path(f"/proc/{process.pid}")
        self.semaphore = int(process.stdout.readline(), 16)
        self.original = self.code()
        self.tracers, self.bpf_programs = set(), set()

    def read(self, start, end):
        with open(self.folder / "mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), end - start, start)

    def code(self):
        ends = re.search(r"(\w+)-(\w+) r-xp .*/armed", (self.folder / "maps").read_text()).groups()
        return self.read(*(int(end, 16) for end in ends))

    def armed(self, tracer):
        self.tracers.add(tracer)
        with contextlib.suppress(OSError), open(f"/proc/{tracer}/task/{tracer}/children") as pids:
            self.tracers.update(map(int, pids.read().split()))
        held = list(descriptors(self.tracers))
        programs = set(re.findall(r"prog_id:\s*(\d+)", "".join(details for _, details in held)))
        self.bpf_programs |= programs
        signs = {
            "code": self.code() != self.original,
            "semaphore": any(self.read(self.semaphore, self.semaphore + 2)),
            "ptrace": "TracerPid:\t0\n" not in (self.folder / "status").read_text(),
            "events": any("[perf_event]" in target for target, _ in held),
            "bpf": programs,
        }
        return {name for name, is_armed in signs.items() if is_armed}


def is_command(pid):
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{pid}/comm").read_text() == "sleep\n"


def loaded_bpf_programs():
    return set(re.findall(r"^(\d+):", run("bpftool", "prog").stdout, re.MULTILINE))


@pytest.mark.parametrize("capture", CAPTURES)
def test_nothing_stays_armed(capture, workload):
    """The capture has a command, so that children of stint outlive it."""
    with contextlib.ExitStack() as stack:
        target = stack.enter_context(
            subprocess.Popen(shutil.copy(workload("armed"), "./armed"), stdout=subprocess.PIPE))
        stack.callback(target.kill)
        program = Program(target)
        flags = capture.replace("STORE", stack.enter_context(Pyroscope()).url).split()
        words = [STINT, *flags, "-p", str(target.pid), "--", "sleep", "100"]
        tracer = subprocess.Popen(words, stdout=subprocess.DEVNULL, start_new_session=True)
        stack.callback(os.killpg, tracer.pid, signal.SIGKILL)

        def is_under_way():
            is_armed = program.armed(tracer.pid) >= CAPTURES[capture]
            return is_armed and any(map(is_command, program.tracers))

        wait_until(lambda: tracer.poll() is not None or is_under_way())
        tracer.kill()
        assert tracer.wait() == -signal.SIGKILL and len(program.tracers) > 1
        wait_until(lambda: not program.armed(tracer.pid))
        wait_until(lambda: not program.bpf_programs & loaded_bpf_programs())
        target.stdout.read1()
        assert target.stdout.read(1) == b"."
    if "code" in CAPTURES[capture]:
        stint("stat", "-e", "uprobe:./armed:main", "true")
        assert f"stint_{tracer.pid}:" not in stint("probe", "--list").stdout
