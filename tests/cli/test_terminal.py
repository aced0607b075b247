"""The terminal views, through tmux. Their numbers are compared with --json."""

import json
import os
import pathlib
import random
import re
import shutil
import signal

import pytest

from futexes import write_idle_and_contended
from support import needs, needs_root, stint, stint_json, wait_until
from terminal import row, rows

pytestmark = [needs("tmux"), needs_root]
GETPPID = "syscalls:sys_enter_getppid"
# Runs until the test lets it go on, so that nothing depends on time. The shell calls getppid once.
GATED = 'printf noi; echo se; "$0" {};  read x <gate; "$0" {}; read x <gate; exit 7'


@pytest.fixture(scope="module")
def record(tmp_path_factory, workload):
    def make(*counts, events=GETPPID):
        path = tmp_path_factory.mktemp("terminal") / "paths.data"
        stint("record", "-N", "-g", "-e", events, "-o", path, "--", workload("paths"), *counts)
        return path

    return make


@pytest.fixture(scope="module")
def paths(record):
    return record(events=GETPPID + ",syscalls:sys_enter_exit_group")


@pytest.fixture
def report(terminal, paths):
    def start(*flags, **options):
        return terminal.start("report", "-i", paths, "-s", "comm,dso,sym", *flags, **options)

    return start


def share(part, whole):
    return f"{100 * part / whole:.2f}%"


def ms(nanoseconds):
    return f"{nanoseconds / 1e6:.3f}"


def test_entries_match_json(terminal, report, paths):
    screen = report()
    for event in stint_json("report", "-i", paths, "-s", "comm,dso,sym")["events"]:
        screen = terminal.wait(re.escape(event["name"]))
        assert f"{event['samples']} samples" in screen
        expected = [
            [share(entry["children_period"], event["period"])]
            + [share(entry["period"], event["period"])]
            + [str(entry["children_samples"]), str(entry["samples"]), entry["sym"]]
            for entry in event["rows"]
        ]
        assert [words[:5] for words in rows(screen)] == expected
        terminal.keys("Tab")
    terminal.keys("q")
    assert terminal.status() == 0


def test_callers_in_each_layout(terminal, report):
    report("--no-children")
    screen = terminal.press("Enter", "via_a")
    assert [words[:3] for words in rows(screen)] == [
        ["100.00%", "113", "leaf"],
        ["88.50%", "100", "via_a"],
        ["8.85%", "10", "via_b"],
        ["2.65%", "3", "recurse"],
    ]
    graph = rows(terminal.press("E", "start_thread"))
    assert graph[2][:2] == ["88.50%", "100"]
    fractal = rows(terminal.press("l", "fractal: shares of the parent"))
    assert fractal[2][:3] == ["100.00%", *graph[2][1:3]]
    flat = rows(terminal.press("l C Enter", lambda text: "flat" in text and len(rows(text)) == 4))
    assert [words[:5] for words in flat[1:]] == [
        ["88.50%", "100", "leaf", "<", "via_a"],
        ["8.85%", "10", "leaf", "<", "via_b"],
        ["2.65%", "3", "leaf", "<", "recurse"],
    ]


def test_callees_filter_and_inversion(terminal, report):
    report()
    screen = terminal.press("/ via_b Enter Enter", lambda text: len(rows(text)) == 2)
    assert [words[:5] for words in rows(screen)] == [
        ["8.85%", "0.00%", "10", "0", "via_b"],
        ["8.85%", "8.85%", "10", "10", "leaf"],
    ]
    assert "leaf" not in terminal.press("v", "· callers")
    terminal.press("/ absent Enter", "Nothing matches")
    terminal.press("Escape", "via_a")


def test_sort_hide_and_zoom(terminal, report):
    everything = rows(report())
    names = [words[4] for words in rows(terminal.press("> > > >", "Symbol↑"))]
    assert names == sorted(words[4] for words in everything)
    assert [words[4] for words in rows(terminal.press("I", "Symbol↓"))] == names[::-1]
    assert rows(terminal.press("o Home Down Enter", "↓Self"))[0][4] == "leaf"
    left = rows(terminal.press("x", "without leaf"))
    assert sorted(left) == sorted(words for words in everything if "leaf" not in words)
    zoomed = rows(terminal.press("X Home d", "in paths"))
    assert {words[4] for words in zoomed} == {w[4] for w in everything if w[-2] == "paths"}
    terminal.press("Escape", "start_thread")


