"""The terminal's timeline, holders and slow calls, against --json."""

import re

import pytest

from recording import record_wakers
from support import needs, needs_root, stint, stint_json
from terminal import row, rows

pytestmark = [needs("tmux"), needs_root]


def periods(*words):
    [event] = stint_json("report", "-g", "none", "--sort", "tid", "--no-children", *words)["events"]
    return {str(each["tid"]): each["period"] for each in event["rows"]}


def assert_lanes_add_up(screen, expected):
    """A lane's figures follow its tid."""
    shown = {}
    for words in rows(screen):
        [tid] = set(words) & set(expected)
        shown[tid] = sum(float(word) for word in words if re.fullmatch(r"\d+\.\d{3}", word))
    assert shown == pytest.approx({tid: time / 1e6 for tid, time in expected.items()}, abs=0.003)


def test_the_timeline_leads_from_a_wait_to_its_waker(terminal):
    record_wakers("--wall", "-g", "--", "sh", "-c", "sleep 0.01 & sleep 1.0; wait")
    terminal.start("report", size=(160, 30))
    screen = terminal.press("T", "timeline from")
    assert [words[:2] for words in rows(screen)][0] == ["sh", "-c"]
    assert_lanes_add_up(screen, periods())
    sleeper = row(screen, "1.0")[2]
    terminal.press("l", rf"Off-CPU for .* woken by sleep {sleeper}")
    assert "wait4" in terminal.press("v", "innermost first")
    terminal.press("q W l", r"Off-CPU for 1\.\d\d s .* woken by a timer")
    assert_lanes_add_up(terminal.press("p p", "only the critical path"), periods("--critical-path"))

    terminal.press("p", lambda text: "only the" not in text)
    screen = terminal.press("z z z", r"from (?!0\.000)")
    start, end = map(float, re.search(r"from (\S+) ms to (\S+) ms", screen).groups())
    assert_lanes_add_up(screen, {words[-2]: (end - start) * 1e6 for words in rows(screen)})
    assert len(rows(screen)) == 2
    assert row(terminal.press("t", "by comm,dso,sym"), "[off-cpu]")[:2] == ["100.00%", "100.00%"]


def test_a_stream_has_no_timeline(terminal):
    stint("record", "--wall", "--", "true")
    terminal.start("report", "-i", "-", "--tui", before="cat perf.data |")
    terminal.press("T", "save it to a file")


def test_holders_and_the_profile_inside_slow_calls(terminal, workload):
    events = ["-e", "syscalls:sys_enter_futex,syscalls:sys_exit_futex"]
    stint("record", "--wall", "-g", *events, "--", workload("contend"))
    locks = stint_json("spans", "--locks", "-i", "perf.data")["rows"]
    [lock] = [each for each in locks if each["name"] == "long_lock"]
    screen = terminal.start("spans", "--locks", "--tui", "-i", "perf.data")
    assert {"mutex", f"{lock['total_ns'] / 1e6:.3f}"} <= set(row(screen, "long_lock"))
    terminal.press("/ l o n g Enter D", "at least")
    screen = terminal.press("Enter", "inside long_lock from")
    assert row(screen, "wait_long")[0] == "100.00%"
    assert "main" in terminal.press("q Tab e", "holders")
