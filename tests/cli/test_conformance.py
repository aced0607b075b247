"""Corners of the kernel's interface and of perf.data, where a wrong number looks plausible."""

import csv
import io
import json
import os
import re
import struct

import pytest

import synth
from reading import codes, script
from support import ON_ONE_CPU, needs, needs_root, run, stint, stint_json
from synth import KERNEL, RAW, USER, USUAL, Event, Synth, tracepoint

ENTER, EXIT = "syscalls:sys_enter_read", "syscalls:sys_exit_read"
COPY = ["dd", "if=/dev/zero", "of=/dev/null", "count=300"]


def rows(*options):
    return list(csv.DictReader(io.StringIO(stint("export", "csv", *options).stdout)))


@needs_root
def test_unwinding_keeps_the_fields_that_follow_the_stack():
    stint("trace", "record", "-g", "--all-cgroups", "-e", "write", "--", *COPY, "status=none")
    result = stint("trace", "-s", "--summary-mode=cgroup", "-i", "perf.data")
    assert re.search(r"write +300 +0 ", result.stdout + result.stderr)


@needs_root
@pytest.mark.parametrize("period", [1, 7])
def test_pairs_of_sampled_events_are_not_trusted(period):
    stint("record", "-c", period, "-e", f"{ENTER},{EXIT}", "--", *COPY)
    for command in (["spans"], ["trace", "-s"]):
        warnings = stint(*command, "-i", "perf.data").stderr
        assert (f"has only a sample of {ENTER}" in warnings) == (period > 1)


def test_result_of_a_span_has_64_bits():
    s = Synth(
        tracepoint(b"syscalls:sys_enter_lseek", [(b"long fd", 8)]),
        tracepoint(b"syscalls:sys_exit_lseek", [(b"long ret", 8)]),
    )
    records = []
    for time, result in ((10, 5 << 30), (20, -22)):
        records.append(s.sample(time, 7, 0, raw=bytes(8)))
        records.append(s.sample(time + 1, 7, 0, event=1, raw=struct.pack("<q", result)))
    s.write_pipe(*records)
    assert [int(row["result"]) for row in rows("--spans")] == [5 << 30, -22]


@needs_root
@needs("babeltrace2")
def test_counter_that_is_read_lacks_its_leaders_fields():
    stint("record", "-e", f"{{{ENTER},syscalls:sys_enter_write}}:S", "--", *ON_ONE_CPU, *COPY)
    stint("export", "ctf", "-o", "trace")
    lines = run("babeltrace2", "trace").stdout.splitlines()
    assert sum("sys_enter_read" in line and "count = 512" in line for line in lines) >= 300
    members = [line for line in lines if "sys_enter_write" in line]
    assert len(members) == 299 and not any("fd = " in line for line in members)


@needs_root
def test_group_that_is_read_follows_children():
    command = " ".join(COPY) + " status=none"
    group = "{syscalls:sys_enter_write,syscalls:sys_exit_write}:S"
    result = stint("record", "-e", group, "--", "sh", "-c", f"{command} & {command}; wait")
    writes = [row for row in rows() if "enter" in row["event"]]
    # Linux allows it from 6.12 on.
    expected = 0 if "they are not observed" in result.stderr else 600
    assert len(writes) == sum(int(row["period"]) for row in writes) == expected


LAST_OF_ALL = 2**64 - 2**32


def test_off_cpu_totals_of_perf_have_no_time():
    s = Synth(Event(), Event("offcpu-time", config=10))
    total = s.sample(LAST_OF_ALL, 7, 0, event=1, period=5000)
    s.write_pipe(s.sample(1000, 7, 0), s.sample(3000, 7, 0), total)
    assert [(row["period"], row["time_ns"]) for row in rows("-e", "offcpu-time")] == [("5000", "")]
    assert [row["time_ns"] for row in rows("--time", "50%/2")] == ["3000"]


def test_off_cpu_samples_of_newer_perf_are_in_the_raw_data():
    s = Synth(Event("offcpu-time", USUAL | RAW, config=10))
    wrapped = struct.pack("<iiQQQQQQ", 8, 9, 5000, 3, 2**64 - 512, 0x1100, 0x1200, 0)
    records = [
        s.short_mmap(8, "/missing/sleeper", 0x1000, 0x1000),
        s.sample(1000, 7, 0, raw=wrapped, mode=KERNEL),
        s.sample(LAST_OF_ALL, 7, 0, raw=wrapped, mode=USER),
    ]
    s.write_pipe(*records)
    found = [(row["pid"], row["tid"], row["period"], row["dso"]) for row in rows()]
    assert found == [("8", "9", "5000", "sleeper")] * 2
    stack, weight = stint("export", "folded").stdout.rsplit(" ", 1)
    assert (stack.count(";"), int(weight)) == (2, 10000)
    s.write_pipe(*records, s.sample(LAST_OF_ALL + 1, 7, 0, raw=wrapped[:32]))
    assert "1 sample is malformed" in stint("script", status=3).stderr


