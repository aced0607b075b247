"""The export command, and the formats that need no browser, each with a real reader."""

import collections
import csv
import glob
import io
import json
import os
import pathlib
import pty
import re
import resource
import shutil
import signal
import subprocess
import time

import pytest

from exporting import (GETPPID, ODD_COMM, ODD_FUNCTION, export, needs_recordings, parse_folded,
                       sum_by)
from support import CORPUS, STINT, needs, needs_corpus, perf, run, stint, stint_json

pytestmark = needs_recordings

FILE_FORMATS = ["folded", "svg", "pprof", "chrome", "jsonl", "csv", "perf-json"]
GO = shutil.which("go") or next(iter(glob.glob("/usr/lib/go-*/bin/go")), None)
needs_go = pytest.mark.skipif(not GO, reason="needs go tool pprof")
ESCAPED_COMM = '=a;\\x0a"<i>é\\xff ,&'


def pprof(path, *flags, view="-raw"):
    export("pprof", path, "-o", "profile.pb.gz", *flags)
    result = run(GO, "tool", "pprof", *view.split(), "profile.pb.gz")
    assert result.stderr == ""
    return result.stdout


def jsonl(path, *flags):
    return [json.loads(line) for line in export("jsonl", path, *flags).split("\n")[:-1]]


def csv_rows(path, *flags):
    return list(csv.DictReader(io.StringIO(export("csv", path, *flags)), strict=True))


