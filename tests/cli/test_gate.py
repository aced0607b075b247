"""diff --fail-above on failed and on repeated runs, --markdown, and sampling rates."""

import os
import pathlib
import random
import re
import shutil
import statistics
import subprocess
import time

import pytest

from reading import codes
from recording import CALL
from support import needs_root, stint, stint_json
from synth import (
    CLOCK_DATA, FREQUENCY, PERIOD, SAMPLE_ID_ALL, USUAL, VERSION, Event, Synth, tracepoint,
)

pytestmark = pytest.mark.sanitize
LOOP = "i=0; while [ $i -lt $1 ]; do i=$((i + 1)); done; eval $2"
WATCH = """field() { cut -d' ' -f$1 /proc/$0/stat; }
    enough=$(($(field 14) + 5))
    until [ $(field 14) -ge $enough ]; do sleep 0.01; done
    """


def text(counts, period="1000 "):
    """perf script's text, with so many samples in each function."""
    return "".join(f"a 1 1.000000: {period}cpu-clock: \n\t{1:16x} {name} (/a)\n" * count
                   for name, count in counts.items())


def save(name, contents):
    pathlib.Path(name).write_text(contents)
    return name


def runs(folder, *counts):
    os.makedirs(folder, exist_ok=True)
    for number, each in enumerate(counts, 1):
        save(f"{folder}/{number}.perf", text(each if isinstance(each, dict) else {"f": each}))
    return folder


def total(*words, **options):
    return stint_json("diff", *words, **options)["events"][0]["total"]


@needs_root
@pytest.mark.parametrize("ending, reason", [("exit 7", "status 7"), ("kill -9 $$", "signal 9")])
def test_a_run_that_failed_is_not_a_faster_one(ending, reason):
    stint("record", "-N", "-o", "good", "--repeat", 2, "--", "sh", "-c", LOOP, "sh", 20000, ":")
    stint("record", "-N", "-o", "bad", "--", "sh", "-c", LOOP, "sh", 5000, ending, status=None)
    for pair in (("good", "bad"), ("bad", "good")):
        assert reason in stint("diff", "--fail-above", 1000, *pair, status=1).stderr
    result = stint_json("diff", "--fail-above", 10, "good", "bad", status=1)
    assert not result["passed"] and reason in result["failed_runs"][0]
    assert stint_json("diff", "--fail-above", 10, "good", "good")["passed"]
    assert "failed_run" in codes(stint_json("diff", "good", "bad"))
    page = stint("diff", "--markdown", "--fail-above", 10, "good", "bad", status=1).stdout
    assert page.startswith("**Failed:**") and reason in page


@needs_root
def test_an_attached_target_that_ended_is_not_a_faster_one():
    def watch(name, ending, **options):
        """Until the target has run for some ticks, and then the ending. Gives the seconds taken."""
        start, script = time.monotonic(), WATCH + ending
        words = ("-o", name, "-p", target.pid, "--", "sh", "-c", script, target.pid)
        stint("record", "-N", *words, **options)
        return time.monotonic() - start

    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as target:
        try:
            seconds = watch("short", "true")
            watch("long", f"sleep {1.2 * seconds}")
            dead = "until [ $(field 3) = Z ]; do sleep 0.01; done"
            watch("crashed", f"kill -9 $0; {dead}; sleep 0.3", status=None)
        finally:
            target.kill()
    gate = ("diff", "--fail-above", 10)
    result = stint_json(*gate, "long", "crashed", status=1)
    assert "crashed: its target ended" in result["failed_runs"][0]
    assert "exit_status" in codes(stint_json(*gate, "crashed", "crashed"))
    assert "lengths" in codes(stint_json(*gate, "long", "short", status=None))
    assert not {"lengths", "exit_status"} & set(codes(stint_json(*gate, "long", "long")))


@needs_root
@pytest.mark.parametrize("mode", ["--wall", "--off-cpu"])
def test_one_long_wait_is_not_noise(mode):
    for name, seconds in (("short", 0.01), ("long", 1.5)):
        stint("record", "-N", "-g", mode, "-o", name, "--", "sleep", seconds)
        stint("export", "pprof", "-i", name, "-o", f"{name}.pprof")
    for sides in (("short", "long"), ("short.pprof", "long.pprof")):
        assert "[off-cpu]" in stint("diff", "--fail-above", 10, *sides, status=1).stderr


@pytest.mark.parametrize("waits, old, new, status", [
    (100, 30_000, 100_000, 0), (100, 30_000, 300_000, 1),
    (1, 100_000_000, 112_000_000, 0), (1, 100_000_000, 130_000_000, 1),
])
def test_a_wait_may_differ_by_a_few_ticks(waits, old, new, status):
    for name, length in (("old", old), ("new", new)):
        save(name, text({"f": 100}, "250000 ") + text({"[runnable]": waits}, f"{length} "))
    assert stint_json("diff", "--fail-above", 10, "old", "new", status=status)["passed"] != status


def test_a_pass_says_if_the_runs_are_too_short_to_tell():
    for count, is_noisy in ((20, True), (2000, False)):
        side = save("side", text({"f": count}))
        assert ("noisy" in codes(stint_json("diff", "--fail-above", 10, side, side))) == is_noisy


