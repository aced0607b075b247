"""--control and -D pause and resume a capture."""

import contextlib
import json
import os
import select
import struct
import sys
import time

import pytest

from reading import codes
from recording import CALL, Background, chains, counts, perf_counts, record, stats, through
from recording import past_delay, wait_until_reading
from support import STINT, needs, needs_root, run, stint, stint_json
from synth import Synth, tracepoint

LOST_SAMPLES = 13
FIFOS = ("--control", "fifo:ctl,ack")
# A program that switches its own profiler, through descriptors.
SELF = """
import os, sys, time
def send(command):
    os.write(int(sys.argv[1]), command)
    assert os.read(int(sys.argv[2]), 5) == b"ack\\n\\0"
"""


@pytest.fixture
def send():
    """send(COMMAND) returns once it has been answered. It also has the descriptors."""
    for name in ("ctl", "ack"):
        os.mkfifo(name)
    with open("ctl", "r+b", buffering=0) as commands, open("ack", "r+b", buffering=0) as acks:

        def call(command):
            commands.write(command if isinstance(command, bytes) else f"{command}\n".encode())
            assert select.select([acks], [], [], 60)[0]
            assert acks.read(64) == b"ack\n\0"

        call.fds = (commands.fileno(), acks.fileno())
        yield call


def run_self(send, words, script, **options):
    control = ("--control", "fd:{},{}".format(*send.fds))
    program = (sys.executable, "-Sc", SELF + script, *send.fds)
    return stint(*words, *control, *program, pass_fds=send.fds, **options)


@needs_root
@pytest.mark.parametrize("attached", [False, True])
@pytest.mark.parametrize("tool", [("record", "-N"), ("record", "-N", "-g"), ("stat", "--json")])
def test_only_what_is_enabled_counts(antics, send, tool, attached):
    words = (STINT, *tool, "-o", "result", "-e", CALL, "-D", -1, *FIFOS)
    with contextlib.ExitStack() as stack:
        target = capture = stack.enter_context(
            Background(*(() if attached else words), antics, "gated")
        )
        pid = target.workload_pid()
        if attached:
            capture = stack.enter_context(Background(*words, "-p", pid))
        for bit, command in enumerate("ping enable enable disable ping enable disable".split()):
            send(command)
            target.make_calls(1 << bit)
        send("stop")
        capture.wait(60)
        assert capture.returncode == 0
        assert not attached or target.poll() is None
    if tool[0] == "stat":
        with open("result") as file:
            assert json.load(file)["counts"][0]["value"] == 0b0100110
        return
    assert counts("result") == {CALL: 0b0100110}
    assert stats("result")["warnings"] == [] and stats("result")["lost"] == 0
    if "-g" in tool:
        assert through(chains("-i", "result"), "main", "marked") == 0b0100110


@needs_root
@needs("perf")
def test_commands_may_end_in_any_way(antics, send):
    with Background(STINT, "record", "-N", "-e", CALL, *FIFOS, antics, "gated") as process:
        process.workload_pid()
        commands = [b"disable", b"enable\n\0", b"disable\0", b"enable\r\n", b"\x1b" * 5000 + b"\n"]
        for bit, command in enumerate(commands):
            send(command)
            process.make_calls(1 << bit)
        errors = process.finish()
    assert "had no effect" in errors and "\x1b" not in errors
    assert counts() == perf_counts() == {CALL: 0b11010}


def test_the_time_of_a_pause_is_in_no_total(send):
    script = """
times = []
for _ in range(2):
    start = time.monotonic_ns()
    send(b"enable\\n"); time.sleep(0.05); send(b"disable\\n")
    times.append(time.monotonic_ns() - start)
    os.system("for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done"); time.sleep(0.2)
print(sum(times), file=sys.stderr)
"""
    result = run_self(send, ("stat", "--json", "-D", -1), script)
    assert 10**8 <= json.loads(result.stdout)["elapsed_ns"] <= int(result.stderr.split()[0])
    result = run_self(send, ("record", "-Nq", "--wall", "-D", -1), script)
    total = stint_json("report")["events"][0]["period"]
    assert 0.99 * 10**8 <= total <= int(result.stderr.split()[0])
    run_self(send, ("record", "-Nq", "-D", -1), script)
    assert "[unsampled]" not in stint("report", "--stdio").stdout