def slices(path, *flags):
    """By track name: (name, microseconds). Fails unless begins and ends nest."""
    events = json.loads(export("chrome", path, *flags))["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks, opened = collections.defaultdict(list), collections.defaultdict(list)
    for event in sorted(events, key=lambda event: event["ts"]):
        stack = opened[event["tid"]]
        if event["ph"] == "X":
            tracks[names[event["tid"]]].append((event["name"], event["dur"]))
        elif event["ph"] == "B":
            stack.append(event)
        elif event["ph"] == "E":
            begin = stack.pop()
            assert begin["name"] == event["name"]
            tracks[names[event["tid"]]].append((event["name"], event["ts"] - begin["ts"]))
    assert not any(opened.values())
    return tracks


def durations(tracks, kind, name):
    chosen = [track for title, track in tracks.items() if title.endswith(kind)]
    return [length for track in chosen for each, length in track if each == name]


def test_folded_has_the_known_stacks(recordings):
    stacks = parse_folded(export("folded", recordings.paths()))
    assert {stack[0] for stack in stacks} == {"paths"}
    assert {stack[stack.index("worker"):]: weight for stack, weight in stacks.items()} == {
        ("worker", "via_a", "leaf"): 100,
        ("worker", "via_b", "leaf"): 10,
        ("worker", "via_c", *["recurse"] * 5, "leaf"): 3,
    }
    cut = parse_folded(export("folded", recordings.paths(), "--max-stack", 1))
    assert cut == {("paths", "leaf"): 113}


@pytest.mark.parametrize("flags, column", [((), "period"), (("--count",), "samples")])
def test_folded_sums_equal_the_report(recordings, flags, column):
    path = recordings.budgets(100, 50)
    event, = stint_json("report", "-i", path, "--no-children", "-g", "none", "-s", "sym")["events"]
    leaves = sum_by(parse_folded(export("folded", path, "--no-inline", *flags)), -1)
    assert sum(leaves.values()) == event[column]
    reported = {row["sym"]: row[column] for row in event["rows"]}
    assert (leaves["steady"], leaves["varied"]) == (reported["steady"], reported["varied"])


def test_folded_shows_inlined_frames_and_obeys_filters(recordings):
    stacks = parse_folded(export("folded", recordings.budgets(100, 50), "--symbols", "varied"))
    assert all("varied" in stack[-2:] for stack in stacks)
    assert any(stack[-2:] == ("varied", "spend") for stack in stacks)


def test_events_are_never_added_up(recordings):
    path = recordings.two_events()
    first = stint("export", "folded", "-i", path)
    assert f"leaves out {GETPPID}" in first.stderr
    assert first.stdout == export("folded", path, "-e", "page-faults")
    assert sum(parse_folded(export("folded", path, "-e", GETPPID)).values()) == 113
    assert len(jsonl(path, "-e", GETPPID)) == 113
    for name in FILE_FORMATS:
        assert GETPPID in stint("export", name, "-i", path, "-e", "cycles", status=1).stderr


def test_spans_weigh_their_durations(recordings):
    rows = jsonl(recordings.calls(), "--spans")
    assert collections.Counter(row["name"] for row in rows) == {"getppid": 113}
    assert all(row["result"] > 0 and not row["failed"] and row["sym"] == "leaf" for row in rows)
    total = sum(row["duration_ns"] for row in rows)
    assert sum_by(parse_folded(export("folded", recordings.calls(), "--spans")), -1) == {
        "getppid": total}
    assert sum(int(row["duration_ns"]) for row in csv_rows(recordings.calls(), "--spans")) == total
    lengths = durations(slices(recordings.calls()), "spans", "getppid")
    assert (len(lengths), round(sum(lengths) * 1000)) == (113, total)


def test_wall_clock_time_is_the_weight(recordings):
    asleep = sum_by(parse_folded(export("folded", recordings.wall())), -1)["[off-cpu]"]
    assert asleep > 150e6
    drawn = sum(durations(slices(recordings.wall()), "samples", "[off-cpu]"))
    assert drawn * 1000 == pytest.approx(asleep, rel=0.05)


@needs_go
def test_pprof_has_stacks_lines_inlines_mappings_and_labels(recordings, workload):
    path = recordings.budgets(100, 50)
    raw = pprof(path)
    assert "samples/count cpu/nanoseconds[dflt]" in raw
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", workload("budgets")).stdout)[1]
    assert f" {workload('budgets')} {build_id} [FN][FL][LN][IN]" in raw.split("Mappings\n1: ")[1]
    assert re.search(r" spend \S+/budgets.c:1[34] .*\n +steady \S+/budgets.c:20 ", raw)
    assert f"comm:[budgets] host:[{os.uname().nodename}] thread:[budgets:" in raw
    top = pprof(path, view="-top -noinlines -sample_index=samples")
    leaves = sum_by(parse_folded(export("folded", path, "--count", "--no-inline")), -1)
    assert re.search(rf"^ +{leaves['steady']} .* steady$", top, re.M)
    assert f"of {sum(leaves.values())} total" in top


@needs_go
def test_pprof_has_a_sample_type_for_each_kind_of_weight(recordings):
    top = pprof(recordings.two_events(), view=f"-top -sample_index={GETPPID}")
    assert "of 113 total" in top
    assert "spans/count delay/nanoseconds" in pprof(recordings.calls(), "--spans")
    assert "wall/nanoseconds" in pprof(recordings.wall())


def test_rows_agree_with_perf_script(recordings):
    path = recordings.paths()
    lines = perf("script", "-i", path, "-G", "--ns", "-F", "tid,time,ip").stdout.splitlines()
    expected = [(int(tid), int(re.sub(r"\D", "", when)), f"0x{ip}")
                for tid, when, ip in map(str.split, lines)]
    rows = jsonl(path)
    assert [(row["tid"], row["time_ns"], row["ip"]) for row in rows] == expected
    assert collections.Counter(row["stack"][-2] for row in rows)["via_a"] == 100
    for cells, row in zip(csv_rows(path), rows, strict=True):
        assert json.loads(cells.pop("fields")) == row.pop("fields") != {}
        assert cells.pop("stack").split(";") == row.pop("stack")
        assert cells == {key: str(value) for key, value in row.items()}


def test_rows_take_wall_clock_time_or_say_why_not(recordings, workload):
    assert "-k" in stint("export", "csv", "--tod", "-i", recordings.paths(), status=1).stderr
    before = time.time_ns()
    path = recordings.make("clock", "-k", "CLOCK_MONOTONIC", workload("paths"))
    assert before < jsonl(path, "--tod")[0]["time_ns"] < time.time_ns()


@needs("sqlite3")
def test_sqlite_reads_csv(recordings):
    export("csv", recordings.odd(), "-o", "rows.csv")
    query = ("select count(*), sum(period), sum(stack like '%;via_b;leaf'), "
             "count(distinct json_extract(fields, '$.__syscall_nr')) from rows")
    result = run("sqlite3", ":memory:", ".import --csv rows.csv rows", query)
    assert (result.stdout, result.stderr) == ("113|113|10|1\n", "")


def test_chrome_charts_samples_for_as_long_as_they_ran(recordings):
    path = recordings.budgets(100, 50)
    tracks = slices(path)
    assert [title.split()[-1] for title in tracks] == ["samples"]
    stacks = parse_folded(export("folded", path))
    for name in ("steady", "varied"):
        weight = sum(weight for stack, weight in stacks.items() if name in stack)
        assert sum(durations(tracks, "samples", name)) * 1000 == pytest.approx(weight, rel=0.25)


def test_chrome_has_states_only_if_they_were_recorded(recordings):
    assert {title.split()[-1] for title in slices(recordings.paths())} == {"events"}
    path = recordings.make("switches", "--switch-events", "sleep", "0.2", events=["cpu-clock"])
    assert max(durations(slices(path), "states", "blocked")) > 150e3
    assert slices(path, "--comms", "another") == {}


def test_convert_to_json_keeps_the_schema_of_perf(recordings):
    perf("data", "convert", "--to-json", "theirs.json", "-i", recordings.paths())
    stint("data", "convert", "--to-json", "ours.json", "-i", recordings.paths())
    ours, theirs = (json.loads(pathlib.Path(f"{name}.json").read_text())
                    for name in ("ours", "theirs"))
    # Later versions of perf add the tracepoint's fields.
    for sample in theirs["samples"]:
        for key in set(sample) - {"timestamp", "pid", "tid", "cpu", "comm", "callchain"}:
            del sample[key]
    assert ours == theirs


def test_odd_names_stay_text(recordings):
    path = recordings.odd()
    stacks = parse_folded(export("folded", path))
    assert sum_by(stacks, 0) == {ESCAPED_COMM.replace(";", "\\x3b"): 113}
    assert sum_by(stacks, -2)[ODD_FUNCTION.replace(";", "\\x3b")] == 100
    assert {row["comm"] for row in csv_rows(path)} == {"\\x3d" + ESCAPED_COMM[1:]}
    replaced = ODD_COMM.decode(errors="replace")
    assert {row["comm"] for row in jsonl(path)} == {replaced}
    assert ODD_FUNCTION in {row["stack"][-2] for row in jsonl(path)}
    assert json.loads(export("perf-json", path))["samples"][0]["comm"] == replaced
    assert all(title.startswith(replaced) for title in slices(path) or ["no track"])


@needs_go
def test_odd_names_reach_pprof(recordings):
    raw = pprof(recordings.odd())
    assert f"comm:[{ESCAPED_COMM}]" in raw and ODD_FUNCTION in raw


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_output_is_the_same_on_any_threads(recordings, name):
    path = recordings.paths(20000, 3000, 1000)
    one, many = (export(name, path, env={"STINT_THREADS": n}, text=False) for n in ("1", "5"))
    assert one == many and len(one) > 100


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_an_empty_export_says_so(recordings, name):
    result = stint("export", name, "-i", recordings.paths(), "--comms", "none", "-o", "out")
    assert "no samples to export" in result.stderr


@pytest.mark.parametrize("words, message", [
    ((), "pprof"),
    (("foldde",), "did you mean 'folded'"),
    (("pprof", "--count"), "does not take --count"),
    (("folded", "--base", "old.data"), "it is for html, svg"),
    (("folded", "--spans", "-e", "cycles"), "only one"),
    (("folded", "perf.data"), "with -i"),
    (("chrome", "-i", "a.data", "-i", "b.data"), "one recording"),
])
def test_wrong_usage(words, message):
    assert message in stint("export", *words, status=2).stderr


def test_convert_needs_one_format():
    assert "--to-json" in stint("data", "convert", status=2).stderr
    assert "--tod" in stint("data", "convert", "--to-json", "x", "--tod", status=2).stderr


def test_binary_is_kept_from_a_terminal(recordings):
    ends = pty.openpty()
    result = stint("export", "pprof", "-i", recordings.paths(), stdout=ends[1], status=2)
    for end in ends:
        os.close(end)
    assert "-o" in result.stderr


def test_output_is_private_and_never_the_input(recordings):
    shutil.copy(recordings.paths(), "perf.data")
    stint("export", "csv", "-o", "rows.csv")
    assert os.stat("rows.csv").st_mode & 0o777 == 0o600
    assert "own input" in stint("export", "csv", "-o", "./perf.data", status=2).stderr


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_a_failed_write_leaves_the_older_file(recordings, name):
    pathlib.Path("out").write_text("older")
    stint("export", name, "-i", recordings.paths(), "-o", "out", status=1,
          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)))
    assert os.listdir() == ["out"] and pathlib.Path("out").read_text() == "older"


