"""A recording keeps its command's end, and --repeat records a series of runs."""

import glob
import os
import pathlib
import shutil

import pytest

from recording import CALL, counts, record, stats
from support import STINT, needs_root, run, stint, stint_json


def end_of(path="perf.data"):
    header = stint_json("report", "-i", path)["recordings"][0]
    return {key: value for key, value in header.items() if key.startswith("exit_")}


@pytest.mark.parametrize("flags", [(), ("-g",), ("-z",)])
@pytest.mark.parametrize(
    "script, status, end",
    [
        ("exit 0", 0, {"exit_status": 0}),
        ("exit 137", 137, {"exit_status": 137}),
        ("kill -9 $$", 137, {"exit_signal": 9}),
    ],
)
def test_a_recording_keeps_the_end_of_its_command(flags, script, status, end):
    record(*flags, "sh", "-c", script, status=status)
    assert end_of() == end


@needs_root
@pytest.mark.sanitize
def test_each_run_has_its_own_file(antics):
    record("--repeat", 3, "-o", "runs", "-e", CALL, "--off-cpu", "-g", antics, "calls", 10)
    assert sorted(os.listdir("runs")) == ["1.data", "2.data", "3.data"]
    assert [counts(f"runs/{each}.data")[CALL] for each in (1, 2, 3)] == [10, 10, 10]
    assert len(stats("runs/3.data")["events"]) == len(stats("runs/1.data")["events"])


def test_a_shorter_series_leaves_no_run_of_the_longer():
    record("--repeat", 3, "-o", "runs/", "true")
    record("--repeat", 2, "-o", "runs", "true")
    assert sorted(name for name in os.listdir("runs") if name.endswith(".data")) == [
        "1.data",
        "2.data",
    ]
    assert os.path.exists("runs/3.data.old")


def test_a_series_has_the_status_of_its_first_failure():
    script = "[ -e ran ] || { : >ran; exit 7; }"
    errors = record("--repeat", 2, "-o", "runs", "sh", "-c", script, status=7).stderr
    assert "runs/1.data ended with status 7" in errors
    assert [end_of(f"runs/{n}.data") for n in (1, 2)] == [{"exit_status": n} for n in (7, 0)]


def test_two_commands_take_turns():
    record("--repeat", 4, "-o", "new", "true")
    old, new = (("sh", "-c", f"printf {side} >>order; exit {side}") for side in (0, 5))
    record("--repeat", 3, "-o", "old", "--versus", "new", "--", *old, ":::", *new, status=5)
    assert open("order").read() == "050505"
    for side, status in (("old", 0), ("new", 5)):
        runs = sorted(glob.glob(f"{side}/*.data"))
        assert [end_of(path) for path in runs] == [{"exit_status": status}] * 3
        line = stint_json("report", "-i", runs[0])["recordings"][0]["command_line"]
        assert line[-4:] == ["--", *(new if status else old)]


@needs_root
def test_each_side_is_probed_in_its_own_program(antics):
    shutil.copy(antics, "other")
    sides = (antics, "calls", 1, ":::", "./other", "calls", 1)
    record("--repeat", 1, "-o", "old", "--versus", "new", "--func", "run_calls", *sides)
    for side in ("old", "new"):
        assert [n for name, n in counts(f"{side}/1.data").items() if "run_calls" in name] == [1, 1]


def test_the_separator_is_an_ordinary_word_without_versus():
    assert record("--repeat", 1, "-o", "runs", "echo", "a", ":::", "b").stdout == "a ::: b\n"


def test_two_sides_cannot_share_a_folder():
    words = ("--repeat", 1, "-o", "runs", "--versus", "./runs/", "true", ":::", "true")
    assert "the same folder" in record(*words, status=2).stderr


def test_a_series_that_cannot_start_leaves_no_earlier_run_to_judge():
    series = ("--repeat", 2, "-o", "old", "--versus", "new", "true", ":::")
    record(*series, "true")
    record(*series, "./missing", status=127)
    assert sorted(os.listdir("new")) == ["1.data.old", "2.data.old"]
    assert "holds no recording" in stint("diff", "--fail-above", 10, "old", "new", status=1).stderr


@pytest.mark.parametrize("feed, lines", [("exec <in; read skipped;", "2 2"), ("cat in |", "3 0")])
def test_each_run_reads_the_same_file_and_a_pipe_is_told(feed, lines):
    pathlib.Path("in").write_text("a\nb\nc\n")
    result = run("sh", "-c", feed + ' "$0" record -N --repeat 2 -o runs wc -l', STINT)
    assert result.stdout.split() == lines.split()
    assert ("used up" in result.stderr) == ("|" in feed)


def test_a_series_gives_each_kind_of_warning_once():
    errors = stint("record", "-N", "--repeat", 3, "-o", "runs", "sh", "-c", "sleep 0.2 &").stderr
    assert errors.count("has exited and left") == 1


@pytest.mark.parametrize(
    "script, status", [("kill $PPID; exec sleep 60", 143), ("trap '' TERM; kill $PPID", 1)]
)
def test_a_signal_ends_the_series_and_fails_it(script, status):
    errors = record("--repeat", 3, "-o", "runs", "sh", "-c", script, status=status).stderr
    assert os.listdir("runs") == ["1.data"] and "stopped after 1 run" in errors


@pytest.mark.parametrize(
    "words, cause",
    [
        (("--repeat", 2, "true"), "name it with -o"),
        (("--repeat", 0, "-o", "runs", "true"), "above 0"),
        (("--repeat", 2, "-o", "runs", "-p", 1), "needs a command"),
        (("--repeat", 2, "-o", "runs", "--switch-output", "true"), "choose one"),
        (("-o", "runs", "--versus", "b", "true", ":::", "true"), "give --repeat"),
        *(
            (("--repeat", 2, "-o", "runs", "--versus", "b", *words.split()), "two commands")
            for words in ("true", "true :::", "::: true", "true ::: true ::: true")
        ),
    ],
)
def test_a_series_that_cannot_be_is_refused(words, cause):
    assert cause in record(*words, status=2).stderr
    assert not os.path.exists("runs")