def test_a_failure_says_if_the_sides_did_not_take_turns():
    s = Synth()
    for second, (name, samples) in enumerate([("before", 100), ("slow", 900), ("after", 110)], 1):
        clock = {CLOCK_DATA: s.pack("IIQQ", 1, 1, second * 10**9, 0)}
        s.write(s.sample(1, 7, 1, period=1000) * samples, path=name, features=clock)
    sides = {"new": ["slow", "slow"], "apart": ["before", "before"], "turns": ["before", "after"]}
    for folder, names in sides.items():
        os.mkdir(folder)
        for number, name in enumerate(names):
            shutil.copy(name, f"{folder}/{number}.data")
    gate = ("diff", "--fail-above", 10)
    assert "order" in codes(stint_json(*gate, "apart", "new", status=1))
    assert "order" not in codes(stint_json(*gate, "turns", "new", status=1))


def test_an_event_may_grow_from_nothing_and_vanish():
    synth = Synth(Event("cpu-clock"), tracepoint(b"heap:take", [(b"int size", 4)]))
    for path, hits in (("none", 0), ("some", 50)):
        taken = synth.sample(2, 7, 1, event=1, raw=bytes(4)) * hits
        pathlib.Path(path).write_bytes(synth.pipe(synth.sample(1, 7, 1), taken))
    for words in ((), ("-e", "heap:take")):
        for sides, change in ((("none", "some"), 50), (("some", "none"), -50)):
            result = stint_json("diff", "--fail-above", 10, *words, *sides, status=int(change > 0))
            assert result["events"][-1]["total"]["change"] == change
            assert "lone_event" not in codes(result)
    for path in ("none", "some"):
        stint("export", "pprof", "-i", path, "-o", f"{path}.pprof")
    result = stint_json("diff", "--fail-above", 10, "none.pprof", "some.pprof", status=1)
    assert result["events"][-1]["total"]["change"] == 50 and "lone_event" not in codes(result)
    graph = stint("export", "svg", "-e", "heap:take", "--base", "none", "-i", "some").stdout
    assert "was 0" in graph
    perfs = {VERSION: synth.string("6.1")}
    pathlib.Path("empty").write_bytes(synth.pipe(synth.round(), features=perfs))
    assert "no event has samples" in stint("diff", "some", "empty", status=1).stderr


def test_a_filter_that_keeps_nothing_does_not_pass():
    old, new = save("old", text({"f": 100})), save("new", text({"g": 100}))
    gate = ("diff", "--fail-above", 10, old, new, "-S")
    assert "nothing to judge" in stint(*gate, "misspelt", status=1).stderr
    assert stint_json(*gate, "f")["passed"]


def test_an_incomplete_input_does_not_pass():
    old = save("old", text({"f": 100}))
    cut = save("cut", text({"f": 50})[:-3])
    assert not stint_json("diff", "--fail-above", 10, old, cut, status=3)["passed"]
    lossy = save("lossy", text({"f": 50}) + "a 1 1.000000: PERF_RECORD_LOST lost 50\n")
    assert "50% of its samples" in stint("diff", "--fail-above", 10, old, lossy, status=1).stderr
    assert "exit_status" in codes(stint_json("diff", "--fail-above", 10, old, old))


@pytest.mark.parametrize("count, critical", [(2, 4.849), (3, 2.999), (5, 2.449)])
def test_the_margin_is_students(count, critical):
    counts = [1000, 2000, 1200, 1900, 1400][:count]
    mean = sum(counts) / count
    deviation = (sum((each - mean) ** 2 for each in counts) / (count - 1)) ** 0.5
    found = total(runs("old", *counts), runs("new", *[each + 100 for each in counts]))
    assert found["margin"] == pytest.approx(1000 * critical * deviation * (2 * count) ** 0.5, 1e-3)
    assert found["noise"] and found["change"] == 100000 * count


@needs_root
def test_runs_in_turns_are_compared_with_their_neighbours(antics):
    """The work triples along the way, as if the machine had slowed down."""
    old, new = [100, 150, 200, 250, 300], [160, 190, 270, 300, 380]
    for side in ("old", "new"):
        os.mkdir(side)

    def record_run(side, number, calls):
        stint("record", "-N", "-e", CALL, "-o", f"{side}/{number}.data", antics, "calls", calls)

    for number in range(5):
        record_run("old", number, old[number])
        record_run("new", number, new[number])
    steps = [b - a for a, b in [*zip(old, new), *zip(old[1:], new)]]
    event = stint_json("diff", "--fail-above", 10, "old", "new", status=1)["events"][0]
    # Student's t for 4% and six degrees of freedom.
    margin = 2.104 * statistics.stdev(steps) * 5 ** 0.5
    assert event["total"]["margin"] == pytest.approx(margin, abs=1)
    assert event["rows"][0]["margin"] == pytest.approx(margin, abs=1)
    record_run("old", 0, old[0])
    record_run("old", 1, old[1])
    assert stint_json("diff", "--fail-above", 10, "old", "new")["events"][0]["total"]["noise"]