@needs_root
def test_a_wait_that_began_in_a_pause_has_its_stack(antics, send):
    words = ("record", "-N", "--wall", "-D", -1, *FIFOS, antics, "gated")
    with Background(STINT, *words) as process:
        process.idle_pid()
        for command in ("enable", "ping", "disable"):
            send(command)
        process.finish()
    stacks = chains(weight="period")
    assert through(stacks, "run_gated") == sum(stacks.values()) > 0


@needs_root
def test_no_span_crosses_a_pause(antics, send):
    events = "syscalls:sys_enter_read,syscalls:sys_exit_read"
    words = ("record", "-N", "-e", events, *FIFOS, antics, "gated")
    with Background(STINT, *words) as process:
        pid = process.idle_pid()
        send("disable")
        process.make_calls(1)
        wait_until_reading(pid)
        send("enable")
        process.finish()
    begins, ends = (counts()[event] for event in events.split(","))
    spans = ("--begin", events.split(",")[0], "--end", events.split(",")[1])
    rows = stint_json("spans", "-i", "perf.data", *spans)["rows"]
    assert sum(row["count"] for row in rows) == begins - 1 == ends - 1


def test_no_wait_for_a_cpu_crosses_a_pause():
    fields = [(b"char prev_comm[16]", 16), (b"int prev_pid", 4), (b"char next_comm[16]", 16)]
    fields += [(b"int next_pid", 4), (b"long prev_state", 8)]
    synth = Synth(tracepoint(b"sched:sched_switch", fields))

    def switch(ms, old, new):
        raw = struct.pack("<16si16siq", b"", old, b"", new, 0)
        return synth.sample(ms * 10**6, old, 0, raw=raw)

    pause = synth.side(LOST_SAMPLES, synth.pack("Q", 0), 4 * 10**6, 0, 0)
    for marks, is_long in (((), True), ((pause,), False)):
        synth.write_pipe(switch(1, 7, 8), switch(3, 8, 7), *marks, switch(903, 7, 8))
        assert ("900.000" in stint("sched", "latency").stdout) == is_long


def test_a_command_is_answered_after_the_capture_has_ended(send):
    script = "import signal; signal.signal(15, signal.SIG_IGN); send(b'stop'); send(b'disable')"
    run_self(send, ("record", "-N"), script)


def test_a_script_that_opens_the_fifo_late_gets_the_answer_to_stop():
    script = f"""mkfifo ctl ack; {STINT} stat --control fifo:ctl,ack -p $$ &
    echo stop >ctl; sleep 0.1; timeout 30 head -c 3 ack; wait $!"""
    assert run("sh", "-c", script).stdout == "ack"


def test_a_closed_channel_ends_nothing():
    reader, writer = os.pipe()
    os.close(writer)
    result = stint_json("stat", "--control", f"fd:{reader}", "sleep", 0.1, pass_fds=[reader])
    os.close(reader)
    assert result["elapsed_ns"] >= 10**8


def test_ranges_of_time():
    before = time.monotonic_ns()
    elapsed = stint_json("stat", "-D", "0-1,60000-70000", *past_delay(1, 0.3))["elapsed_ns"]
    assert 0 < elapsed < time.monotonic_ns() - before - 3 * 10**8


def test_a_capture_that_was_never_enabled_says_so(send):
    assert codes(stint_json("stat", "-D", -1, *FIFOS, "true")) == {"paused"}


@pytest.mark.parametrize(
    "words, status, cause",
    [
        (("-D", -1), 2, "needs --control"),
        (("-D", "20-10"), 2, "rising ranges"),
        (("--control", "ctl"), 2, "neither fifo:"),
        (("--control", "fd:3"), 2, "not an open descriptor"),
        (("--control", "fifo:absent"), 1, "mkfifo"),
        (("--control", "fifo:ctl,ctl"), 2, "a FIFO each"),
        (("--control", "fifo:ctl,/dev/null"), 1, "not a FIFO"),
    ],
)
def test_a_bad_channel_is_refused(send, words, status, cause):
    assert cause in record(*words, "touch", "ran", status=status).stderr
    assert not os.path.exists("ran")
