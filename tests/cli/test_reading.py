"""Every shape of perf.data gives the samples that were put in."""

import collections
import json
import pathlib
import random

import pytest

import synth
from reading import FLAT, GETPPID, codes, counts, report, script, tally
from support import CORPUS, ROOT, needs, needs_corpus, needs_root, perf, stint, stint_json
from synth import CALLCHAIN, USUAL, Event, Synth, address

pytestmark = pytest.mark.sanitize
FIXTURES = ROOT / "tests" / "fixtures"
EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {}


def times(*words, **options):
    lines = script("-F", "time", "--ns", *words, **options)
    return [int(line.rstrip(":").replace(".", "")) for line in lines]


def both_ways(s, *records):
    """Options that read these records from a file, and from a pipe."""
    s.write(*records)
    pathlib.Path("piped.data").write_bytes(s.pipe(*records))
    return [], ["-i", "piped.data"]


def through_pipe(data, *words):
    return stint(*words, "-i", "-", input=data, text=False).stdout.decode()


@needs_corpus
@pytest.mark.parametrize("name", EXPECTED or ["absent"])
def test_corpus(name):
    expected, source = EXPECTED[name], ("-f", "-i", CORPUS / name)
    status = 3 if name == "lpd-pipe-zstd2-6.16.data" else 0
    printed = stint("script", *source, "-F", "tid", "-G", "--no-itrace", status=status).stdout
    assert len(printed.splitlines()) == expected["samples"]
    table = (*source, *FLAT, "--no-branch-stack", "--sort", "comm,dso")
    document = stint_json("report", *table, status=status)
    text = stint("report", "--stdio", *table, "-n", "-q", "-t", "\t", status=status).stdout
    for column, key in (2, "comm"), (3, "dso"):
        sums = collections.Counter()
        for cells in (line.split("\t") for line in text.splitlines() if line):
            sums[cells[column]] += int(cells[1])
        assert sums == tally(document, key) == (expected[key] or {})


@pytest.mark.arm64
@pytest.mark.parametrize(
    "name, key, expected",
    [
        ("plain", "sym", {"inner": 4}),
        ("zstd", "sym", {"inner": 4}),
        ("pipe", "sym", {"inner": 4}),
        ("stacks", "stack", {"_start;outer;inner": 4}),
        ("jit", "sym", {"generated_spin": 14, "inner": 3}),
        ("wall", "sym", {"[off-cpu]": 1, "inner": 4}),
        ("tracepoints", "name", {"raw_syscalls:sys_enter": 7, "raw_syscalls:sys_exit": 7}),
    ],
)
def test_recordings_of_the_first_release(name, key, expected):
    source = ("-f", "-i", FIXTURES / f"{name}.data", "--archive", FIXTURES / "tiny.tar.bz2")
    assert counts(key, *source) == expected
    assert len(script(*source, "-F", "tid")) == sum(expected.values())


@pytest.mark.arm64
def test_a_recording_with_a_named_frame_and_a_warning():
    source = ("-f", "-i", FIXTURES / "unsampled.data")
    assert counts("sym", *source) == {"[unsampled]": 16}
    assert [each["code"] for each in stint_json("report", *source)["warnings"]] == ["privileged"]


@pytest.mark.arm64
def test_a_recording_with_wakers_and_a_command_line():
    source = ("-f", "-i", FIXTURES / "wakers.data")
    assert counts("waker", *source)["[timer]"] == 1
    assert list(counts("cmdline", *source)) == ["./tiny"]
    assert counts("sym", *source, "--critical-path") == counts("sym", *source)


@pytest.mark.arm64
def test_a_recording_with_a_languages_frames():
    source = ("-f", "-i", FIXTURES / "python.data", "--no-native")
    assert counts("stack", *source) == {"<module> (tiny.py:1);Order.price": 1}
    assert counts("srcline", *source) == {"tiny.py:6": 1}


