"""Stacks that the kernel walks, against known answers and against our unwinder on stack copies."""

import collections
import os
import shutil

import pytest

from recording import CALL, NO_FRAME_POINTERS, Background, attributes, chains, counts, has_saved
from recording import record, recorder, stats, through
from support import ON_ONE_CPU, STINT, needs, needs_root, ordinary_user, run, stint, stint_json
from support import wait_until

# The same calls twice: walked in the kernel, and copied.
BOTH_WAYS = "-g -e {0} -e {0}/stack-size=61440,name=copied/"


@pytest.fixture
def walker():
    if not any(
        row["name"] == "stacks" and row["state"] == "ok" for row in stint_json("doctor")["checks"]
    ):
        pytest.skip("the kernel cannot walk stacks here")


@pytest.fixture
def stacked(workload, walker):
    return workload("stacked", *NO_FRAME_POINTERS)


def libraries(workload):
    """Their code differs only in the size of one frame."""
    flags = (*NO_FRAME_POINTERS, "-shared", "-fPIC")
    return [workload("stacked", *flags, f"-DLIBRARY={size}") for size in (41, 73)]


def record_on_one_cpu(*words):
    """For more than the buffers hold. Whatever takes the CPU from stint stops the program too."""
    run(*ON_ONE_CPU, STINT, "record", "-N", *words)


def whole_stacks(count):
    stacks = chains()
    assert stats()["lost"] == 0 and sum(stacks.values()) == count
    assert not through(stacks, "[truncated]")
    return stacks


def test_the_method_is_told(walker):
    def method(*words, **options):
        (event,) = attributes("-e", "cpu-clock:u", *words, **options).values()
        return event["user_stacks"]

    assert method("-g") == "walked in the kernel"
    assert method("--call-graph", "auto,8192") == "copied"
    with ordinary_user() as (call, _):
        assert "user_stacks: copied" in call("record", "--dry-run", "-g", "true").stdout
        assert "-g copies them" in call("doctor").stdout


def test_a_flood_of_events_is_whole(workload, walker):
    record_on_one_cpu("-g", "-e", CALL, workload("eventful", *NO_FRAME_POINTERS), 100000)
    stacks = whole_stacks(100000)
    assert [through(stacks, "_start", side) for side in ("via_left", "via_right")] == [50000] * 2
    assert all(stack.count("descend") == 20 for stack in stacks)


@pytest.mark.sanitize
def test_two_thousand_frames(stacked):
    record("-g", "-e", CALL, stacked, "deep", 2000, 20)
    (stack,) = whole_stacks(20)
    assert stack[0] == "_start" and stack.count("descend") == 2000


def test_a_stack_beyond_the_limit_is_marked(stacked):
    record("-g", "-e", CALL, stacked, "deep", 6000, 3)
    assert [stack[0] for stack in chains()] == ["[truncated]"]
    assert "truncated" in stint("report", "--stdio").stderr


def test_a_buffer_that_was_never_written_is_passed(stacked):
    record("-g", "-e", CALL, stacked, "holes", 10)
    assert through(whole_stacks(10), "_start", "under_buffer") == 10


@pytest.mark.sanitize
def test_threads_keep_their_own_stacks(stacked):
    # There is room to copy every stack, should stint be slow to learn the code.
    record("-g", "-m", "128M", "-e", CALL, stacked, "threads", 8, 2000)
    stacks = whole_stacks(16000)
    assert through(stacks, "start_thread", "left") == through(stacks, "right") == 8000


@pytest.mark.parametrize("mode", ["reload", "overlay"])
def test_a_stale_rule_gives_no_frame(stacked, workload, mode):
    record("-g", "-e", CALL, stacked, mode, 6, *libraries(workload))
    stacks = whole_stacks(120)
    assert through(stacks, "_start", "use_library", "in_library") == 120
    assert not through(stacks, "decoy")


def test_a_handler_on_its_own_stack_reaches_the_interrupted_code(stacked):
    record("-g", "-e", CALL, stacked, "signal", 300)
    stacks = chains()
    whole = through(stacks, "_start", "interrupted", "handler")
    assert whole and whole + through(stacks, "[truncated]", "handler") == 300


@pytest.mark.parametrize("kind", ["tracepoint", "probe"])
def test_walks_go_on_after_children_end(stacked, kind):
    event = CALL if kind == "tracepoint" else f"uprobe:{stacked}:call_once"
    script = "for i in $(seq 30); do $0 deep 3 2; sleep 0.01; done"
    record("-g", "-e", event, "sh", "-c", script, stacked)
    assert through(chains(), "_start", "descend") == 60


