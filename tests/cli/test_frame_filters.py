"""--focus, --ignore, --symbol-filter and --weight, in each command that takes them."""

import gzip
import json
import random
import re
import struct

import pytest

from reading import FLAT, GETPPID, codes, content, report, script
from support import needs, needs_root, perf, stint, stint_json
from synth import CALLCHAIN, RAW, USUAL, Event, Synth, tracepoint

pytestmark = pytest.mark.sanitize
STACKS = Synth(Event(fields=USUAL | CALLCHAIN))
NAMES = ["leaf", "left", "right", "main", "operator()"]


@pytest.fixture
def known():
    s = STACKS
    plan = [[0, 1, 3]] * 5 + [[0, 2, 3]] * 3 + [[1, 4, 3]] * 2
    s.write(s.process(7, "app", NAMES), *(s.stack(n, 7, path) for n, path in enumerate(plan, 1)))


def folded(*words):
    return content(stint("export", "folded", *words).stdout)


@pytest.mark.parametrize(
    "words, expected",
    [
        ("--focus left", ["50.00% [.] leaf", "20.00% [.] left"]),
        ("--focus ^r --focus operator()", ["30.00% [.] leaf", "20.00% [.] left"]),
        ("--ignore le.t", ["30.00% [.] leaf"]),
        ("--focus main --ignore right|oper", ["50.00% [.] leaf"]),
        ("--focus JIT --symbols left", ["20.00% [.] left"]),
        ("--focus [off-cpu]", []),
        ("--symbol-filter ef", ["20.00% [.] left"]),
        ("--symbol-filter ef --children", ["70.00% 20.00% [.] left"]),
    ],
)
def test_report_keeps_stacks_by_any_frame(known, words, expected):
    assert report(*FLAT, "-s", "sym", *words.split()) == expected


def test_the_other_commands_keep_the_same_stacks(known):
    words = ("--focus", "right")
    assert len(script("-F", "tid", *words)) == 3
    assert folded(*words) == ["app;main;right;leaf 3"]
    assert len(stint("export", "jsonl", *words).stdout.splitlines()) == 3
    assert len(json.loads(stint("export", "perf-json", *words).stdout)["samples"]) == 3
    packed = gzip.decompress(stint("export", "pprof", *words, text=False).stdout)
    assert b"right" in packed and b"left" not in packed
    rows = stint("diff", "--stdio", "perf.data", "perf.data", "--focus", "operator").stdout
    assert "left" in rows and "leaf" not in rows


@pytest.mark.parametrize("seed", range(3))
def test_focus_and_ignore_part_a_profile(seed):
    chance, s = random.Random(seed), STACKS
    paths = [chance.choices(range(4), k=chance.randint(1, 5)) for _ in range(200)]
    s.write(s.process(7, "app", NAMES), *(s.stack(n, 7, path) for n, path in enumerate(paths, 1)))
    name = chance.choice(NAMES[:4])
    kept, dropped = folded("--focus", name), folded("--ignore", name)
    assert sorted(kept + dropped) == sorted(folded())
    assert all(name in line for line in kept) and not any(name in line for line in dropped)


def test_a_bad_pattern_and_a_recording_without_chains():
    s = Synth()
    s.write(s.process(7, "app", NAMES), s.stack(1, 7, [0, 3]))
    assert "regular expression" in stint("report", "--focus", "a(", status=2).stderr
    assert "no_chains" in codes(stint_json("report", "--focus", "main"))


@needs("perf")
@needs_root
@pytest.mark.parametrize("children", ["--children", "--no-children"])
def test_symbol_filter_equals_perfs(workload, children):
    perf("record", "--no-bpf-event", "-g", *GETPPID, workload("paths", "-static"))
    # perf ignores the filter unless comm or dso is a key.
    words = f"report --stdio -g none -s comm,sym {children} --symbol-filter ea".split()
    assert content(stint(*words).stdout) == content(perf(*words).stdout) != []


@pytest.fixture
def allocations():
    """The last of the samples is of an event without the fields."""
    event = tracepoint(b"heap:take", [(b"unsigned long size", 8), (b"long n", 8)])
    event.fields |= CALLCHAIN
    s = Synth(event, Event(fields=USUAL | CALLCHAIN | RAW))
    plan = [([0, 1], 100, 1), ([0, 1], 50, 4), ([0, 2], 850, -1)]
    samples = [s.stack(1, 7, path, raw=struct.pack("<Qq", size, n)) for path, size, n in plan]
    s.write_pipe(s.process(7, "app", NAMES), *samples, s.stack(2, 7, [3], event=1))


@pytest.mark.parametrize(
    "weight, left, right", [("size", 150, 850), ("n", 5, 0), ("n*size", 300, 0)]
)
def test_a_field_is_the_weight(allocations, weight, left, right):
    (event,) = stint_json("report", "-s", "stack", "--weight", weight)["events"]
    assert event["weight"] == weight
    assert {row["stack"]: row["period"] for row in event["rows"]} == {
        "left;leaf": left,
        "right;leaf": right,
    }
    assert f"app;left;leaf {left}" in folded("--weight", weight)


def test_weights_have_their_unit_in_exports(allocations):
    assert re.search(r"1,?000 bytes", stint("export", "svg", "--weight", "size").stdout)
    packed = stint("export", "pprof", "--weight", "size", text=False).stdout
    assert b"bytes" in gzip.decompress(packed)


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("report --weight bytes", 1, "choose from size, n"),
        ("report --weight size --spans", 2, "only one"),
        ("export svg --weight size --count", 2, "only one"),
        ("export chrome --weight size", 2, "does not take --weight"),
    ],
)
def test_weights_that_cannot_be(allocations, words, status, message):
    assert message in stint(*words.split(), status=status).stderr
