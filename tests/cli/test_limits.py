"""Past a stated limit there is a quick refusal or a visible bucket, within 2 GB of addresses."""

import json
import os
import pathlib
import subprocess

import pytest

import synth
from reading import FLAT, codes, script, tally
from shapes import SHAPES, STACKS
from support import STINT, run
from synth import Event, Synth

ULIMIT = ("bash", "-c", 'ulimit -v 2000000 -t 30 && exec "$@"', "-")


def confined(data, *words, **options):
    pathlib.Path("perf.data").write_bytes(data)
    return run(*ULIMIT, STINT, *words, env={"STINT_THREADS": "16"}, **options)


def rows(data, *words):
    return json.loads(confined(data, "report", "--json", *words).stdout)["events"][0]["rows"]


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_shapes(shape):
    data, samples = SHAPES[shape](1500)
    document = json.loads(confined(data, "report", "--json", *FLAT).stdout)
    assert sum(tally(document, "dso").values()) == len(script("-F", "tid")) == samples
    assert "[unknown]" not in tally(document, "dso") or shape in ("events", "rounds")
    assert shape != "machine" or set(tally(document, "sym").values()) == {1}


def test_a_small_table_among_many_has_its_own_rows():
    count = 1500
    s = Synth(*(Event(f"event{n}", fields=synth.USUAL | synth.CALLCHAIN) for n in range(count)))
    samples = (s.stack(n + 1, 7, [n + 1, 0, 0], event=n) for n in range(count))
    data = s.pipe(s.process(7, "app", [f"f{n}" for n in range(count + 1)]), *samples)
    for words, kept in ((), range(count)), (("--symbols", "f8"), [7]):
        document = json.loads(confined(data, "report", "--json", *words).stdout)
        found = [sorted(row["sym"] for row in event["rows"]) for event in document["events"]]
        assert [names for names in found if names] == [["f0", f"f{n + 1}"] for n in kept]


@pytest.mark.parametrize("container", ["file", "pipe"])
def test_an_ordinary_recording_on_many_threads(container):
    s = STACKS
    samples = (s.stack(n, 7, [n % 3] * (n % 50 + 1)) * 100 + s.round() for n in range(1, 1001))
    data = getattr(s, container)(s.process(7, "app", "abc"), *samples)
    assert sum(row["samples"] for row in rows(data)) == 100000
    assert len(confined(data, "script", "-G").stdout.splitlines()) == 100000


def write_large(megabytes):
    """Gives its number of samples, which all have one stack."""
    samples = STACKS.stack(1, 7, [0, 1, 2] * 30) * 1000
    repeats = (megabytes << 20) // len(samples)
    STACKS.write(STACKS.process(7, "app", "abc"), samples * repeats)
    return 1000 * repeats


def test_a_large_file_does_not_stay_in_memory():
    samples = write_large(120)
    result = run("/usr/bin/time", "-f", "%M", STINT, "report", "--json", env={"STINT_THREADS": "2"})
    assert sum(tally(json.loads(result.stdout), "sym").values()) == samples
    assert int(result.stderr.split()[-1]) < 50 << 10


@pytest.mark.parametrize("prefix", [(), ULIMIT], ids=["mapped", "copied"])
def test_a_file_that_shrinks_while_it_is_read(prefix):
    write_large(40)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*prefix, STINT, "script", "-F", "tid,ip"], **pipes) as reader:
        reader.stdout.read(1)
        os.truncate("perf.data", 1 << 20)
        said = reader.communicate()[1]
    assert reader.returncode == 1 and b"while it was being read" in said


def test_compressed_data_that_expands_without_end():
    """Bytes of 0x08 are records of an unknown type."""
    s = Synth()
    data = s.file(s.compressed(synth.zstd_stream(repeats=10**6), 60000))
    assert "expands past the limit" in confined(data, "report", status=1).stderr


@pytest.mark.parametrize(
    "container, count, status", [("pipe", 65535, 0), ("pipe", 65536, 1), ("file", 65540, 1)]
)
def test_number_of_events(container, count, status):
    s = Synth(*[Event()] * count)
    result = confined(getattr(s, container)(s.sample(1, 7, 1)), "script", status=status)
    assert ("more events than the limit of 65535" in result.stderr) == bool(status)


def test_the_largest_record_has_the_deepest_stack():
    s = STACKS
    sample = s.stack(1, 7, [0, 1] * 4091)
    assert len(sample) == 65528
    data = s.file(s.process(7, "app", "ab"), sample)
    (row,) = rows(data, "--sort", "comm")
    assert len(row["chains"][0]["frames"]) == 8182
    assert confined(data, "report", "--no-children").stdout.count(" b\n") == 4091


def test_long_names_are_cut():
    s = Synth(Event("e" * 60000))
    data = s.pipe(s.process(7, "c" * 60000, ["f" * 10**6]), s.sample(1, 7, synth.address(0)))
    words = confined(data, "script", "-F", "comm,event,ip,sym").stdout.split()
    assert [len(word) for word in words] == [256, 4096 + 1, 8, 16384]


@pytest.mark.parametrize("offset", [16, 24, 32, 40, 48, 104 + 8 + 136])
def test_sizes_in_the_header_are_not_believed(offset):
    s = Synth()
    data = bytearray(s.file(s.sample(1, 7, 1)))
    data[offset : offset + 8] = s.words([2**62])
    result = confined(data, "report", status=None)
    assert result.returncode in (1, 3) and ("damaged" in result.stderr or "trunc" in result.stderr)


def test_distinct_stacks_overflow_into_a_bucket():
    """Compressed, so that half a gigabyte of frames takes little room."""
    s, count = STACKS, 17000
    head = s.stack(1, 7, [0] * 8001)[: -8 * 7999]
    run_of_frames = (8 * 7999 << 3 | 2).to_bytes(3, "little") + b"\x08"
    records = [s.compressed(synth.zstd_stream())]
    for n in range(count):
        start = head[:32] + s.words([n + 1]) + head[40:-8] + s.words([n])
        stored = (len(start) << 3).to_bytes(3, "little") + start
        records += [s.compressed(stored + run_of_frames), s.round()]
    data = s.pipe(*records)
    words = ("report", "--json", "--no-children", "--max-stack", "1", "-s", "sym")
    document = json.loads(confined(data, *words).stdout)
    sums = tally(document, "sym")
    assert sum(sums.values()) == count and 0 < sums["[too many stacks]"] < 1000
    assert "limit" in codes(document)
