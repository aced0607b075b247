"""report's columns, hierarchies and groups, and the keys that are worked out for each sample."""

import collections
import random
import re

import pytest

import synth
from reading import FLAT, content, report, script
from support import CORPUS, needs, needs_corpus, needs_root, perf, stint, stint_json
from synth import CALLCHAIN, CGROUP, CONTEXT_SWITCH, SAMPLE_ID_ALL, USUAL, Event, Synth, address

pytestmark = pytest.mark.sanitize
NAMES = ["leaf", "left", "right", "main"]
MS = 10**6


@pytest.fixture
def known():
    """Ten samples of 10 each, 50 ms apart; and three faults."""
    fields = USUAL | CALLCHAIN | CGROUP
    s = Synth(Event(fields=fields), Event("page-faults", fields, config=2))
    plan = [(7, [0, 1, 3])] * 5 + [(7, [2, 3])] * 3 + [(9, [1, 3])] * 2
    samples = [
        s.stack(1000 * MS + n * 50 * MS, pid, path, period=10, cgroup=pid)
        for n, (pid, path) in enumerate(plan)
    ]
    faults = [s.stack(2000 * MS, 7, path, event=1) for path in ([3], [3], [0, 1, 3])]
    tasks = s.process(7, "app", NAMES) + s.process(9, "tool", NAMES) + s.cgroup(7, "/web")
    s.write(tasks, *samples, *faults)


@pytest.mark.parametrize(
    "words, expected",
    [
        ("-e page-faults -s sym", "66.67% [.] main|33.33% [.] leaf"),
        ("-F sym,sample", "[.] leaf 5|[.] left 2|[.] right 3"),
        ("-F period,comm", "80 app|20 tool"),
        ("-F overhead", "100.00%"),
        ("-F overhead_children,sym --percent-limit 60", "80.00% [.] main"),
        ("-F +sample -s comm", "80.00% 8 app|20.00% 2 tool"),
        ("-F overhead,sym -s comm --pid 7", "50.00% [.] leaf app|30.00% [.] right app"),
        ("-s comm --show-cpu-utilization", "80.00% 0.00% 80.00% app|20.00% 0.00% 20.00% tool"),
        ("-s sym --pid 7 --percentage relative", "62.50% [.] leaf|37.50% [.] right"),
        ("-s cgroup", "80.00% /web|20.00% [unknown]"),
        ("-s time --time-quantum 400ms", "60.00% 1.200000|40.00% 0.800000"),
        ("-s time,overhead --time-quantum 400ms", "40.00% 0.800000|60.00% 1.200000"),
        ("-s time --time-quantum 1s --ns", "100.00% 1.000000000"),
        ("-s comm -p left|main", "50.00% app left|30.00% app main|20.00% tool left"),
        ("-s parent -p right", "70.00% [other]|30.00% right"),
        ("-s parent -p right -x", "30.00% right"),
        (
            "-s comm,sym -H",
            "80.00% app|50.00% [.] leaf|30.00% [.] right|20.00% tool|20.00% [.] left",
        ),
        ("-s comm,sym -H --percent-limit 40 -t ;", "80.00%;app;|50.00%;app;[.] leaf"),
        ("-s {comm,cgroup},sym -H --tid 9", "20.00% tool [unknown]|20.00% [.] left"),
        ("-s sym -v --symbols left", "20.00% 0x10000100 [.] left"),
    ],
)
def test_table(known, words, expected):
    assert report(*FLAT, "-e", "cpu-clock", *words.split()) == expected.split("|")


def test_a_group_sets_events_side_by_side(known):
    assert report(*FLAT, "--group", "-n", "-s", "sym") == [
        "50.00% 33.33% 5 1 [.] leaf",
        "30.00% 0.00% 3 0 [.] right",
        "20.00% 0.00% 2 0 [.] left",
        "0.00% 66.67% 0 2 [.] main",
    ]