@pytest.mark.arm64
def test_a_recording_of_a_functions_calls():
    source = ("-f", "-i", FIXTURES / "calls.data")
    (row,) = stint_json("spans", *source)["rows"]
    assert (row["name"], row["count"], row["total_ns"]) == ("inner", 1, 22979790)


@pytest.mark.arm64
def test_a_recording_with_the_paths_of_descriptors():
    rows = stint_json("spans", "-f", "-i", FIXTURES / "paths.data", "--syscalls", "--by", "fd")
    counted = {row["name"]: row["count"] for row in rows["rows"]}
    assert counted == {"[no descriptor]": 9, "3</tmp/perf-7272.map>": 1}


def test_extension_records_as_the_format_describes_them():
    s = Synth(Event(fields=USUAL | CALLCHAIN | synth.WEIGHT))
    named, fault = 0x7E57000000000008 + 16 * 3, 0o21
    data = s.pipe(
        s.extension(4, s.pack("Q", 0)),
        s.extension(9, s.pack("Q", 0)),
        s.extension(10, s.pack("II", 3, 42) + b"handle\0app\0app.py\0"),
        s.extension(11, s.pack("I", fault) + b"the runtime hid them\0"),
        s.extension(12, b"some_code\0something is missing\0"),
        s.round(),
        s.sample(
            1, 7, named, chain=[synth.CONTEXT_USER, named], weight=25, mode=2 | 1 << 6 | 2 << 3
        ),
    )
    pathlib.Path("perf.data").write_bytes(data)
    assert counts("stack") == {"[truncated];handle": 25}
    result = stint("report", "--stdio", "--sort", "dso,srcline")
    assert "app.py:42" in result.stdout
    assert "the runtime hid them" in result.stderr and "something is missing" in result.stderr


def test_tracepoint_fields_of_the_first_release():
    lines = script("-f", "-i", FIXTURES / "tracepoints.data", "-F", "trace")
    assert lines.count("NR 110 = 3489") == 5


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("framing", [None, synth.COMPRESSED, synth.COMPRESSED2])
def test_containers_agree(order, framing):
    s = Synth(Event(fields=USUAL | CALLCHAIN), Event("faults"), order=order)
    data = s.process(7, "job", ["leaf", "root"]) + b"".join(
        s.stack(time, 7, [0, 1], event=time % 2, period=time) for time in range(1, 41)
    )
    if framing:
        data = s.compressed(synth.zstd_stream(data), 77, framing)
    words = ("script", "-F", "comm,period,event,ip,sym")
    expected = " ".join(
        f"job {time} faults: 10000010 leaf job {time + 1} cpu-clock: 10000010 leaf 10000110 root"
        for time in range(1, 41, 2)
    ).split()
    for container in s.file(data), s.pipe(data):
        pathlib.Path("perf.data").write_bytes(container)
        assert stint(*words).stdout.split() == expected
        assert through_pipe(container, *words).split() == expected


def test_a_folder_of_streams_is_merged_by_time():
    s, folder = Synth(), pathlib.Path("perf.data")
    folder.mkdir()
    s.write(s.comm(0, 7, "job"), path=folder / "data")
    for stream in range(3):
        data = b"".join(s.sample(time, 7, 1) for time in range(1 + stream, 301, 3))
        packed = s.compressed(synth.zstd_stream(data))
        (folder / f"data.{stream}").write_bytes(packed if stream == 1 else data)
    assert times() == list(range(1, 301))
    assert counts("comm") == {"job": 300}


@needs("perf")
@needs_root
@pytest.mark.parametrize("flags", [["--threads"], ["--threads", "-z"], ["-z"]], ids=" ".join)
def test_what_perf_writes(workload, flags):
    perf("record", "--no-bpf-event", *GETPPID, *flags, "-g", workload("paths"))
    assert sorted(counts("tid").values()) == [3, 10, 100]
    assert counts("sym") == {"leaf": 113}


