"""Work that a capture cannot see is shown, and none is made up."""

import os
import re
import signal

import pytest

from recording import Background, chains, record, recorder, through
from support import NOBODY, STINT, needs, needs_root, ordinary_user, run, stint, stint_json

MS = 1_000_000
CLOCK = ("-e", "cpu-clock", "-F", "1000")


def test_brief_threads_keep_their_share(workload):
    times = record(*CLOCK, "-g", "--", "sh", "-c", "$0 brief; times", workload("lives")).stdout
    cpu_ms = 1000 * sum(map(float, re.findall(r"m([\d.]+)s", times)))
    stacks = chains()
    assert through(stacks, "request") + through(stacks, "[unsampled]") >= 150
    total = sum(stacks.values())
    assert 150 <= through(stacks, "batch") < 0.6 * total and total < 1.5 * cpu_ms


def test_brief_threads_of_a_child_that_outlasts_an_attached_capture(workload):
    script = f"read _; sh -c '{workload('lives')} brief; echo done; read _'; true"
    with Background("sh", "-c", script) as shell:
        with recorder(*CLOCK, "-g", "-p", shell.pid) as capture:
            shell.make_calls(1)
            capture.terminate()
            capture.finish()
        shell.finish()
    stacks = chains()
    assert through(stacks, "request") + through(stacks, "[unsampled]") >= 150


def test_brief_processes_are_shown_by_command():
    record("-e", "cpu-clock", "-F", "200", "sh", "-c", "for i in $(seq 300); do /bin/true; done")
    assert "\ntrue;[unsampled] " in "\n" + stint("export", "folded", "-o", "-").stdout


@pytest.mark.parametrize("mode", ["work", "crowd"])
def test_an_ordinary_program_has_nothing_missing(workload, mode):
    assert "warning" not in record(*CLOCK, "--", workload("lives"), mode).stderr
    assert "[unsampled]" not in stint("report", "--stdio").stdout
    assert "warning" not in stint("stat", "-e", "task-clock", workload("lives"), mode).stderr


@pytest.fixture
def privileged(request, workload):
    """Gives call(), in a folder where an ordinary user's ./lives loses its events."""
    with ordinary_user(workload("lives")) as (call, folder):
        os.chown(folder / "lives", 0, NOBODY - 1)
        os.chmod(folder / "lives", getattr(request, "param", 0o2755))
        for name in ("ctl", "ack"):
            os.mkfifo(folder / name)
            os.chown(folder / name, NOBODY, NOBODY)
        yield call


@needs_root
@pytest.mark.parametrize("privileged", [0o4755, 0o2755, 0o711], ids=oct, indirect=True)
@pytest.mark.parametrize("command", [["./lives", "ping"], ["sh", "-c", "./lives ping; :"]], ids=len)
def test_a_privileged_program_is_named_and_its_time_is_shown(privileged, command):
    missing = "the work of lives and its children is missing"
    # The pings keep the program alive until stint has had the time to look at it.
    words = ("--control", "fifo:ctl,ack", "--", *command)
    assert missing in privileged("stat", "-e", "task-clock", *words).stderr
    assert missing in privileged("record", "-N", *CLOCK, *words).stderr
    result = privileged("export", "folded", "--count", "-o", "-")
    assert missing in result.stderr
    weights = dict(line.rsplit(" ", 1) for line in result.stdout.splitlines())
    assert 100 <= int(weights["lives;[unsampled]"]) <= 260


@needs_root
@pytest.mark.parametrize("capture", ["record -N", "stat"])
@pytest.mark.parametrize("script", ["exec ./lives", "./lives", "./lives; /bin/true"])
def test_a_privileged_program_is_named_though_it_ends_at_once(privileged, capture, script):
    errors = privileged(*capture.split(), "sh", "-c", script.replace("lives", "lives quit")).stderr
    assert re.findall(r"the work of (\S+) and its children is missing", errors) == ["lives"]


@needs_root
@pytest.mark.parametrize("reader", ["report", "annotate", "export svg", "export html"])
def test_a_longer_run_is_not_advised_where_the_events_were_removed(privileged, reader):
    privileged("record", "-N", "-e", "page-faults", "-c", "1000", "--", "./lives")
    errors = privileged(*reader.split(), status=None).stderr
    assert "set-uid" in errors and "longer" not in errors


@pytest.mark.parametrize("capture", ["record -N", "stat", "trace -s", "top --stdio"])
def test_a_child_that_is_left_running_is_named(capture):
    script = "sleep 600 >/dev/null 2>&1 & echo $! >pid"
    try:
        assert "sh has exited and left" in stint(*capture.split(), "sh", "-c", script).stderr
    finally:
        with open("pid") as file:
            os.kill(int(file.read()), signal.SIGKILL)
    if capture == "record -N":
        warnings = stint_json("report")["warnings"]
        assert "left_running" in [warning["code"] for warning in warnings]


@needs_root
@needs("unshare")
@pytest.mark.parametrize("prefix", ["env", "unshare --pid --fork --mount-proc"])
def test_three_threads_on_one_cpu_are_runnable(workload, prefix):
    """While one works for its 100 ms the other two wait, which makes about 600 ms."""
    run(*prefix.split(), STINT, "record", "-N", "--wall", "-g", "--", workload("lives"), "crowd")
    assert through(chains(weight="period"), "batch", "[runnable]") > 300 * MS


@needs_root
def test_the_run_queue_includes_waits_after_preemptions(workload):
    (row,) = stint_json("spans", "--runq", "--by", "comm", workload("lives"), "crowd")["rows"]
    assert row["count"] > 10 and row["total_ns"] > 300 * MS