def test_attached_process_and_no_other(workload, walker):
    antics = workload("antics", *NO_FRAME_POINTERS)
    with Background(antics, "gated") as target, Background(antics, "gated") as other:
        other.workload_pid()
        with recorder("-g", "-e", CALL, "-p", target.workload_pid()) as process:
            wait_until(lambda: target.make_calls(1) or has_saved(1))
            other.make_calls(5000)
            target.finish()
            process.finish()
    stacks = chains()
    assert 0 < through(stacks, "_start", "run_gated") == sum(stacks.values()) < 5000


def addresses_by_event():
    """{event: stacks}, by thread and time. Each has its thread and then all its addresses."""
    found = collections.defaultdict(list)
    text = stint("script", "--no-inline", "--max-stack", 999, "-F", "tid,event,ip")
    for sample in text.stdout.strip().split("\n\n"):
        tid, event, *addresses = sample.split()
        found[event.rstrip(":")].append((tid, *addresses))
    return {event: sorted(stacks, key=lambda stack: stack[0]) for event, stacks in found.items()}


def assert_same_chains(event):
    """A copy that was too short ends in 0, and must agree as far as it goes."""
    assert stats()["lost"] == 0
    found = addresses_by_event()
    for walked, copied in zip(found[event], found["copied"], strict=True):
        assert walked[-1] != "0"
        assert copied in (walked, (*walked[: len(copied) - 1], "0"))
    assert len(set(found[event]) & set(found["copied"])) >= 10


REAL_PROGRAMS = {
    "perl": ("perl", "-e", "use POSIX; use Socket; use IO::File; use Getopt::Long"),
    "compiler": ("cc", "-O2", "-c", "-x", "c", "-include", "stdio.h", os.devnull),
    "pipeline": ("sh", "-c", "ls -l /etc | sort | gzip | wc"),
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_walks_and_copies_give_the_same_chains(walker, name):
    event = "syscalls:sys_enter_openat"
    record("-m", "128M", *BOTH_WAYS.format(event).split(), *REAL_PROGRAMS[name])
    assert_same_chains(event)


def test_walks_and_copies_give_the_same_chains_in_the_guest(guest, workload, tmp_path):
    event = "syscalls:sys_enter_openat"
    program = workload("eventful", *NO_FRAME_POINTERS)
    guest.run(
        f"""set -e
        mkdir /tmp/walks && cd /tmp/walks
        stint record --dry-run --wall --timeline -g true | grep -q 'walked in the kernel'
        stint trace --call-graph auto -e openat -o trace.txt -- ls /var/tmp
        grep -q '"/var/tmp"' trace.txt
        stint record -N -m 32M {BOTH_WAYS.format(event)} -- sh -c 'ls -l /usr | sort; ls -l /usr'
        stint record -N -a -g -o all.data -e {CALL} -- {program} 1000
        cp *.data {tmp_path}"""
    )
    assert_same_chains(event)
    assert through(chains("-i", "all.data"), "_start", "via_left") == 500


@needs("perf")
def test_a_storm_of_switches_loses_nothing(walker):
    record_on_one_cpu("--wall", "-g", "perf", "bench", "sched", "pipe", "-l", 20000)
    assert stats()["lost"] == 0
    # An exec that waits for the disk has no user stack.
    waits = [stack for stack in chains() if "[off-cpu]" in stack and "load_elf_binary" not in stack]
    assert waits and not [stack for stack in waits if "[truncated]" in stack]


def test_wakeups_by_a_stranger_are_recorded(workload, walker):
    antics = workload("antics", *NO_FRAME_POINTERS)
    with recorder("--timeline", "-g", antics, "gated") as process:
        pid = process.workload_pid()
        for _ in range(20):
            wait_until(lambda: "pipe" in open(f"/proc/{pid}/wchan").read())
            process.make_calls(1)
        process.finish()
    lines = stint("script", "-G", "-F", "tid,event,trace").stdout.splitlines()
    wakers = [line.split()[0] for line in lines if "sched_wak" in line and f"pid={pid} " in line]
    assert wakers.count(str(os.getpid())) >= 20


def test_a_trace_with_stacks_has_paths_and_strings(walker):
    shutil.copy(__file__, "input")
    flags = ("--call-graph", "auto", "-e", "openat,read", "-o", "trace.txt")
    stint("trace", *flags, "sh", "-c", "cat input; cat absent; true")
    text = open("trace.txt").read()
    assert 'filename: "absent"' in text and f"fd: 3<{os.getcwd()}/input>" in text
    assert "__libc_start_main" in text and "[truncated]" not in text


@needs_root
def test_a_filtered_tracepoint_has_whole_stacks(workload):
    program = workload("eventful", *NO_FRAME_POINTERS)
    record("-g", "-e", CALL, "-c", 10, program, 1000)
    assert through(chains(), "_start", "descend") == counts()[CALL] >= 98