def test_deferred_chains_join_their_samples():
    s = Synth(Event(fields=USUAL | CALLCHAIN, flags=synth.SAMPLE_ID_ALL | synth.DEFER_CALLCHAIN))

    def sample(time, cookie):
        return s.sample(time, 7, address(0), chain=[synth.CONTEXT_DEFERRED, cookie])

    records = [s.process(7, "job", "abc"), sample(1, 50), sample(2, 50), sample(3, 51)]
    records += [s.round(), s.round(), s.round(), s.deferred(9, 7, 50, [address(0), address(1)])]
    records += [s.deferred(9, 7, 51, [address(0), address(2)]), sample(10, 52)]
    for source in both_ways(s, *records):
        assert counts("stack", *source) == {"b;a": 2, "c;a": 1, "[truncated];a": 1}


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("lost", [[], [0]])
def test_a_group_read_gives_each_counter_its_growth(order, lost):
    layout = synth.READ_ID | synth.READ_GROUP | synth.READ_LOST * len(lost)
    s = Synth(*(Event(name, USUAL | synth.READ, layout) for name in "ab"), order=order)
    totals = enumerate([(10, 5), (25, 5), (26, 9)], 1)
    records = [s.sample(t, 7, 1, counters=[2, a, 1, *lost, b, 2, *lost]) for t, (a, b) in totals]
    for source in both_ways(s, *records):
        assert script(*source, "-F", "period,event") == ["10 a:", "5 b:", "15 a:", "1 a:", "4 b:"]


def test_unknown_records_and_aux_data_are_skipped_with_a_notice():
    s = Synth()
    decoy = s.sample(2, 9, 1) * 4
    aux = s.record(synth.AUXTRACE, s.words([len(decoy), 0, 0, 0, 0])) + decoy
    records = [s.sample(1, 7, 1), s.record(40, bytes(8)), aux, s.record(200), s.sample(3, 7, 1)]
    for source in both_ways(s, *records):
        result = stint("report", *source, "--json", "--sort", "comm")
        assert tally(json.loads(result.stdout), "comm") == {":7": 2}
        assert "2 records of unknown types" in result.stderr
        assert f"{len(decoy)} bytes of AUX" in result.stderr


def test_losses_and_throttling_are_shown():
    s = Synth()
    s.write(s.sample(1, 7, 1), s.lost(2, 30), s.side(synth.THROTTLE, bytes(24), 3, 7, 7))
    document = stint_json("report", *FLAT, "--sort", "comm")
    assert (document["lost"], codes(document)) == (30, {"lost", "throttled"})
    assert "# Total Lost Samples: 30\n" in stint("report").stdout
    assert script("--show-lost-events", "-F", "tid")[-1] == "0 PERF_RECORD_LOST lost 30"


def test_without_times_the_order_of_the_file_counts():
    s = Synth(Event(fields=synth.IP | synth.TID, flags=0))
    sample = s.sample(0, 7, 1)
    for source in both_ways(s, s.comm(0, 7, "a"), sample, s.comm(0, 7, "b"), sample, sample):
        assert script(*source, "-F", "comm,period") == ["a 1000", "b 1000", "b 1000"]


def test_rounds_overlap_and_records_come_late():
    s, chance = Synth(), random.Random(1)
    records, moments = [s.comm(0, 7, "before")], []
    for start in range(1000, 9000, 1000):
        for cpu in range(3):
            run = sorted(chance.sample(range(start, start + 1900), 50))
            records += [s.sample(time, 7, 1, cpu=cpu) for time in run]
            moments += run
        records += [s.comm(4000, 7, "after")] * (start == 4000) + [s.round()]
    moments.append(5)
    for source in both_ways(s, *records, s.sample(5, 7, 1)):
        assert times(*source) == sorted(moments)
        before = sum(time < 4000 for time in moments)
        assert counts("comm", *source) == {"before": before, "after": len(moments) - before}


