"""trace -i, on recordings by perf and by trace record."""

import collections
import os
import platform
import random
import re
import shutil
import struct

import pytest

from support import CORPUS, STINT, needs, needs_corpus, needs_root, perf, run, stint
from synth import KERNEL, WEIGHT, Synth, tracepoint
from tracing import (
    check_storm, check_usage, counts, documents, named, rows, started, summary, trace,
)

RAW = "raw_syscalls:sys_enter,raw_syscalls:sys_exit"


def replay(*words, **options):
    return documents(stint("trace", "--json", *words, **options).stdout)


def tables(text):
    """{(tid, call): its columns} for the rows that are wholly finished."""
    found = {}
    for line in text.splitlines():
        if heading := re.match(r" \S+ \((\d+)\), \d+ events", line):
            tid = heading[1]
        elif re.match(r"   \w+ +\d.*%$", line):
            found[tid, line.split()[0]] = [float(word) for word in line[:-1].split()[1:]]
    return found


def raw_call_events():
    return (tracepoint(b"raw_syscalls:sys_enter", [(b"long id", 8), (b"long args[6]", 48)]),
            tracepoint(b"raw_syscalls:sys_exit", [(b"long id", 8), (b"long ret", 8)]))


@pytest.mark.threads
@pytest.mark.parametrize("moves", [0, 0.0005, 0.2], ids=["never", "seldom", "often"])
def test_calls_pair_however_threads_move_between_cpus(moves):
    """The tids 100 and 164 look alike to the scanner."""
    s, chance = Synth(*raw_call_events()), random.Random(3)
    tids, rings, began = [100, 101, 102, 164], [[], [], [], []], {}
    expected = collections.defaultdict(lambda: [0, 0])
    for time in range(1000, 31000):
        cpu, other = chance.randrange(4), chance.randrange(4)
        if chance.random() < moves:
            tids[cpu], tids[other] = tids[other], tids[cpu]
        tid = tids[cpu]
        ends = tid in began
        raw = struct.pack("<q", 110) + bytes(8 if ends else 48)
        rings[cpu].append(s.sample(time, 100, 0, tid=tid, cpu=cpu, event=int(ends), raw=raw))
        if ends:
            expected[tid][0] += 1
            expected[tid][1] += time - began.pop(tid)
        else:
            began[tid] = time
    s.write_pipe(*(b"".join(ring) for ring in rings))
    (result,) = replay("-s", "-i", "perf.data")
    found = {group["tid"]: rows(group)["getppid"] for group in result["groups"]}
    assert {tid: [row["calls"], row["total_ns"]] for tid, row in found.items()} == expected
    assert {tid for tid, row in found.items() if row["unfinished"]} == set(began)


def write_odd_calls(seed, more_fields):
    """Long stretches of one thread's plain calls, broken by everything that must end a streak."""
    events = raw_call_events()
    for event in events:
        event.fields |= more_fields
    s, chance = Synth(*events), random.Random(seed)
    records, renamings, tid = [], [s.comm(0, 100, "first")], 100
    for time in range(1000, 201000, 100):
        number = chance.choice([110] * 8 + [102, 39, 59])
        result = chance.choice([0] * 20 + [-2, -4, -512])
        for ends in (0, 1):
            now = time + ends * chance.randrange(1, 90)
            fields = dict(time=now, pid=100, ip=0, tid=tid, event=ends,
                          raw=struct.pack("<qq", number, result) + bytes(0 if ends else 40))
            oddity = chance.randrange(400)
            changes = [{"tid": 101}, {"pid": 101}, {"tid": 0}, {"cpu": 1}, {"cpu": 1 << 20},
                       {"period": 1 << 60}, {"raw": b"n"}, {"mode": KERNEL}, {"event": 1 - ends}]
            records.append(s.sample(**fields | (changes[oddity] if oddity < len(changes) else {})))
            if oddity == 20:
                tid = chance.randrange(100, 104)
            elif oddity == 21:
                renamings.append(s.comm(now + 1, 100, f"at{now}", tid, is_exec=now % 2))
            elif oddity == 22:
                records.append(s.lost(now + 1, 1))
            elif oddity == 23:
                records[-1] = records[-1][:8] + s.pack("Q", 77) + records[-1][16:]
    s.write_pipe(*records, *renamings)