def test_mappings_that_perf_gave_up_on_are_told():
    s = Synth()
    last = s.short_mmap(7, "/missing/first", 0x1000, 0x1000, misc=USER | 1 << 12)
    s.write_pipe(last, s.sample(1000, 7, 0x9000))
    assert "--proc-map-timeout" in stint("script").stderr


@needs_root
def test_each_part_of_a_recording_names_its_cgroups(tmp_path):
    script = "kill -USR2 $PPID; until ls perf.data.2* 2>/dev/null; do sleep 0.05; done"
    options = ["--all-cgroups", "-e", "write", "--switch-output"]
    stint("trace", "record", *options, "--", "sh", "-c", script)
    last = max(tmp_path.glob("perf.data.2*"))
    assert re.search(r"CGROUP.*[1-9]", stint("report", "--stats", "-i", last).stdout)


@needs_root
def test_clock_has_a_shortest_period():
    result = stint("record", "-e", "cpu-clock", "-c", 1000, "--", "true")
    assert "every 10000 ns instead of 1000" in result.stderr
    assert min(int(row["period"]) for row in rows()) == 10000


def warned(**options):
    return codes(stint_json("report", "--sort", "comm", **options))


NO_IDS = USUAL & ~synth.IDENTIFIER


@pytest.mark.parametrize(
    "first, second, expected",
    [
        (NO_IDS, Event("faults", NO_IDS, config=2), {"no_ids"}),
        (USUAL, Event("faults", NO_IDS | synth.ID, config=2), {"no_ids"}),
        (NO_IDS, Event("dummy", NO_IDS, config=9), set()),
        (NO_IDS | synth.ID, Event("faults", NO_IDS | synth.ID, config=2), set()),
    ],
)
def test_events_that_cannot_be_told_apart(first, second, expected):
    s = Synth(Event(fields=first), second)
    s.write(s.sample(1, 7, 0), s.sample(2, 7, 0, event=1))
    assert warned() == expected


@pytest.mark.parametrize("config, period, notes", [(0, 250000, set()), (2, 4000, {"no_periods"})])
def test_frequency_without_periods(config, period, notes):
    flags = synth.SAMPLE_ID_ALL | synth.FREQUENCY
    s = Synth(Event("e", USUAL & ~synth.PERIOD, flags=flags, config=config, rate=4000))
    s.write(s.sample(1, 7, 0))
    assert ([int(row["period"]) for row in rows()], warned()) == ([period], notes)


def test_totals_that_were_written_backwards_are_not_periods():
    layout, flags = synth.READ_ID | synth.READ_GROUP, synth.SAMPLE_ID_ALL | synth.BACKWARD
    s = Synth(*(Event(name, USUAL | synth.READ, layout, flags) for name in "ab"))
    s.write(*(s.sample(t, 7, 0, period=10, counters=[2, 10 * t, 1, t, 2]) for t in (9, 8, 7)))
    assert script("-F", "period,event") == ["10 a:"] * 3
    assert warned() == {"no_periods"}


def test_first_file_of_a_folder_is_not_the_recording():
    s = Synth()
    os.mkdir("whole")
    for path in ("perf.data", "whole/data"):
        s.write(s.comm(0, 7, "job"), path=path, features={synth.DIR_FORMAT: s.words([1])})
    with open("whole/data.0", "wb") as stream:
        stream.write(s.sample(1, 7, 0))
    assert "truncated" in warned(status=3)
    assert script("-i", "whole", "-F", "comm") == ["job"]


@pytest.mark.parametrize("order, flags", [("<", 1 | 8 | 300 << 4), (">", 9 << 60 | 300 << 44)])
def test_flags_of_a_branch_in_either_byte_order(order, flags):
    s = Synth(Event(fields=USUAL | synth.BRANCHES), order=order)
    s.write(s.sample(1, 7, 0, branches=[1, 0x10, 0x20, flags]))
    assert script("-F", "brstack") == ["0x10/0x20/M/-/A/300/"]


@pytest.mark.parametrize("flags, times", [([], [1, 2, 3]), (["-e", "offcpu-time"], [2])])
def test_timeline_leaves_out_off_cpu_totals(flags, times):
    s = Synth(Event(), Event("offcpu-time", config=10))
    records = [s.sample(1000 * step, 7, 0, event=int(step == 2)) for step in (1, 2, 3)]
    s.write_pipe(*records, s.sample(LAST_OF_ALL, 7, 0, event=1, period=5000))
    result = stint("export", "chrome", *flags)
    events = json.loads(result.stdout)["traceEvents"]
    assert sorted({round(event["ts"]) for event in events if event["ph"] != "M"}) == times
    assert "off-CPU totals" in result.stderr