def test_regroup_and_zoom_into_a_thread(terminal, report, paths):
    report()
    threads = stint_json("report", "-i", paths, "-s", "tid")["events"][0]["rows"]
    screen = terminal.press("g Down Down Enter", "by tid")
    assert [words[1:] for words in rows(screen)] == [
        [str(thread["samples"]), f"{thread['tid']}:{thread['thread']}"] for thread in threads
    ]
    screen = terminal.press("Down t", f"in {threads[1]['tid']}:.*by comm,dso,sym")
    assert row(screen, "leaf")[:4] == ["8.85%", "8.85%", "10", "10"] and "via_a" not in screen
    assert row(terminal.press("F", "shares of these"), "leaf")[0] == "100.00%"
    terminal.press("g End Enter cpu Enter", "not collected; start again with --sort cpu")


def test_flame_graph(terminal, report):
    report(size=(113, 24))
    screen = terminal.press("b", "flame graph")
    level = next(line for line in screen.splitlines() if "via_a" in line)
    assert (level.index("▏via_a"), level.index("▏via_b")) == (0, 100)
    terminal.press("v Down Right", r"8\.85% · 10 samples · via_b")
    assert "via_a" not in terminal.press("Enter", "zoomed")
    terminal.press("Escape", "via_a")
    terminal.press("q", "Children")


def test_annotation(terminal, report):
    report("--no-children")
    screen = terminal.press("a", "113 samples of")
    assert [words[:2] for words in rows(screen) if "%" in words[0]] == [["100.00%", "113"]]
    assert "paths.c:" in screen
    assert rows(terminal.press("g", "▸"))[0][:2] == ["100.00%", "113"]


def test_help_header_and_printing(terminal, report):
    report("--no-children")
    terminal.press("?", "Zoom into the kernel")
    terminal.press("q i", "hostname")
    terminal.press("q Enter P", "Wrote perf.hist.0")
    assert re.search(r"88\.50% +100 .*via_a", pathlib.Path("perf.hist.0").read_text())


def test_damage_is_visible(terminal, paths):
    pathlib.Path("perf.data").write_bytes(paths.read_bytes()[:-200])
    message = stint_json("report", status=3)["warnings"][0]["message"]
    assert "warning" in terminal.start("report").splitlines()[1]
    assert message[:40] in terminal.press("w", "q back")
    terminal.keys("q", "q")
    assert terminal.status() == 3


def test_small_plain_ascii_and_resized(terminal, report):
    report(size=(80, 24), before="NO_COLOR=1 LC_ALL=C")
    screen = terminal.press("E", r"`-")
    assert screen.isascii() and "100.00%" in screen
    assert not re.search(r"\x1b\[[\d;]*\b[34][0-8]\b", terminal.screen("-e"))
    for width, height in ((3, 2), (30, 6), (150, 50)):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.keys("Down", "b", "Down", "q", "g", "q")
    terminal.wait(lambda text: "q quit" in text.splitlines()[-1] and "Samples" in text)
    report()
    assert re.search(r"\x1b\[[\d;]*\b31m", terminal.screen("-e"))


def test_names_stay_text(terminal, workload):
    name = "a\x1b[2J\u202e漢"
    shutil.copy(workload("paths"), name)
    stint("record", "-N", "-e", GETPPID, "--", f"./{name}")
    assert r"a\x1b[2J\xe2\x80\xae漢" in terminal.start("report", "-s", "dso")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT, signal.SIGINT])
def test_a_signal_restores_the_terminal(terminal, report, number):
    report(before="ulimit -c 0; ASAN_OPTIONS=handle_segv=0")
    os.kill(terminal.pid(), number)
    assert terminal.status() == 128 + number


def test_suspending(terminal, report):
    report()
    terminal.keys("C-z")
    assert terminal.status() == 128 + signal.SIGTSTP
    terminal.press("fg Enter", "Children")
    terminal.press("End", r" (\d+)/\1$")
    terminal.keys("q")
    assert terminal.status() == 0


def test_choosing_text(terminal, report, paths):
    assert "# Samples" in stint("report", "-i", paths).stdout
    assert "no terminal" in stint("report", "--tui", "-i", paths, status=1).stderr
    assert "--json" in stint("report", "--tui", "--json", status=2).stderr
    text = {"before": "PAGER=cat", "until": "# Children", "size": (120, 200)}
    report("-g", "none", "--stdio", **text)
    report("-g", "none", **{**text, "before": "PAGER=cat TERM=dumb", "until": "cannot move"})
    stint("config", "tui.report=off")
    report("-g", "none", **text)
    report("--tui")


def test_system_calls_match_json(terminal, workload):
    stint("trace", "record", "-o", "calls.data", "--", workload("paths"))
    total = stint_json("trace", "-s", "-i", "calls.data")["total"]["syscalls"]
    screen = terminal.start("trace", "--tui", "-i", "calls.data", "--sort", "calls")
    assert row(screen, "getppid")[2] == "100"
    screen = terminal.press("g Down Enter", "in total")
    for call in total:
        times = [call[key] for key in ("total_ns", "min_ns", "max_ns")]
        words = row(screen, call["name"])
        assert words[2:4] == [str(call["calls"]), str(call["errors"])]
        assert [words[4], words[5], words[7]] == ["-" if t is None else ms(t) for t in times]
    rest = sum(call["calls"] for call in total) - 113
    assert f" {rest} calls" in terminal.press("x", "without getppid")
    terminal.press("X / ENOENT Enter E", "└─ +ENOENT")


