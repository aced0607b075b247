"""pprof profiles as an input."""

import gzip
import os
import pathlib
import re
import shutil

import pytest

from exporting import needs_recordings
from reading import counts
from support import WORKLOADS, run, stint, stint_json

GO = shutil.which("go", path=f"{os.environ['PATH']}:/usr/lib/go-1.19/bin")
STRINGS = ["", "samples", "count", "cpu", "microseconds", "main", "_ZN4shop3buyEv", "a.cc",
           "/bin/a"]

pytestmark = [pytest.mark.sanitize, *needs_recordings]


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """From (number, value): an int is plain, and anything else is nested."""
    return b"".join(
        varint(number << 3) + varint(value) if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields)


def sample(locations, *values):
    return message((2, message(*[(1, each) for each in locations], *[(2, v) for v in values])))


def profile(*samples):
    return message((1, message((1, 1), (2, 2))), (1, message((1, 3), (2, 4)))) + b"".join(
        samples) + message(
        (3, message((1, 1), (5, 8))),
        (4, message((1, 1), (2, 1), (4, message((1, 2), (2, 7))), (4, message((1, 1), (2, 3))))),
        (4, message((1, 1 << 60), (2, 1), (3, 0x1234))),
        (5, message((1, 1), (2, 5), (4, 7))),
        (5, message((1, 2), (2, 6), (4, 7))),
        *[(6, text.encode()) for text in STRINGS])


def folded(data, **options):
    pathlib.Path("in").write_bytes(data)
    return stint("export", "folded", "-i", "in", "-o", "-", **options)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_names_units_and_inlined_functions(pack):
    result = folded(pack(profile(sample([1], 2, 20), sample([1 << 60, 1], 1, 10))))
    assert result.stdout == "main;shop::buy 20000\nmain;shop::buy;[a] 10000\n"
    assert "does not name" in result.stderr
    assert counts("srcline", "-i", "in")["a.cc:7"] == 2
    assert "has no threads" in stint("report", "-i", "in", "--sort", "tid", status=1).stderr


@pytest.mark.parametrize("bad, reason", [
    (sample([9], 1, 1), "does not have"),
    (sample([1], 1), "malformed"),
    (sample([1], 1, -1), "negative"),
    (sample([1], 1, 1 << 50), "2^52"),
])
def test_a_bad_sample_is_named_and_left_out(bad, reason):
    result = folded(profile(sample([1], 2, 20), bad), status=3)
    assert result.stdout == "main;shop::buy 20000\n"
    assert "sample 2 is left out" in result.stderr and reason in result.stderr


def write_heap(path, *stacks):
    """From (objects, bytes) for the functions f1, f2 and so on, sampled once in 512 KB."""
    names = ["", "inuse_objects", "count", "inuse_space", "bytes", "f1", "f2"]
    parts = [message((1, message((1, 1), (2, 2))), (1, message((1, 3), (2, 4))),
                     (11, message((1, 3), (2, 4))), (12, 1 << 19))]
    for at, values in enumerate(stacks, 1):
        parts += [sample([at], *values), message((4, message((1, at), (4, message((1, at))))),
                                                 (5, message((1, at), (2, 4 + at))))]
    pathlib.Path(path).write_bytes(b"".join(parts) + message(*[(6, n.encode()) for n in names]))


def test_a_heap_profile_has_the_noise_of_its_true_samples():
    """Each sample of an object of 16 bytes stands for 32,768 of them."""
    write_heap("old", (100 << 15, 100 << 19))
    write_heap("new", (110 << 15, 110 << 19), (1 << 15, 1 << 19))
    write_heap("grown", (200 << 15, 200 << 19))
    events = stint_json("diff", "--fail-above", 5, "old", "new")["events"]
    assert [event["total"]["new"] for event in events] == [
        {"samples": 111, "period": 111 << shift, "percent": 100} for shift in (19, 15)]
    stint("diff", "--fail-above", 5, "old", "grown", status=1)
    write_heap("one", (1, 64 << 20))
    write_heap("two", (2, 128 << 20))
    stint("diff", "--fail-above", 5, "one", "two", status=1)
    stint("export", "pprof", "-i", "old", "-o", "again")
    assert b"bytes" in gzip.open("again").read()
    assert stint_json("report", "-i", "again")["events"][0]["samples"] == 100


def test_text_that_parses_as_fields_is_still_text():
    line = "2!" + "f" * 30 + " 1\n"
    assert folded(line.encode() * 20).stdout == line.replace(" 1", " 20")


def test_a_cut_profile_is_refused():
    whole = profile(sample([1], 2, 20))
    for data in (whole[:-3], whole[:whole.index(b"\x32\x00")], gzip.compress(whole)[:-9]):
        assert "cut off" in folded(data, status=1).stderr


def test_more_samples_than_are_kept_in_memory():
    assert folded(profile(sample([1] * 50, 1, 1) * 90000)).stdout.endswith(" 90000000\n")


def test_our_own_export_comes_back(recordings):
    stint("export", "pprof", "-i", recordings.paths(), "-o", "out")
    for key in ("comm", "tid"):
        assert counts(key, "-i", "out") == counts(key, "-i", recordings.paths())
    assert (stint("export", "folded", "-i", "out", "-o", "-").stdout
            == stint("export", "folded", "-i", recordings.paths(), "-o", "-").stdout)


@pytest.mark.skipif(not GO, reason="needs go tool pprof")
def test_gos_profiles_give_the_figures_of_go_tool_pprof():
    run(GO, "run", WORKLOADS / "profiled.go", env={"GOCACHE": os.path.abspath("cache")})
    for name, unit, types in (("cpu", "ns", 1), ("heap", "B", 4)):
        events = stint_json("report", "--children", "-g", "none", "--sort", "sym", "-i",
                            f"{name}.pprof")["events"]
        assert len(events) == types
        for event in events:
            top = run(GO, "tool", "pprof", "-top", "-nodefraction=0", f"-unit={unit}",
                      f"-sample_index={event['name']}", f"{name}.pprof").stdout
            rows = re.findall(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(\S+)", top)
            assert rows and {sym: (int(flat), int(whole)) for flat, whole, sym in rows} == {
                row["sym"]: (row["period"], row["children_period"]) for row in event["rows"]}


@pytest.mark.parametrize("comments", [[(13, 9), (13, 10), (13, 99)], [(13, bytes([9, 10, 99]))]])
def test_comments_are_repeated_and_survive_an_export(comments):
    texts = message((6, b"lost \x1b[2J events"), (6, b"# hidden"))
    result = folded(profile(sample([1], 2, 20)) + texts + message(*comments))
    assert result.stdout == "main;shop::buy 20000\n"
    assert result.stderr == "stint: warning: in says: lost \\x1b[2J events\n"
    stint("export", "pprof", "-i", "in", "-o", "again")
    warnings = stint_json("report", "-i", "again")["warnings"]
    assert [each["code"] for each in warnings] == ["comment"] and "lost" in warnings[0]["message"]