@pytest.mark.sanitize
@pytest.mark.parametrize("seed, flags", enumerate(["", "--summary-mode=comm", "-e getppid"]))
def test_the_short_cuts_of_a_summary_change_nothing(seed, flags):
    """A further field prevents streaks, and with -S every call is looked at by itself."""
    results = []
    for more_fields, kind in ((0, "-s"), (WEIGHT, "-S")):
        write_odd_calls(seed, more_fields)
        results.append(replay(kind, *flags.split(), "-i", "perf.data", status=3)[-1])
    assert results[0] == results[1] and rows(results[0]["total"])["getppid"]["calls"] > 1000


@pytest.fixture
def storm_data(workload):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    stint("trace", "record", "--", workload("storm"), 4, 50)
    return "perf.data"


@needs("perf")
def test_perf_reads_our_recording_and_agrees(storm_data):
    ours = tables(stint("trace", "-i", storm_data, "-s").stderr)
    theirs = tables(perf("trace", "-i", storm_data, "-s").stderr)
    assert len(ours) > 30
    # perf adds up in floating point, so a half may be rounded the other way.
    for key, (*figures, deviation) in ours.items():
        assert figures == pytest.approx(theirs[key][:-1], abs=0.0011), key
        assert deviation == pytest.approx(theirs[key][-1], abs=0.011), key


def test_modes_sorts_and_filters(storm_data):
    (result,) = replay("-i", storm_data, "-s")
    check_storm(result, 4, 50)
    (process,) = replay("-i", storm_data, "-s", "--summary-mode=process", "--sort=errors")
    assert [(g["name"], g["threads"]) for g in process["groups"]] == [("storm", 5)]
    assert process["groups"][0]["syscalls"][0]["name"] == "fchdir"
    (by_time,) = replay("-i", storm_data, "-s", "--sort-threads=time")
    times = [group["total_ns"] for group in by_time["groups"]]
    assert times == sorted(group["total_ns"] for group in result["groups"])
    tid = named(result)["storm-3"]["tid"]
    lines = replay("-i", storm_data, "-t", tid, "--failure")
    assert [(line["tid"], line["name"]) for line in lines] == [(tid, "fchdir")] * 50
    *intervals, final = replay("-i", storm_data, "-I", "5")
    assert sum(each["total"]["events"] for each in intervals) == final["total"]["events"]
    assert final["groups"] == result["groups"]


def test_several_recordings_merge(storm_data, tmp_path):
    (tmp_path / "all").mkdir()
    for name in ("a.data", "b.data"):
        shutil.copy(storm_data, tmp_path / "all" / name)
    for inputs in (("-i", "all"), ("-i", "all/a.data", "-i", "all/b.data")):
        (result,) = replay(*inputs, "-s", "--summary-mode=comm")
        assert counts(named(result)["storm-2"])["getppid"] == (200, 0, 0)
    assert len(replay("-i", "all", "-s")[0]["groups"]) == 10
    (by_file,) = replay("-i", "all", "-s", "--summary-mode=file")
    assert set(named(by_file)) == {"all/a.data", "all/b.data"}


def test_what_a_recording_lacks_is_named(storm_data):
    for words, remedy in (
        (("-s", "--sched"), "trace record --sched"),
        (("-s", "-F", "min"), "trace record -F min"),
        (("--call-graph", "fp"), "trace record -g"),
        (("-e", "sched:sched_switch"), "evlist"),
    ):
        assert remedy in stint("trace", "-i", storm_data, *words, status=1).stderr