def test_spans_match_json(terminal, workload):
    stint("spans", "--locks", "--save", "locks.data", "--", workload("contend"))
    groups = stint_json("spans", "--locks", "-i", "locks.data")["rows"]
    groups = [group for group in groups if not group["idle"]]
    screen = terminal.start("spans", "--locks", "--tui", "-i", "locks.data", size=(160, 24))
    assert len(groups) >= 2
    for group, words in zip(groups, rows(screen), strict=True):
        assert [words[1], words[3], words[6], words[10], words[11]] == [
            str(group["count"]),
            *(ms(group[key]) for key in ("total_ns", "max_ns", "p99_ns")),
            group["name"],
        ]
    terminal.press("/ long_lock Enter E", "wait_long")


def test_idle_waits_are_a_table_of_their_own(terminal):
    write_idle_and_contended()
    screen = terminal.start("spans", "--locks", "--tui", "-i", "perf.data")
    assert len(rows(screen)) == 1 and row(screen, "0x100")[0] == "100.00%"
    screen = terminal.press("Tab", "idle waits")
    assert len(rows(screen)) == 1 and row(screen, "0x300")[0] == "100.00%"


def test_a_live_view_keeps_idle_waits_apart(terminal, workload):
    program = ["sh", "-c", '"$0"; sleep 1.2; "$0"', workload("joins")]
    screen = terminal.start("spans", "--locks", "--tui", "--", *program, until="ended")
    assert "idle waits" not in screen and "condvar" not in screen
    assert row(terminal.press("BTab", "idle waits"), "ready")[1] == "2"


def test_diff_matches_json(terminal, record):
    old, new = record(), record(100, 50, 3)
    compared = stint_json("diff", "--children", old, new)["events"][0]["rows"]
    assert row(terminal.start("diff", "--tui", old, new), "leaf")[:3] == ["113", "153", "+40"]
    screen = terminal.press("u", "with children")
    assert [[*words[:2], words[7]] for words in rows(screen)] == [
        [str(each["old"]["period"]), str(each["new"]["period"]), each["sym"]] for each in compared
    ]
    screen = terminal.press("/ via_b Enter Enter", r"\[new\]")
    assert [words[0] for words in rows(screen) if "leaf" in words] == ["10", "50"]


def gated(program, first="100 10 3", second="5 5 5"):
    os.mkfifo("gate")
    return ["--", "sh", "-c", GATED.format(first, second), program]


def open_gate():
    """The close is the signal. After a line, a late close would open the next gate too."""
    pathlib.Path("gate").write_text("")


def calls_shown(count, state="live"):
    return lambda text: state in text and any(
        "getppid" in words and str(count) in words for words in rows(text)
    )


@pytest.mark.parametrize(
    "command",
    [
        ["trace", "--summary-mode=total", "-e", "getppid", f"--capture={way}"]
        for way in ("auto", "rings", "ptrace")
    ]
    + [["spans", "--syscalls", "--sort", "count", "--stacks", "fp"]],
    ids=["trace", "rings", "ptrace", "spans"],
)
def test_live_pause_reset_and_status(terminal, workload, command):
    terminal.start(*command, "--tui", *gated(workload("paths")), size=(140, 60))
    screen = terminal.wait(calls_shown(114))
    assert "lost 0" in screen and "noise" not in screen
    terminal.press("O", "noise")
    terminal.press("q", calls_shown(114))
    terminal.press("R", lambda text: "live" in text and "getppid" not in text.split("\n", 1)[1])
    terminal.press("p", "PAUSED")
    open_gate()
    terminal.press("p", calls_shown(15))
    terminal.press("p", "PAUSED")
    open_gate()
    terminal.wait("PAUSED.*status 7")
    terminal.press("p", calls_shown(15, "ended"))
    terminal.keys("q")
    assert terminal.status() == 7
    assert "noise" in terminal.screen()


def test_top_fades_and_keeps_rows_open(terminal, workload):
    program = gated(workload("paths"), "8000 800 240", "0 0 0")
    flags = ["--call-graph=fp", "--no-children", "-m", "8M", "-d", "0.5"]
    terminal.start("top", *flags, "-e", GETPPID, *program)

    def samples(text):
        return next((int(words[1]) for words in rows(text) if "leaf" in words), 0)

    # An early refresh may have only the shell's call, or only those of the lesser threads.
    terminal.wait(lambda text: samples(text) > 2000)
    first = samples(terminal.press("Home Enter", "recurse"))
    screen = terminal.wait(lambda text: 0 < samples(text) < 0.8 * first)
    assert float(row(screen, "via_a")[0][:-1]) == pytest.approx(88.5, abs=3)
    terminal.press("b", "▏via_a")
    terminal.keys("q", "q")
    assert terminal.status() == 0


