"""An export that is read back says what its recording said."""

import gzip
import pathlib
import shutil

import pytest

from exporting import export, needs_recordings
from reading import counts
from stores import message
from support import run, stint, stint_json
from synth import Event, Synth, tracepoint

pytestmark = [pytest.mark.sanitize, *needs_recordings]
PERIOD_TYPE, STRINGS, TIME, DURATION, DEFAULT_TYPE = 11, 6, 9, 10, 14


def as_pprof(path, **options):
    export("pprof", path, "-o", "out.pprof", **options)
    return "out.pprof"


def as_text(path):
    pathlib.Path("out.txt").write_text(stint("script", "-i", path).stdout)
    return "out.txt"


def pprof_fields(path, *flags):
    return message(gzip.decompress(export("pprof", path, "-o", "-", *flags, text=False)))


def assert_same(recording, other):
    result = stint_json("diff", "--fail-above", 0, recording, other)
    rows = [row for event in result["events"] for row in event["rows"]]
    assert rows and [row for row in rows if row["change"]] == []
    assert not {"lone_event", "modifiers"} & {each["code"] for each in result["warnings"]}


@pytest.mark.parametrize("form", [as_pprof, as_text])
@pytest.mark.parametrize("is_stripped", [False, True])
def test_self_time_stays_where_it_was(workload, form, is_stripped):
    """The program runs in an inlined function, or in code without a name."""
    program = shutil.copy(workload("annotated"), "./program")
    if is_stripped:
        run("strip", "-R", ".note.gnu.build-id", program)
    stint("record", "-N", "-g", "-e", "cpu-clock", "-o", "in", "--", program)
    assert_same("in", form("in"))


@pytest.mark.parametrize("event", ["cpu-clock:u", "task-clock", "page-faults"])
def test_an_event_keeps_its_name(workload, event):
    stint("record", "-N", "-e", event, "-o", "in", "--", workload("annotated"))
    assert_same("in", as_pprof("in"))
    assert stint_json("report", "-i", "out.pprof")["events"][0]["name"] == event


def test_waits_stay_waits(recordings):
    assert_same(recordings.wall(), as_pprof(recordings.wall()))
    assert "[off-cpu]" in counts("dso", "-i", "out.pprof")


def test_a_failed_run_stays_failed():
    stint("record", "-N", "-e", "page-faults", "-o", "in", "--", "sh", "-c", "exit 7", status=7)
    result = stint_json("diff", "--fail-above", 10, "in", as_pprof("in"), status=1)
    assert "out.pprof: its command exited with status 7" in result["failed_runs"]


def test_damage_stays_damage(recordings):
    pathlib.Path("cut").write_bytes(recordings.paths().read_bytes()[:8000])
    assert "from damaged" in stint("report", "-i", as_pprof("cut", status=3), status=3).stderr


def test_all_runs_of_a_command_have_the_same_types():
    synth = Synth(tracepoint(b"heap:take", [(b"int size", 4)]), Event("cpu-clock"))
    types, defaults = [], []
    for hits in (0, 5):
        taken = synth.sample(2, 7, 1, raw=bytes(4)) * hits
        pathlib.Path("in").write_bytes(synth.pipe(synth.sample(1, 7, 1, event=1), taken))
        fields = pprof_fields("in")
        kinds = [*fields[1], *fields[PERIOD_TYPE]]
        types.append([fields[STRINGS][message(kind)[1][0]] for kind in kinds])
        defaults.append(fields[STRINGS][fields[DEFAULT_TYPE][0]])
    assert types[0] == types[1] and len(types[0]) == 5
    assert defaults == [b"cpu-clock", b"heap:take"]
    alone = pprof_fields("in", "--event", "cpu-clock")
    assert alone[STRINGS][alone[DEFAULT_TYPE][0]] == b"cpu"


def test_the_duration_is_the_captures_although_nothing_happens():
    stint("record", "-N", "-e", "syscalls:sys_enter_sync", "-o", "in", "--", "sleep", "0.2")
    fields = pprof_fields("in")
    assert fields[DURATION][0] >= 0.2e9 and fields[TIME][0] > 1e18
