"""Folded stacks as an input."""

import collections
import gzip
import pathlib
import random

import pytest

from support import stint, stint_json

SMALL = "main;parse 5\nmain;parse;read 10\nmain;write out 25\n"
PIECES = ["a", "Z", "_", "9", " ", "::", "<T, U>", "(*)", "[k]", "é", "中", '"', "&", "\\", "#", "."]

pytestmark = pytest.mark.sanitize


def save(text, name="in.folded"):
    pathlib.Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def folded(text, **options):
    return stint("export", "folded", "-i", save(text), "-o", "-", **options)


def random_stacks(seed):
    """Names have no blank at either end, which the reader takes for layout."""
    choose = random.Random(seed)
    names = ["f" + "".join(choose.choices(PIECES, k=choose.randrange(6))) + "x" for _ in range(40)]
    return [
        (";".join(choose.choices(names, k=choose.choice([1, 2, 3, 30, 300]))), count)
        for count in (choose.randrange(1, 1 << choose.choice([3, 20, 40])) for _ in range(600))
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_round_trip_only_sorts_and_sums(seed):
    stacks, sums = random_stacks(seed), collections.Counter()
    for stack, count in stacks:
        sums[stack] += count
    text = "".join(f"{stack} {count}\n" for stack, count in stacks)
    result = folded(text, env={"STINT_THREADS": str(1 + seed)})
    assert sorted(result.stdout.splitlines()) == sorted(f"{s} {n}" for s, n in sums.items())
    assert result.stderr == ""
    assert folded(result.stdout).stdout == result.stdout
    assert stint("export", "folded", "-i", "-", "-o", "-", input=text).stdout == result.stdout


@pytest.mark.parametrize(
    "text",
    [
        SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        SMALL.replace("\n", ".0  \n\n"),
        SMALL.replace(" 10", "\t10").rstrip(),
        "\ufeff# a comment\n" + SMALL,
    ],
    ids=["crlf", "cr", "fractions", "tab", "comment"],
)
def test_other_ways_to_save_it(text):
    assert folded(text).stdout == SMALL


def test_report_counts_each_line_as_many_samples():
    rows = stint_json("report", "--no-children", "-i", save(SMALL))["events"][0]["rows"]
    found = [(row["sym"], row["samples"]) for row in rows]
    assert found == [("write out", 25), ("read", 10), ("parse", 5)]


def test_diff():
    lines = stint("diff", save(SMALL), save(SMALL.replace("10", "30"), "new")).stdout.splitlines()
    assert next(line for line in lines if line.endswith(" read")).split()[:3] == ["10", "30", "+20"]


@pytest.mark.parametrize("kind", ["svg", "pprof", "csv", "jsonl", "perf-json"])
def test_exports_have_the_names(kind):
    stint("export", kind, "-i", save(SMALL), "-o", "out")
    data = pathlib.Path("out").read_bytes()
    assert b"write out" in (gzip.decompress(data) if kind == "pprof" else data)


@pytest.mark.parametrize(
    "line, reason",
    [
        ("main;no count", "whole number"),
        ("main 1.5", "whole number"),
        ("main -1", "whole number"),
        (f"main {1 << 52}", "2^52"),
        (f"main {1 << 70}", "2^52"),
        ("x" * 12001 + " 1", "12,000 bytes"),
        ("x;" * (3 << 20) + "x 1", "4 MB"),
    ],
    ids=lambda value: value[:16],
)
def test_a_bad_line_is_named_and_left_out(line, reason):
    first, rest = SMALL.split("\n", 1)
    result = folded(f"{first}\n{line}\n{rest}", status=3)
    assert result.stdout == SMALL
    assert "line 2 is left out" in result.stderr and reason in result.stderr


def test_fractions_throughout_are_named_as_the_cause():
    assert "whole number" in folded("main;a 0.5\nmain;b 1.25\n", status=3).stderr


def test_two_counts_are_pointed_out():
    assert "stint diff" in folded("main;a 1 2\nmain;b 3 4\n").stderr
    assert folded("main;worker 1 2\nmain;b 4\n").stderr == ""


def test_a_very_deep_stack_keeps_its_inner_frames():
    frames = [f"f{depth}" for depth in range(9000)]
    result = folded(";".join(frames) + " 2\n")
    assert result.stdout == ";".join(["[truncated]", *frames[1000:]]) + " 2\n"
    assert "innermost 8,000 frames" in result.stderr


def test_control_characters_do_not_reach_the_terminal():
    text = stint("report", "--stdio", "-i", save(b"main;\x1b[2J\xff 1\n")).stdout
    assert "\x1b" not in text and "\\x1b[2J" in text


@pytest.mark.parametrize("kind", ["chrome", "ctf", "lttng"])
def test_a_timeline_is_refused(kind):
    result = stint("export", kind, "-i", save(SMALL), "-o", "out", status=1)
    assert "in.folded has no times" in result.stderr and not pathlib.Path("out").exists()


@pytest.mark.parametrize("flags", [[], ["--stats"]])
def test_json_claims_no_losses(flags):
    assert "lost" not in stint_json("report", *flags, "-i", save(SMALL))


def test_other_text_is_refused():
    assert "or folded stacks" in folded("Dear reader,\nthis is a letter.\n", status=1).stderr


def test_a_folder_gives_its_packed_files_too():
    pathlib.Path("runs").mkdir()
    save("a 1\n", "runs/a.folded")
    for name in ("b.folded.gz", "c.perf.gz", "d.pprof.gz", "e.prof.gz", "f.pb.gz", "g.txt.gz"):
        save(gzip.compress(f"{name[0]} 1\n".encode()), f"runs/{name}")
    assert stint("export", "folded", "-i", "runs").stdout.split()[::2] == list("abcdef")
