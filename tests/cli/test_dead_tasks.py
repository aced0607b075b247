"""Threads and processes that have ended take no memory unless a result shows them, and still
count."""

import json
import pathlib

import pytest

from support import STINT, needs, needs_root, run, stint, stint_json
from tracing import counts, documents, every_way, named, skip_without_bpf, trace

MANY = 10000


@pytest.fixture
def mayflies(workload):
    return workload("mayflies")


def check_commands(result, count):
    groups = named(result)
    assert {name: group["threads"] for name, group in groups.items()} == {
        "mayflies": count // 2 + 1, "odd": count // 2, "elder": 1}
    assert counts(groups["odd"])["getppid"] == (count // 2, 0, 0)
    assert counts(groups["elder"])["getppid"] == counts(groups["elder"])["read"] == (1, 0, 0)
    assert result["total"]["threads"] == count + 2
    assert counts(result["total"])["getppid"] == (count + 1, 0, 0)


@every_way
@pytest.mark.parametrize("interval", [(), ("-I", 50)])
def test_dead_threads_still_count(way, mayflies, interval):
    count = MANY if way == "rings" else 1500
    words = ("-s", "--json", "--summary-mode=comm", "-e", "getppid,read", *interval)
    *parts, result = documents(trace(way, *words, mayflies, "threads", count).stdout)
    check_commands(result, count)
    calls = [counts(part["total"]).get("getppid", (0,))[0] for part in parts]
    assert sum(calls) == (count + 1 if interval else 0)


@needs_root
def test_dead_threads_of_a_recording_still_count(mayflies):
    stint("trace", "record", "-N", mayflies, "threads", 6000)
    words = ("trace", "-s", "-i", "perf.data")
    check_commands(stint_json(*words, "--summary-mode=comm"), 6000)
    (process,) = stint_json(*words, "--summary-mode=process")["groups"]
    assert (process["name"], process["threads"]) == ("mayflies", 6002)


@needs_root
def test_span_outlives_many_threads(mayflies):
    words = ("--syscalls", "--by", "comm,name", "--slowest", 2, mayflies, "threads", MANY)
    result = stint_json("spans", *words)
    found = {(row["comm"], row["name"]): row["count"] for row in result["rows"]}
    assert found["odd", "getppid"] == MANY // 2 and found["elder", "read"] == 1
    assert result["unmatched_begins"] >= MANY
    longest = result["slowest"][0]
    assert (longest["comm"], longest["name"]) == ("elder", "read")
    assert "live_long" in json.dumps(longest)


@needs_root
@needs("/usr/bin/time")
@pytest.mark.parametrize("words, kind, count", [
    (("trace", "-s", "--capture=bpf", "-I", 100, "--summary-mode=total"), "threads", 2 * MANY),
    (("spans", "--syscalls", "--stacks=no", "-m", "1M"), "processes", MANY // 2),
])
def test_memory_does_not_follow_the_dead(mayflies, words, kind, count):
    def peak_kb(tasks):
        result = run("/usr/bin/time", "-o", "peak", "-f", "%M", STINT, *words, mayflies, kind,
                     tasks, status=None)
        skip_without_bpf(result.stderr)
        assert result.returncode == 0, result.stderr
        return int(pathlib.Path("peak").read_text())

    # A pause of stint lets the dead pile up once, while a leak adds to the peak of every run.
    limit = peak_kb(count // 10) + 10000
    assert any(peak_kb(count) < limit for _ in range(3))