def test_json_has_the_keys_as_numbers(known):
    (event,) = stint_json("report", *FLAT, "-e", "cpu-clock", "-s", "time,overhead")["events"]
    assert [row["time_ns"] for row in event["rows"]] == [n * 100 * MS for n in range(10, 15)]


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("-e cycles", 1, "choose from cpu-clock, page-faults"),
        ("-s weight", 1, "record with -W"),
        ("-s symbol_size", 2, "not in stint"),
        ("--latency", 1, "record with --switch-events"),
        ("-b", 1, "record with -b"),
        ("--mem-mode", 1, "record with -d"),
        ("-x", 2, "--parent"),
        ("-H --json", 2, "--hierarchy"),
        ("-H -F overhead_children,sym", 2, "children"),
        ("-F ,", 2, "no field"),
        ("--time-quantum 0", 2, "10ms"),
    ],
)
def test_what_cannot_be_shown(known, words, status, message):
    assert message in stint("report", *words.split(), status=status).stderr


def test_a_tracepoints_field_goes_before_a_key_of_its_name():
    s = Synth(synth.tracepoint(b"shop:sell", [(b"int weight", 4), (b"int latency", 4)]))
    s.write_pipe(s.sample(1, 7, 0, raw=s.pack("ii", 12, 34)))
    assert report("-s", "weight,latency") == ["100.00% 12 34"]


@pytest.mark.parametrize(
    "words, coloured", [("", False), ("--stdio-color", True), ("--stdio-color auto", False)]
)
def test_colour(known, words, coloured):
    assert ("\033[31m" in stint("report", *words.split(), "--stdio").stdout) == coloured


@pytest.mark.parametrize("seed", range(3))
def test_each_level_of_a_hierarchy_adds_up(seed):
    chance, s = random.Random(seed), Synth()
    samples = [
        s.sample(n, chance.choice([7, 9]), address(chance.randrange(4)), cpu=chance.randrange(3))
        for n in range(1, 300)
    ]
    s.write(s.process(7, "app", NAMES), s.process(9, "tool", NAMES), *samples)
    keys = chance.sample(["comm", "cpu", "sym"], 3)
    lines = report("-H", "-t", "\t", "-F", "sample," + ",".join(keys))
    flat = [report("-t", "\t", "-F", "sample," + ",".join(keys[:n])) for n in (1, 2, 3)]
    assert sorted(lines) == sorted(sum(flat, []))


@pytest.mark.threads
@pytest.mark.parametrize("threads", ["1", "3"])
def test_latency_shares_time_among_the_running_threads(threads):
    """One thread works alone for a unit of time, four work for another, and one is alone again."""
    s = Synth(Event(flags=SAMPLE_ID_ALL | CONTEXT_SWITCH))
    clock = iter(range(1, 10**6))

    def work(function, *tids):
        return [s.sample(next(clock), 7, address(function), tid=t, period=12) for t in tids * 1500]

    records = work(1, 7) + [s.switch(next(clock), 7, tid, False) for tid in (8, 9, 10)]
    records += work(0, 7, 8, 9, 10)
    records += [s.switch(next(clock), 7, tid, True) for tid in (8, 9)]
    records += [s.fork(next(clock), 7, 7, tid=10, kind=synth.EXIT), *work(1, 7)]
    s.write(s.process(7, "app", NAMES), *records)
    options = {"env": {"STINT_THREADS": threads}}
    assert report("--latency", "-s", "sym", **options) == [
        "66.67% 33.33% [.] left",
        "33.33% 66.67% [.] leaf",
    ]
    assert report("-s", "parallelism", **options) == ["66.67% 4", "33.33% 1"]
    assert report("-s", "sym", "--parallelism", "2-8", **options) == ["66.67% [.] leaf"]
    rows = stint_json("report", "--latency", "-s", "sym", **options)["events"][0]["rows"]
    assert [round(row["latency_percent"]) for row in rows] == [67, 33]


def test_an_idle_cpu_has_no_latency():
    s = Synth(Event(flags=SAMPLE_ID_ALL | CONTEXT_SWITCH))
    s.write(s.sample(1, 7, 0, period=10), s.sample(2, 0, 0, period=10, cpu=1))
    assert report("-F", "latency,overhead,cpu") == ["100.00% 50.00% 000", "0.00% 50.00% 001"]