@pytest.mark.parametrize("command", ["top", "trace"])
def test_a_signal_ends_a_live_view(terminal, command):
    terminal.start(command, "--tui", "--", "sleep", "600")
    os.kill(terminal.pid(), signal.SIGTERM)
    assert terminal.status() == 128 + signal.SIGTERM
    terminal.start(command, "--tui", "--", "true", until="ended")
    terminal.keys("C-c")
    assert terminal.status() == 128 + signal.SIGINT
    terminal.start(command, "--tui", "--", "./absent", until="absent.*No such file")
    assert terminal.status() == 127


@pytest.mark.parametrize("command", ["top", "trace"])
def test_a_command_that_ignores_a_hang_up_outlives_the_view(terminal, command):
    script = "trap '' HUP; touch began; until [ -e gone ]; do sleep 0.1; done; sleep 0.5; touch end"
    terminal.start(command, "--tui", "--", "sh", "-c", script)
    wait_until(pathlib.Path("began").exists)
    terminal.close()
    pathlib.Path("gone").touch()
    wait_until(pathlib.Path("end").exists)


def test_top_as_text_and_json(workload):
    top = ["top", "-d", "100", "-e", GETPPID]
    text = stint(*top, "-n", "--", "sh", "-c", f"{workload('paths')}; exit 5", status=5).stdout
    assert re.search(r"99\.12% +113 +paths +\[\.\] leaf", text)
    event = json.loads(stint(*top, "-g", "--json", "--", workload("paths")).stdout)["events"][0]
    counts = {each["sym"]: each["children_samples"] for each in event["rows"]}
    assert [counts[name] for name in ("leaf", "via_a", "via_b", "recurse")] == [113, 100, 10, 3]
    assert "'0' is not" in stint("top", "-d", "0", status=2).stderr


@pytest.mark.parametrize(
    "command, processes, calls",
    [(["trace", "-I", "50"], 2500, 1), (["spans", "--syscalls", "-m", "64M"], 10, 1000)],
    ids=["threads", "stacks"],
)
def test_folding_keeps_the_sums(terminal, workload, command, processes, calls):
    words = [*command, "--tui"] + (["--summary-mode=total"] if "trace" in command else [])
    terminal.start(*words, *gated(workload("churn"), f"{processes} {calls}", "0 0"), size=(160, 70))
    terminal.wait(calls_shown(processes * calls + 1))
    terminal.wait("warning")
    by_thread, back = ("g Down Down", "g Home") if "spans" in command else ("g Home", "g Down")
    terminal.press(f"{by_thread} Enter / others Enter", r"\[others\]")
    terminal.press(f"Escape {back} Enter", calls_shown(processes * calls + 1))


def test_top_watches_the_whole_machine(guest):
    """A job in the background ignores SIGINT, but one that timeout starts does not."""
    script = """while :; do :; done & busy=$!
        timeout 200 stint top --json -s pid -F 200 >top.json & top=$!
        until grep -qsw $busy top.json || ! kill -0 $top; do sleep 0.3; done
        kill -INT $top; wait $top; kill $busy
        cat top.json; rm top.json; echo $busy"""
    *documents, busy = guest.run(script).stdout.splitlines()
    threads = json.loads(documents[-1])["events"][0]["rows"]
    assert int(busy) in [thread["tid"] for thread in threads]


def test_random_keys_never_crash(terminal, paths):
    choose = random.Random(1).choice
    keys = [*"gvbaludtkxXFecECo<>IHnsp/1wi?"] + 3 * ["Enter", "Down", "Escape"]
    keys += ["Up", "Left", "Right", "Home", "End", "NPage", "PPage", "Tab", "BTab", "BSpace"]
    for command in (["report", "-i", paths, "-s", "comm,dso,sym"], ["diff", paths, paths]):
        # Without a shell behind it, stray keys can never become commands.
        terminal.start(*command, "--tui", size=(80, 24), before="exec")
        for _ in range(4):
            terminal.keys(*(choose(keys) for _ in range(400)))
        terminal.press("Enter Enter C-u Enter / C-u done", "Find: done")


@needs_root
def test_a_wall_clock_profile_opens_at_the_wall_clock(terminal, workload):
    stint("record", "--wall", "-g", "--func", "handle", workload("requests"), "serve", 10)
    assert "wall-clock" in terminal.start("report", "--during", "handle").splitlines()[0]
