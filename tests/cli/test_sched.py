"""sched: a history with known answers, and perf's tables for recordings made in the guest."""

import os
import re
import struct

import pytest

from recording import Background
from support import needs, needs_root, ordinary_user, perf, stint
from synth import Synth, tracepoint

MS = 1_000_000
NAMES = {0: b"swapper/0", 7: b"server", 8: b"hog\x1b"}
RUNNABLE, SLEEPING, ON_DISK, DEAD = 256, 1, 2, 16


def write_history(missing=None):
    """One CPU. server waits 2 ms for hog, is preempted for 5 ms, and waits 1 ms after its disk."""
    task = [(b"char %s[16]", 16), (b"int %s", 4)]

    def fields(*names):
        return [(text % name, size) for name, (text, size) in zip(names, task * 2)]

    own = [(b"int common_pid", 4)]
    sides = fields(b"prev_comm", b"prev_pid", b"next_comm", b"next_pid")
    synth = Synth(
        tracepoint(b"sched:sched_switch", [*own, *sides, (b"long prev_state", 8)]),
        tracepoint(b"sched:sched_waking", [*own, *fields(b"comm", b"pid")]),
    )

    def switch(ms, old, new, state):
        raw = struct.pack("<i16si16siq", old, NAMES[old], old, NAMES[new], new, state)
        return b"" if ms == missing else synth.sample(1000 * MS + ms * MS, old, 0, raw=raw)

    def wake(ms, waker, woken):
        raw = struct.pack("<i16si", waker, NAMES[woken], woken)
        return synth.sample(1000 * MS + ms * MS, waker, 0, raw=raw, event=1)

    synth.write_pipe(
        *(synth.comm(0, pid, NAMES[pid]) for pid in (7, 8)),
        switch(0, 0, 8, 0),
        wake(1, 8, 7),
        switch(3, 8, 7, RUNNABLE),
        switch(7, 7, 8, RUNNABLE),
        switch(12, 8, 7, DEAD),
        switch(20, 7, 0, ON_DISK),
        wake(29, 0, 7),
        switch(30, 0, 7, 0),
        switch(40, 7, 0, SLEEPING),
    )


@pytest.fixture
def history():
    write_history()


def lines(text):
    return [line.split() for line in text.splitlines() if re.match(r" *\d+\.\d{6} \[", line)]


def latencies(text):
    """For each task: runtime, count, mean, longest, and when that began and ended."""
    rows = re.findall(r"^  (\S.*?:\S+) +\|(.* s)$", text, re.M)
    return {name: [float(n) for n in re.findall(r"[\d.]+", rest)] for name, rest in rows}


def summary(text):
    rows = re.findall(r"^ *(\S+\]) +(-?\d+(?: +[\d.]+)+) *$", text, re.M)
    return {name: rest.split() for name, rest in rows}


@pytest.mark.sanitize
def test_latency_counts_waits_after_wakeups_and_preemptions(history):
    assert list(latencies(stint("sched", "latency").stdout).items()) == [
        ("hog\\x1b:8", [8, 1, 4, 4, 1.003, 1.007]),
        ("server:7", [22, 3, 2.667, 5, 1.007, 1.012]),
    ]
    by_longest = stint("sched", "-i", "perf.data", "latency", "--sort", "max").stdout
    assert list(latencies(by_longest))[0] == "server:7"
    assert latencies(stint("sched", "latency", "-C", "1").stdout) == {}


@pytest.mark.sanitize
def test_timehist_gives_each_switch(history):
    text = stint("sched", "timehist", "--state", "-S", "-t", "7").stdout
    assert [line[2:] for line in lines(text)] == [
        ["server[7]", "0.000", "2.000", "4.000", "R"],
        ["server[7]", "5.000", "5.000", "8.000", "D"],
        ["server[7]", "10.000", "1.000", "10.000", "S"],
    ]
    assert summary(text) == {"server[7]": "-1 3 22.000 0.000 10.000 5.000 8.000".split()}
    text = stint("sched", "timehist", "-wnS").stdout
    assert re.search(r"hog\\x1b\[8\] +awakened: server\[7\]", text)
    assert "idle for     10.000  msec  ( 25.00%)" in text
    assert "Total run time (msec): 30.000\n" in text
    assert "Terminated tasks:" in text and "\x1b" not in text


def test_a_run_after_a_missing_switch_has_no_earlier_wait():
    write_history(missing=20)
    wait, delay, _ = lines(stint("sched", "timehist").stdout)[-1][-3:]
    assert float(wait) == float(delay) <= 1


def test_a_range_holds_its_part_of_a_run(history):
    text = stint("sched", "timehist", "--time", "1.014,1.017").stdout
    assert [(line[2], line[5]) for line in lines(text)] == [("server[7]", "3.000")]


def test_refusals():
    synth = Synth()
    synth.write(synth.sample(1, 7, 0))
    assert "stint sched record" in stint("sched", "latency", status=1).stderr
    assert "not a sort key" in stint("sched", "latency", "-s", "x", status=2).stderr
    assert "'sched map' command is not in" in stint("sched", "map", status=2).stderr
    assert "needs a subcommand" in stint("sched", status=2).stderr
    with ordinary_user() as (call, _):
        assert "sudo" in call("sched", "record", "true", status=1).stderr


@needs_root
def test_one_process_is_recorded_without_the_rest():
    os.mkfifo("go")
    naps = "echo; read a <go; for i in 1 2 3 4 5; do sleep 0.1; done"
    with Background("sh", "-c", naps) as target:
        target.stdout.readline()
        stint("sched", "record", "-N", "-p", target.pid, "sh", "-c", "echo >go; exec sleep 100")
    rows = latencies(stint("sched", "latency").stdout)
    assert {name.split(":")[0] for name in rows} == {"sh", "sleep"}
    waits = [float(line[3]) for line in lines(stint("sched", "timehist").stdout)]
    assert sum(wait >= 100 for wait in waits) >= 3


@needs("perf")
@pytest.mark.parametrize("recorder", ["perf", "stint"])
def test_the_tables_are_perfs(guest, tmp_path, recorder):
    record = f"{recorder} sched record -N -o /tmp/sched.data -- sleep 0.05"
    guest.run(f"{record} && cp /tmp/sched.data {tmp_path}/perf.data")
    ours, theirs = (lines(tool("sched", "timehist", "-f").stdout) for tool in (stint, perf))
    assert len(ours) == len(theirs) > 10
    # The recorder stops one CPU after another, so the last lines follow switches that are missing.
    end = max(at for at, line in enumerate(ours) if line[2].startswith("sleep["))
    for our, their in zip(ours[:end], theirs):
        assert our[:2] + our[-1:] == their[:2] + their[-1:]
        # perf 6.1 has no delay after a preemption, and a later one no wait across an exit.
        assert all(other in (mine, "0.000") for mine, other in zip(our[-3:], their[-3:]))
    ours, theirs = (latencies(tool("sched", "-f", "latency").stdout) for tool in (stint, perf))
    name = next(name for name in ours if name.startswith("sleep:"))
    assert ours[name][0] == theirs[name][0] > 0