def test_spread_excuses_what_one_run_would_fail():
    old, new = runs("old", 2000, 2900, 2100, 2000, 2600), runs("new", 3000, 2200, 2900, 2100, 2900)
    stint("diff", "--fail-above", 10, "old/1.perf", "new/1.perf", status=1)
    assert "noisy" in codes(stint_json("diff", "--fail-above", 10, old, new))
    steady = runs("steady", 3400, 3500, 3450, 3400, 3600)
    assert "the total" in stint("diff", "--fail-above", 10, old, steady, status=1).stderr


def test_sides_with_different_numbers_of_runs():
    found = total(runs("old", 100, 110, 90), runs("new", 100, 100, 100, 100, 100, 100))
    assert (found["ratio"], found["change"], found["old"]["samples"]) == (1, 0, 300)
    assert total("old", "new/1.perf")["ratio"] == 1
    assert "scaled to that from 3" in stint("diff", "old", "new").stdout


def test_the_pieces_of_a_long_recording_are_one_run():
    os.mkdir("pieces")
    for stamp in ("2030010100000001", "2030010100000002"):
        synth = Synth()
        pathlib.Path(f"pieces/perf.data.{stamp}").write_bytes(synth.file(synth.sample(1, 1, 1)))
    assert stint_json("diff", "pieces", "pieces")["new_runs"] == 1


def test_false_alarms_and_misses_in_simulated_runs():
    """Runs differ by 6%, and each of 100 functions by a further 20% and its sampling noise."""
    choose = random.Random(1)

    def side(folder, growth):
        made = []
        for speed in (choose.gauss(growth, 0.06) for _ in range(5)):
            means = [300 * speed * choose.gauss(1, 0.2 if n > 3 else 0) / n for n in range(1, 101)]
            made.append({f"f{n}": max(0, round(choose.gauss(mean, abs(mean) ** 0.5)))
                         for n, mean in enumerate(means)})
        return runs(folder, *made)

    def alarms(growth):
        return sum(stint("diff", "--fail-above", 10, side("old", 1), side("new", growth),
                         status=None).returncode for _ in range(20))

    assert alarms(1) <= 1 and alarms(1.3) >= 19


def test_names_stay_text_in_markdown():
    names = ["a|b", "`x` <img src=x>", "[l](http://x) @you #1 *", "end\\", "\x1b[2J", "é" * 300]
    old, new = (save(name, "".join(f"{each} {count}\n" for each in names))
                for name, count in (("old", 100), ("new", 900)))
    page = stint("diff", "--markdown", "--fail-above", 10, old, new, status=1).stdout
    rows = [line for line in page.splitlines() if line.startswith("| `")]
    assert len(rows) == len(names) and "\x1b" not in page
    for row in rows:
        assert re.fullmatch(r"\| `[^`|]+` \| \*\*100\*\* \| \*\*900\*\* (\| [^|]+ ){2}\|", row)
    assert "only one" in stint("diff", "--markdown", "--json", old, new, status=2).stderr


def test_a_long_markdown_table_keeps_the_rows_that_fail():
    old = {f"f{n}": 200 for n in range(40)}
    new = {name: 20 for name in old} | {"culprit": 60}
    page = stint("diff", "--markdown", "--fail-above", 10, save("old", text(old)),
                 save("new", text(new)), status=1).stdout
    assert "culprit` | **0" in page and "16 more rows" in page


def test_rates_are_corrected_or_refused():
    slow, fast = save("slow", text({"f": 10}, "4000 ")), save("fast", text({"f": 40}))
    assert total(slow, fast)["ratio"] == 1
    svg = "export", "svg", "-o", "out.svg", "--base"
    stint(*svg, slow, "-i", fast)
    stint(*svg, fast, "-i", fast, "--count")
    assert "leave out --count" in stint(*svg, slow, "-i", fast, "--count", status=1).stderr
    bare = save("bare", text({"f": 10}, ""))
    assert "unknown rate" in stint("diff", bare, fast, status=1).stderr
    assert "unknown rate" in stint(*svg, bare, "-i", fast, status=1).stderr
    assert "rates" in codes(stint_json("diff", "--fail-above", 10, bare, bare))
    stint("export", "pprof", "-i", bare, "-o", "bare.pprof")
    assert "unknown rate" in stint("diff", "bare.pprof", fast, status=1).stderr
    assert total(bare, "bare.pprof")["ratio"] == 1
    merged = stint_json("report", "-i", bare, "-i", fast, "-i", bare)["events"]
    assert {event["name"]: event["period"] for event in merged} == {
        "cpu-clock": 20, "cpu-clock/periods/": 40000}
    for rate in (99, 999):
        synth = Synth(Event("page-faults", USUAL & ~PERIOD, flags=SAMPLE_ID_ALL | FREQUENCY,
                            config=2, rate=rate))
        pathlib.Path(f"{rate}").write_bytes(synth.file(synth.sample(1, 1, 1)))
    assert "at 99 Hz" in stint("diff", 99, 999, status=1).stderr