def test_a_cut_recording_is_damaged(storm_data):
    os.truncate(storm_data, os.path.getsize(storm_data) * 3 // 4)
    (result,) = replay("-i", storm_data, "-s", status=3)
    assert result["warnings"] and rows(result["total"])["getppid"]["calls"] > 0


@needs_root
def test_record_takes_the_events_of_trace(workload):
    words = ("-e", "nanosleep", "--sched", "-F", "min")
    stint("trace", "record", *words, "--", workload("calls"), "usage")
    (result,) = replay("-i", "perf.data", "-s", *words[2:])
    assert counts(result["total"]) == {"nanosleep": (1, 0, 0)}
    assert result["total"]["minor_faults"] >= 2000
    check_usage(result["total"])


@needs_root
@needs("perf")
def test_perfs_recordings(workload):
    record = ("record", "-o", "perf.data", "-N", "--no-bpf-event")
    perf(*record, "-m", "512", "-e", RAW, "--", workload("storm"), 3, 20)
    check_storm(replay("-i", "perf.data", "-s")[0], 3, 20)
    perf(*record, "-e", "syscalls:sys_*_fchdir", "--", workload("storm"), 3, 20)
    *lines, result = replay("-i", "perf.data", "-S")
    assert counts(result["total"]) == {"fchdir": (60, 60, 0)}
    assert [line["arguments"] for line in lines] == [{"fd": "-1"}] * 60


@needs_corpus
def test_numbers_follow_the_recordings_architecture():
    (result,) = replay("-f", "-s", "-i", CORPUS / "curt-raw-syscalls-ppc64le.data")
    assert counts(named(result)["perf"])["write"] == (587, 0, 0)
    assert rows(named(result)["ls"])["execve"]["errnos"] == {"ENOENT": 6}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
@pytest.mark.parametrize("way", ["bpf", "rings", "ptrace"])
@needs_root
def test_a_32_bit_program(way, tmp_path):
    (tmp_path / "old.s").write_text(
        ".globl _start\n_start: mov $20, %eax; int $0x80; mov $1, %eax; mov $0, %ebx; int $0x80\n"
    )
    run("cc", "-m32", "-nostdlib", "-static", "old.s", "-o", "old")
    try:
        run("./old")
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    found = counts(summary(way, "-e", "getpid,writev,execve", "env", "./old")["total"])
    assert found == {"getpid": (1, 0, 0), "execve": (1, 0, 1)}


@needs_root
def test_tracepoints_faults_and_stacks(workload):
    calls = workload("calls")
    text = trace("auto", "-e", "sched:sched_process_exec,exit_group", "/bin/true").stderr
    assert re.search(r'true/\d+ sched:sched_process_exec\(filename: "/bin/true", pid: \d+', text)
    assert len(text.splitlines()) == 2 and "exit_group()" in text

    words = ("-e", "syscalls:sys_enter_kill", "--filter", "sig == 28", calls, "decode")
    assert trace("auto", *words).stderr.count("sys_enter_kill(") == 1

    faults = trace("auto", "-F", "min", calls, "usage").stderr
    assert len(re.findall(r"minfault \[usage\+0x\w+\] => ", faults)) >= 2000
    assert "mmap(" not in faults

    for mode in ("dwarf", "auto"):
        words = ("--json", "--call-graph", mode, "-e", "kill", calls, "decode")
        line = documents(trace("auto", *words).stdout)[0]
        assert [frame["function"] for frame in line["stack"]][1:3] == ["decode", "main"]
    text = trace("auto", "--max-stack", "1", "-e", "kill", calls, "decode").stderr
    assert re.fullmatch(r".* kill\(.*\n {39}\w*kill \(.*libc.*\)\n", text)


@needs_root
def test_stacks_pass_through_a_binary_that_was_deleted():
    """The line of another program's call shows that stint has seen the shell's mappings."""
    shutil.copy("/bin/sh", "shell")
    script = "env kill -0 $$; read line; rm shell; kill -0 $$"
    words = ("--json", "--call-graph", "auto", "-e", "kill", "./shell", "-c", script)
    with started(STINT, "trace", "--capture=rings", *words) as tracer:
        assert documents(tracer.stdout.readline())[0]["comm"] == "kill"
        tracer.stdin.close()
        line = documents(tracer.stdout.read())[0]
        assert tracer.wait(60) == 0
    assert any("libc_start" in str(frame["function"]) for frame in line["stack"])


@needs_root
def test_a_loss_in_the_rings_is_stated(workload):
    words = ("-s", "--json", "-m", "1", "-e", "getppid", workload("storm"), 4, 5000)
    (result,) = documents(trace("rings", *words).stdout)
    is_exact = counts(result["total"]).get("getppid") == (50000, 0, 0)
    assert is_exact != any("lost" in warning["message"] for warning in result["warnings"])