@needs_root
def test_a_wait_is_spread_over_its_time():
    stint("record", "-N", "--wall", "--", "sleep", "0.3")
    rows = stint_json("report", *FLAT, "-e", "wall-clock", "-s", "time", "--time-quantum", "50ms")
    periods = [row["period"] for row in rows["events"][0]["rows"]]
    assert periods.count(50 * MS) >= 4


@pytest.fixture(scope="module")
def recorded(workload, tmp_path_factory):
    path = tmp_path_factory.mktemp("columns") / "perf.data"
    words = "-N --all-cgroups -c 1 -e {syscalls:sys_enter_getppid,syscalls:sys_exit_getppid}"
    program = (workload("paths", "-static"), 30, 20, 10)
    perf("record", "--no-bpf-event", "-o", path, *words.split(), *program)
    return path


@needs("perf")
@needs_root
@pytest.mark.parametrize(
    "words",
    [
        "--group -n -s pid,sym",
        "--no-group --hierarchy -s comm,pid,sym",
        "--no-group -F sample,period,pid",
        "--no-group -s time,cgroup --time-quantum 1s",
        "--no-group -s comm,pid --comms paths --percentage relative",
    ],
)
def test_tables_equal_perfs(recorded, words):
    words = ("report", "--stdio", "-i", recorded, *words.split())
    assert sorted(content(stint(*words).stdout)) == sorted(content(perf(*words).stdout))


@needs("perf")
@needs_corpus
@pytest.mark.parametrize("name", ["q-callgraph-3.8", "q-branch-4.14"])
def test_the_dump_has_perfs_samples(name):
    def samples(text):
        return collections.Counter(re.findall(r"\]: (PERF_RECORD_SAMPLE.*)", text))

    words = ("report", "-D", "-f", "-i", CORPUS / f"{name}.data")
    assert samples(stint(*words).stdout) == samples(perf(*words).stdout) != {}


def test_the_dump_has_each_record_at_its_place(known):
    text = stint("report", "-D").stdout
    with open("perf.data", "rb") as file:
        records = [(hex(at), hex(size), str(kind)) for at, kind, size in synth.walk(file.read())]
    assert re.findall(r"^(0x\w+) \[(0x\w+)\]: event: (\d+)$", text, re.M) == records
    assert "PERF_RECORD_CGROUP cgroup: 7 /web" in text and text == stint("script", "-D").stdout


def test_the_dump_looks_inside_compressed_records():
    s = Synth()
    samples = b"".join(s.sample(n, 7, n) for n in range(1, 99))
    data = s.pipe(s.compressed(synth.zstd_stream(samples)))
    text = stint("report", "-D", "-i", "-", input=data, text=False).stdout.decode()
    assert re.findall(r"PERF_RECORD_SAMPLE.* 7/7: (\w+)", text) == [hex(n) for n in range(1, 99)]


@pytest.mark.threads
@pytest.mark.parametrize("flag", ["--reltime", "--deltatime"])
def test_relative_times(flag):
    s, times = Synth(), [10**9 + n * n for n in range(20000)]
    s.write(*(s.sample(time, 7 + n % 2, 0) for n, time in enumerate(times)))
    kept = times[1::2]
    bases = [kept[0]] * len(kept) if flag == "--reltime" else kept[:1] + kept
    lines = script("-F", "tid,time", "--ns", "--tid", "8", flag, env={"STINT_THREADS": "3"})
    assert lines == [f"8 0.{time - base:09}:" for time, base in zip(kept, bases)]


def test_refusals_name_the_nearest_thing():
    assert "export html" in stint("script", "report", "flamegraph", "--foo", status=2).stderr
    assert "one of them" in stint("script", "--reltime", "--deltatime", status=2).stderr


@needs("perf")
def test_a_file_of_counts_is_called_that():
    perf("stat", "record", "-o", "perf.data", "-e", "task-clock:u", "true")
    for words in ("report", "script", "export folded"):
        assert "'perf stat record'" in stint(*words.split(), status=1).stderr
    assert "STAT_CONFIG" in stint("report", "--stats").stdout