@pytest.mark.parametrize("name", ["jsonl", "ctf"])
def test_a_signal_leaves_nothing(name):
    command = [STINT, "export", name, "-i", "-", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        status = pathlib.Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            caught = int(re.search(r"SigCgt:\s*(\w+)", status.read_text())[1], 16)
            if caught >> (signal.SIGTERM - 1) & 1:
                break
            time.sleep(0.01)
        assert len(os.listdir()) == 1
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert os.listdir() == []


def test_a_cut_recording_is_exported_as_damaged(recordings):
    whole = recordings.paths().read_bytes()
    pathlib.Path("cut.data").write_bytes(whole[:8000])
    assert 0 < sum(parse_folded(export("folded", "cut.data", status=3)).values()) < 113


def test_merged_parts_equal_the_whole(workload):
    """A stream is cut into parts that each keep all of its records but the samples."""
    stream = perf("record", "-q", "-N", "--no-bpf-event", "-g", "-e", "page-faults", "-c", 1,
                  "-o", "-", workload("paths"), text=False).stdout
    parts, at, samples = [bytearray(stream[:16]) for _ in range(3)], 16, 0
    while at < len(stream):
        record = stream[at:at + int.from_bytes(stream[at + 6:at + 8], "little")]
        is_sample = int.from_bytes(record[:4], "little") == 9
        samples += is_sample
        for part in [parts[samples % 3]] if is_sample else parts:
            part += record
        at += len(record)
    pathlib.Path("whole.data").write_bytes(stream)
    os.mkdir("parts")
    for number, part in enumerate(parts):
        pathlib.Path(f"parts/{number}.data").write_bytes(part)
    assert sum(parse_folded(export("folded", "parts")).values()) == samples > 20
    assert export("folded", "parts") == export("folded", "whole.data")
    assert (stint_json("report", "-i", "parts")["events"]
            == stint_json("report", "-i", "whole.data")["events"])
    if GO:
        assert pprof("parts").split("Samples:")[1] == pprof("whole.data").split("Samples:")[1]


def test_host_and_file_tell_recordings_apart(recordings):
    host = os.uname().nodename
    other = "x" * len(host)
    data = recordings.paths(7, 0, 0).read_bytes()
    padded = (64 * (len(host) // 64 + 1)).to_bytes(4, "little")
    pathlib.Path("b.data").write_bytes(
        data.replace(padded + host.encode() + b"\0", padded + other.encode() + b"\0"))
    shutil.copy(recordings.paths(), "a.data")
    event, = stint_json("report", "-i", ".", "--sort", "host,file", "-g", "none")["events"]
    assert [(row["host"], os.path.basename(row["file"]), row["samples"])
            for row in event["rows"]] == [(host, "a.data", 113), (other, "b.data", 7)]
    assert collections.Counter(row["host"] for row in jsonl(".")) == {host: 113, other: 7}


@needs_corpus
def test_the_corpus_gives_well_formed_exports():
    checked = 0
    for path in [path for path in sorted(CORPUS.glob("*.data")) if path.stat().st_size < 100000]:
        for name in ("chrome", "perf-json", "jsonl"):
            result = stint("export", name, "-f", "-i", path, status=None)
            assert result.returncode in (0, 1, 3), path
            if result.returncode != 1:
                texts = result.stdout.split("\n")[:-1] if name == "jsonl" else [result.stdout]
                checked += len([json.loads(text) for text in texts])
    assert checked
