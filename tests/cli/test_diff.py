"""Comparing two recordings."""

import os
import re
import shutil

import pytest

from exporting import GETPPID, needs_recordings, record
from support import run, stint, stint_json

pytestmark = needs_recordings


def rows(*words, key="sym", **options):
    event, = stint_json("diff", *words, **options)["events"]
    return {row[key]: row for row in event["rows"]}


def counts(row):
    return row["old"]["samples"], row["new"]["samples"]


def test_three_times_as_much_reads_so_although_the_share_stays(recordings):
    shutil.copy(recordings.paths(), "perf.data.old")
    shutil.copy(recordings.paths(300, 30, 9), "perf.data")
    line = "113 339 +226 3.0x 100.00% 100.00% +0.00% paths [.] leaf"
    assert stint("diff", "-q").stdout.split() == line.split()
    assert counts(rows(recordings.paths(50, 30, 0))["leaf"]) == (113, 80)


def test_callers_new_rows_and_order(recordings):
    pair = "--children", recordings.paths(50, 30, 0), recordings.paths()
    found = rows(*pair)
    assert next(iter(found)) == "via_a"
    assert (found["via_b"]["change"], found["via_b"]["ratio"]) == (-20, 0.3333)
    assert found["via_b"]["share_change"] == pytest.approx(1000 / 113 - 37.5, abs=0.001)
    assert counts(found["recurse"]) == (0, 3) and found["recurse"]["ratio"] is None
    assert not any(row["noise"] for row in found.values())
    assert re.search(r" new .* via_c", stint("diff", *pair).stdout)
    assert list(rows(*pair, "-c", "delta"))[-1] == "via_b"
    assert next(iter(rows(*pair, "-c", "ratio"))) in ("via_c", "recurse")
    assert "via_c" not in {*rows(*pair, "-b"), *rows(*pair, "--percent-limit", 5)}


def test_a_slower_function_stands_out_from_noise(recordings):
    pair = recordings.budgets(100, 50), recordings.budgets(101, 150)
    found = rows(*pair)
    assert found["varied"]["ratio"] == pytest.approx(3, rel=0.3) and not found["varied"]["noise"]
    for row in found.values():
        samples = sum(counts(row))
        assert row["margin"] == pytest.approx(3 * 250000 * samples ** 0.5, abs=1)
        assert row["noise"] == (abs(row["change_ns"]) <= row["margin"])
    same = stint("diff", pair[0], pair[0], "--fail-above", 0).stdout
    assert re.search(r"~1.00x .* steady", same)
    assert "varied" in stint("diff", *pair, "--fail-above", 50, status=1).stderr


def test_fail_above(recordings):
    pair = recordings.paths(), recordings.paths(50, 30, 0)
    stint("diff", *pair, "--fail-above", 0)
    stint("diff", *pair, "--children", "--fail-above", 200)
    result = stint("diff", *pair, "--children", "--fail-above", 199, status=1)
    assert "via_b: 3.0x, +20" in result.stderr and "via_a" not in result.stderr
    found = rows(*pair, "--children", "--fail-above", 199, status=1)
    assert [name for name, row in found.items() if row["exceeds"]] == ["via_b"]


def test_functions_match_across_a_rebuilt_and_renamed_binary(recordings, workload):
    shutil.copy(workload("paths", "-O1", "-falign-functions=256"), "paths-v2")
    run("objcopy", "--redefine-sym", "via_b=via_b.constprop.0", "paths-v2")
    pair = recordings.paths(), record("new.data", "./paths-v2", 100, 30, 3)
    assert stint_json("diff", *pair)["renamed"] == [{"old": "paths", "new": "paths-v2"}]
    found = rows(*pair, "--children", "--sort", "comm,dso,sym")
    assert counts(found["via_a"]) == (100, 100) and counts(found["via_b"]) == (10, 30)
    assert found["via_b"]["comm"] == found["via_b"]["dso"] == "paths-v2"
    for chosen in ("-d", "paths"), ("-d", "paths-v2"), ("-C", "paths"), ("-C", "paths-v2"):
        unfiltered = rows(*pair, "-s", "sym")
        kept = rows(*pair, "-s", "sym", *chosen)
        assert kept and all(counts(row) == counts(unfiltered[name]) for name, row in kept.items())
    graph = stint("export", "svg", "--base", pair[0], "-i", pair[1]).stdout
    assert "via_b (30 events, 22.56%; was 10 events)" in graph


def test_different_programs_are_not_matched(recordings, workload):
    shutil.copy(workload("paths"), "other")
    names = "leaf via_a via_b via_c recurse worker".split()
    renames = [f"--redefine-sym={name}=x_{name}" for name in names]
    run("objcopy", "-R", ".note.gnu.build-id", *renames, "other")
    result = stint_json("diff", recordings.paths(), record("new.data", "./other"))
    assert result["renamed"] == []
    assert sorted(map(counts, result["events"][0]["rows"])) == [(0, 113), (113, 0)]


def test_filters_folders_and_spans(recordings):
    assert rows(recordings.paths(), recordings.paths(), "-C", "another") == {}
    assert counts(rows(recordings.paths(), recordings.paths(), "--time", "0%-100%:")["leaf"]) == (
        113, 113)
    os.mkdir("runs")
    for name in "ab":
        shutil.copy(recordings.paths(), f"runs/{name}.data")
    assert counts(rows(recordings.paths(), "runs")["leaf"]) == (113, 226)
    assert "sum of 2" in stint("diff", recordings.paths(), "runs").stdout
    spans = rows("--spans", recordings.calls(), recordings.calls(), key="name")
    assert counts(spans["getppid"]) == (113, 113) and spans["getppid"]["change_ns"] == 0


def test_events_are_compared_with_their_like(recordings):
    result = stint_json("diff", recordings.two_events(), recordings.paths())
    assert [event["name"] for event in result["events"]] == [GETPPID]
    assert "lone_event" in [warning["code"] for warning in result["warnings"]]
    unlike = stint("diff", recordings.paths(), recordings.budgets(100, 50), status=1)
    assert "no event has samples in both" in unlike.stderr


def test_wrong_usage():
    assert "perf.data.old" in stint("diff", status=1).stderr
    assert "folder" in stint("diff", "a", "b", "c", status=2).stderr
    assert "--json" in stint("diff", "-t", ",", status=2).stderr
