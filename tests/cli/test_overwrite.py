"""record --overwrite keeps the last stretch, and writes it as a whole recording."""

import glob
import os
import signal
import sys

import pytest

from recording import CALL, Background, chains, counts, perf_counts, record, stats, through
from support import STINT, needs, needs_root, stint, stint_json, wait_until


def dump(process):
    earlier = set(glob.glob("perf.data.2*"))
    process.send_signal(signal.SIGUSR2)
    wait_until(lambda: set(glob.glob("perf.data.2*")) - earlier)
    return max(glob.glob("perf.data.2*"))


@needs_root
@needs("perf")
@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [(), ("-z",)])
def test_each_dump_is_the_last_stretch_with_its_names(antics, flags):
    words = ("record", "-N", "--overwrite=256K", "-g", "-e", CALL, *flags, antics, "gated")
    with Background(STINT, *words) as process:
        process.workload_pid()
        process.make_calls(10)
        assert counts(dump(process)) == {CALL: 10}
        process.make_calls(5)
        assert counts(dump(process)) == {CALL: 15}
        process.make_calls(5000)
        full = dump(process)
        assert not os.path.exists("perf.data")
        process.finish()
    for path in (full, "perf.data"):
        kept = counts(path)[CALL]
        assert 1000 < kept < 5000 and os.path.getsize(path) < 300_000
        assert through(chains("-i", path), "main", "marked") == kept == perf_counts(path)[CALL]
        assert stats(path)["warnings"] == []


@needs_root
def test_with_switch_output_no_sample_is_in_two_parts(antics):
    words = ("--overwrite", "--switch-output", "--tail-synthesize", "-e", CALL, antics, "gated")
    with Background(STINT, "record", "-N", *words) as process:
        process.workload_pid()
        for calls in (3, 4):
            process.make_calls(calls)
            dump(process)
        process.make_calls(5)
        process.finish()
    assert [counts(path)[CALL] for path in sorted(glob.glob("perf.data*"))] == [3, 4, 5]


@needs_root
def test_a_long_wait_counts_only_within_the_stretch(antics):
    script = f"sleep 0.3; {antics} calls 5000"
    record("--overwrite=128K", "--wall", "-e", CALL, "sh", "-c", script)
    times = [float(time[:-1]) for time in stint("script", "-GF", "time", "--ns").stdout.split()]
    report = stint_json("report", "--sort", "comm", "--no-children", "-g", "none")
    wall = next(event for event in report["events"] if event["name"] == "wall-clock")
    waited = next(row["period"] for row in wall["rows"] if row["comm"] == "sh")
    assert 0 < waited / 1e9 < max(times) - min(times) + 0.2


@needs_root
def test_a_frame_that_was_named_long_ago_keeps_its_name():
    script = """
import os
def caller():
    os.getppid()
for _ in range(3000):
    caller()
"""
    record("--overwrite=128K", "-g", "-e", CALL, "/usr/bin/python3", "-Sc", script)
    stacks = chains()
    assert 0 < through(stacks, "caller") and sum(stacks.values()) < 3000


def test_old_mappings_and_names_do_not_pile_up():
    script = """
import mmap, time
def churn(times):
    for number in range(times):
        mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
        with open("/proc/self/comm", "w") as name:
            name.write(f"name {number}")
churn(3000); time.sleep(1.1); churn(2000)
"""
    record("--overwrite=128K", "-m", "4M", "-F", 99, sys.executable, "-Sc", script)
    records = stats()["records"]
    assert records["MMAP2"] < 2200 and records["COMM"] < 2200


@pytest.mark.parametrize(
    "words, cause",
    [
        (("--overwrite=1K",), "from 128K"),
        (("--overwrite", "-o", "-"), "needs a file"),
        (("--overwrite", "--max-size", "1M"), "leave out --max-size"),
    ],
)
def test_what_cannot_be_is_refused(words, cause):
    assert cause in record(*words, "true", status=2).stderr