def test_a_record_that_misses_its_window_of_a_pipe_is_still_counted():
    s = Synth()
    rounds = [s.sample(time, 7, 1) * 20000 + s.round() for time in range(100, 120)]
    data = s.pipe(*rounds, s.comm(2, 8, "late"), s.sample(3, 8, 1))
    sums = tally(json.loads(through_pipe(data, "report", "--json", "--sort", "tid")), "tid")
    assert sums == {7: 400000, 8: 1}


def test_one_giant_round_through_a_pipe():
    """It is too large for memory, and its earliest records come last."""
    s = Synth(Event(fields=USUAL | CALLCHAIN))
    data = s.pipe(*(s.stack(time, 7, [0] * 100) * 1000 for time in range(70, 0, -1)))
    lines = through_pipe(data, "script", "-F", "time", "--ns").split()
    assert lines == [f"0.{time:09}:" for time in range(1, 71) for _ in range(1000)]


def test_fork_exec_and_reuse():
    s = Synth()
    story = [
        (s.comm(1, 7, "shell") + s.mmap(1, 7, "/no/shell"), 7, "shell (/no/shell)"),
        (s.fork(3, 7, 8), 8, "shell (/no/shell)"),
        (s.mmap(5, 7, "/no/plugin", size=0x1000), 7, "shell (/no/plugin)"),
        (b"", 8, "shell (/no/shell)"),
        (s.comm(9, 8, "tool", is_exec=True), 8, "tool ([unknown])"),
        (s.mmap(11, 8, "/no/tool"), 8, "tool (/no/tool)"),
        (s.exit(13, 8), 8, "tool (/no/tool)"),
        (s.fork(15, 7, 8), 8, "shell (/no/plugin)"),
        (s.fork(17, 99, 8), 8, ":8 ([unknown])"),
        (b"", 9, ":9 ([unknown])"),
    ]
    samples = [s.sample(2 * step + 2, pid, address(0)) for step, (_, pid, _) in enumerate(story)]
    for source in both_ways(s, *samples, *(change for change, _, _ in story)):
        lines = script(*source, "-F", "comm,ip,dso")
        assert [line.replace(" 10000010", "") for line in lines] == [line for *_, line in story]


def test_threads_share_mappings_and_have_their_own_names():
    s = Synth()
    s.write(
        s.process(7, "main", ["work"]),
        s.fork(1, 7, 7, tid=8),
        s.sample(2, 7, address(0), tid=8),
        s.comm(3, 7, "helper", tid=8),
        s.sample(4, 7, address(0), tid=8) * 2,
        s.sample(5, 7, address(0)),
    )
    assert counts("comm") == {"main": 2, "helper": 2}
    assert report("--sort", "tgid,pid,sym") == [
        "75.00% 7:main 8:helper [.] work",
        "25.00% 7:main 7:main [.] work",
    ]


def test_kernel_names_from_a_copy_of_kallsyms():
    s, text = Synth(), 0xFFFFFFFF81000000
    body = s.pack("iiQQQ", -1, 0, text, 1 << 20, text) + synth.padded("[kernel.kallsyms]_text")
    s.write(s.side(1, body, 0, 0, 0, synth.KERNEL), s.sample(1, 0, text + 0x110, mode=synth.KERNEL))
    names = ["_text", "idle_here", "_etext"]
    pathlib.Path("k").write_text("".join(f"{text + 256 * i:x} T {names[i]}\n" for i in range(3)))
    assert report("--kallsyms", "k") == ["100.00% swapper [kernel.kallsyms] [k] idle_here"]


@pytest.mark.parametrize(
    "contents, message",
    [(None, "stint record"), (b"", "is empty"), (b"some text\n" * 50, "not a perf.data")],
)
def test_what_is_no_recording(contents, message):
    if contents is not None:
        pathlib.Path("perf.data").write_bytes(contents)
    for command in "report", "script", "evlist":
        assert message in stint(command, status=1).stderr
