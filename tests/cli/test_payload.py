"""The bytes that a program writes stay out of what stint captures."""

import pathlib

import pytest

from recording import counts, perf_counts, record
from support import needs, needs_root, stint

pytestmark = needs_root
TOKEN = "hush-7404"
WRITE = "syscalls:sys_enter_write"
CALLS = ("write", "pwrite64", "mq_timedsend", "shmdt", "flistxattr", "openat")
EVENTS = ",".join(f"syscalls:sys_enter_{call}" for call in CALLS)


def saved():
    return pathlib.Path("perf.data").read_bytes()


@pytest.fixture
def writes(workload):
    record("--payload", "-e", WRITE, workload("writes"))
    if "__buf_val" not in stint("export", "jsonl").stdout:
        pytest.skip("this kernel does not copy what is written")
    return workload("writes")


@pytest.mark.parametrize(
    "words",
    [
        f"record -N -e {EVENTS}",
        f"record -N -g -e {EVENTS}",
        f"record -N --call-graph fp -e {EVENTS}",
        f"trace record -N -g -e {EVENTS}",
        f"spans --save perf.data --begin {WRITE} --end syscalls:sys_exit_write",
    ],
)
def test_recordings_hold_it_only_on_request(words, writes):
    stint(*words.split(), writes)
    assert TOKEN.encode() not in saved()
    stint(*words.split(), "--payload", writes)
    assert TOKEN.encode() in saved()


@pytest.mark.parametrize(
    "words",
    [
        f"trace -e {EVENTS}",
        f"top --stdio -s __buf_val -e {WRITE}",
        f"spans --by __buf_val --begin {WRITE} --end syscalls:sys_exit_write",
    ],
)
def test_live_output_shows_it_only_on_request(words, writes):
    for flags in ((), ("--payload",)):
        result = stint(*words.split(), *flags, writes)
        assert (TOKEN in result.stdout + result.stderr) == bool(flags)


@needs("perf")
def test_the_rest_of_the_sample_stays(writes):
    record("-e", EVENTS, writes)
    assert counts() == perf_counts() and counts()[WRITE] == 1
    lines = stint("script").stdout
    assert '"/dev/null"' in lines and "(), count: 0x00000009" in lines


def test_unwinding_leaves_no_stack_bytes(workload):
    words = ("-e", "raw_syscalls:sys_enter", workload("writes"))
    record("--call-graph", "dwarf", *words)
    assert TOKEN.encode() in saved()
    assert TOKEN.encode() not in record("-g", "-o", "-", *words, text=False).stdout
    for flags in (["-g"], ["-g", "--wall"], ["-g", "--off-cpu"]):
        record(*flags, *(words[-1:] if "--wall" in flags else words))
        assert TOKEN.encode() not in saved()
