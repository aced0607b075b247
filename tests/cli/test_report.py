"""report's tables and call chains."""

import collections
import json
import os
import pathlib
import random
import re

import pytest

import synth
from reading import FLAT, GETPPID, codes, content, counts, entries, forks, report, stacks
from support import NOBODY, needs, needs_root, perf, stint, stint_json
from synth import CALLCHAIN, USUAL, Event, Synth

STACKS = Synth(Event(fields=USUAL | CALLCHAIN))
NAMES = ["leaf", "left", "right", "main"]


@pytest.fixture
def known():
    """Ten samples of 10 each, a second apart, in two processes."""
    s = STACKS
    plan = [(7, 7, [0, 1, 3])] * 5 + [(7, 8, [0, 2, 3])] * 3 + [(9, 9, [1, 1, 3])] * 2
    samples = [
        s.stack(second * 10**9, pid, path, tid=tid, cpu=tid - 7, period=10)
        for second, (pid, tid, path) in enumerate(plan, 1)
    ]
    tasks = s.process(7, "app", NAMES) + s.fork(0, 7, 7, tid=8) + s.process(9, "tool", NAMES)
    s.write(tasks, *samples, features={synth.HOSTNAME: s.string("alpha")})


@pytest.mark.parametrize(
    "words, expected",
    [
        ("", ["80.00% app [JIT] tid 7 [.] leaf", "20.00% tool [JIT] tid 9 [.] left"]),
        ("-s comm -n --show-total-period", ["80.00% 8 80 app", "20.00% 2 20 tool"]),
        ("-s pid", ["50.00% 7:app", "30.00% 8:app", "20.00% 9:tool"]),
        ("-s tid", ["50.00% 7:app", "30.00% 8:app", "20.00% 9:tool"]),
        ("-s tgid", ["80.00% 7:app", "20.00% 9:tool"]),
        ("-s cpu", ["50.00% 000", "30.00% 001", "20.00% 002"]),
        ("-s host,file,name", ["100.00% alpha perf.data cpu-clock"]),
        ("-s stack --percent-limit 30", ["50.00% main;left;leaf", "30.00% main;right;leaf"]),
        ("-s comm,cpu -t ,", ["50.00%,app,000", "30.00%,app,001", "20.00%,tool,002"]),
        ("-s comm -t p", ["80.00%pa..", "20.00%ptool"]),
        ("-s tid --comms tool", ["20.00% 9:tool"]),
        ("-s tid --symbols left,main", ["20.00% 9:tool"]),
        ("-s tid --dsos /tmp/perf-9.map", ["20.00% 9:tool"]),
        ("-s tid --pid 7", ["50.00% 7:app", "30.00% 8:app"]),
        ("-s tid --tid 8,9", ["30.00% 8:app", "20.00% 9:tool"]),
        ("-s tid --cpu 1-2", ["60.00% 8:app", "40.00% 9:tool"]),
        ("-s tid --time 5,8", ["75.00% 8:app", "25.00% 7:app"]),
        ("-s tid --time 9,", ["100.00% 9:tool"]),
        ("-s tid --time 50%/1", ["100.00% 7:app"]),
        ("-s comm -n -i perf.data -i perf.data", ["80.00% 16 app", "20.00% 4 tool"]),
    ],
)
def test_table(known, words, expected):
    assert report(*FLAT, *words.split()) == expected


def test_children_count_recursion_once(known):
    assert report("-g", "none", "-s", "sym", "--comms", "tool") == [
        "20.00% 20.00% [.] left",
        "20.00% 0.00% [.] main",
    ]
    assert report("-g", "none", "-s", "sym", "--pid", "7", "--max-stack", "1") == [
        "80.00% 80.00% [.] leaf"
    ]


@pytest.mark.parametrize(
    "style, legend, expected",
    [
        ("graph", "the total", "| ---leaf | |--50.00%--left | main | --30.00%--right main"),
        ("fractal,caller", "parent", "| ---main | |--62.50%--left | leaf | --37.50%--right leaf"),
        ("graph,40", "the total", "| ---leaf | |--50.00%--left | main | --30.00%--[...]"),
        ("flat,0,1,count", "counts", f"5 leaf left main {'-' * 40} 3 [...]"),
        ("folded,period,caller", "periods", "50 main;left;leaf 30 main;right;leaf"),
    ],
)
def test_chain_styles(known, style, legend, expected):
    text = stint("report", "--no-children", "-s", "tgid", "--pid", "7", "-g", style).stdout
    assert " ".join(content(text)[1:]) == expected
    assert legend in text


def test_layout_flags(known):
    assert "--50.00% (5)--left" in stint("report", "--no-children", "-n").stdout
    assert "#" not in stint("report", "-q").stdout
    assert report("--no-children", "-G", "-g", "folded")[1] == "50.00% main;left;leaf"
    narrow = stint("report", *FLAT, "-q", "-w", "0,20,5").stdout.splitlines()[0]
    assert (narrow.index("[JIT"), narrow.index("[.]")) == (34, 41)
    assert re.search(r"# hostname : alpha\n.*80.00%", stint("report", "--header").stdout, re.S)
    assert report("--header-only") == []
    assert re.search(r"SAMPLE events: +10 +\(66.7%\)", stint("report", "--stats").stdout)


def test_json(known):
    document = stint_json("report", "--no-children", "-s", "tgid", "-g", "25")
    (event,) = document["events"]
    assert (document["version"], document["warnings"], event["total_ns"]) == (1, [], 100)
    app, tool = event["rows"]
    assert (app["pid"], app["process"], app["samples"], app["percent"]) == (7, "app", 8, 80)
    assert app["chains"][1] == {"frames": ["leaf", "right", "main"], "samples": 3, "period": 30}
    assert (tool["chains"], tool["hidden_samples"]) == ([], 2)


@pytest.mark.parametrize(
    "words, message",
    [
        ("--sort symbl", "sym"),
        ("--sort socket", "not in stint"),
        ("-g wide", "graph|fractal"),
        ("--time soon", "START,STOP"),
        ("--mmaps", "show-mmap-events"),
    ],
)
def test_wrong_usage(known, words, message):
    assert message in stint("report", *words.split(), status=2).stderr


@needs_root
def test_another_users_recording_needs_force(known):
    os.chown("perf.data", NOBODY, NOBODY)
    assert "-f" in stint("report", status=1).stderr
    assert report("-f")


@pytest.mark.parametrize("words", ["report", "report --json", "report --stats", "script", "evlist"])
def test_a_failed_write_is_a_failure(known, words):
    with open("/dev/full", "w") as full:
        assert "No space left" in stint(*words.split(), stdout=full, status=1).stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "words",
    ["report --header", "report -t , -g folded", "report -w 3,3,3,3,3", "report --stats", "evlist"]
    + ["report --json", "script --header --show-task-events --show-mmap-events"],
)
def test_hostile_names_stay_text(words):
    name = b"\x1b[2J\x07\r\x9b\xc2\x9b\xff\xe2\x80\xae\"\\%n"
    s = Synth(Event(name + b"\nforged", USUAL | CALLCHAIN))
    records = s.process(7, name + b"\nforged", [name]) + s.mmap(0, 8, b"/" + name + b"\nforged")
    s.write(records, s.stack(1, 7, [0]), s.stack(2, 8, [0]), features={3: s.string(name)})
    result = stint(*words.split(), text=False)
    text = (result.stdout + result.stderr).decode()
    assert "[2J" in text and "\nforged" not in text
    if "--json" in words:
        assert json.loads(result.stdout)["events"][0]["name"].startswith("\x1b[2J")
    else:
        assert text.replace("\n", "").replace("\t", "").isprintable()


def random_recording(seed, count):
    """Writes one, and gives its (tid, cpu, period, functions)."""
    s, chance = STACKS, random.Random(seed)
    paths = [chance.choices(range(6), k=chance.randint(1, 7)) for _ in range(40)]
    plan = [
        (chance.randint(7, 9), chance.randrange(3), chance.randint(1, 9), chance.choice(paths))
        for _ in range(count)
    ]
    samples = [
        s.stack(time, 7, path, tid=tid, cpu=cpu, period=period)
        for time, (tid, cpu, period, path) in enumerate(plan, 1)
    ]
    s.write(s.process(7, "app", "abcdef"), s.fork(0, 7, 7, 8), s.fork(0, 7, 7, 9), *samples)
    return plan


def assert_forks_add_up(level, whole):
    assert not level or sum(int(figure) for figure, _ in level) == whole
    for figure, below in level:
        assert_forks_add_up(below, int(figure))


@pytest.mark.parametrize("children", ["--children", "--no-children"])
@pytest.mark.parametrize("keys", ["comm", "sym", "dso", "tid", "tgid,cpu", "sym,comm", "srcline"])
def test_chains_add_up(keys, children):
    random_recording(keys + children, 300)
    table = (children, "--sort", keys)
    rows = stint_json("report", *table, "-g", "none")["events"][0]["rows"]
    totals = [row.get("children_samples", row["samples"]) for row in rows]
    assert sum(row["samples"] for row in rows) == 300
    for layout in "graph", "fractal", "flat", "folded":
        for rest in "0,caller", "0,callee", "4,caller", "1,2,callee":
            text = stint("report", *table, "-t", "\t", "-g", f"{layout},{rest},count").stdout
            assert len(entries(text)) == len(totals)
            for (_, lines), total in zip(entries(text), totals):
                if layout in ("graph", "fractal"):
                    assert_forks_add_up(forks(lines), total)
                else:
                    figures = (line.split()[0] for line in lines)
                    assert sum(int(word) for word in figures if word.isdigit()) == total


@pytest.mark.parametrize("seed", range(3))
def test_tables_equal_a_naive_sum(seed):
    own, total, chains = (collections.Counter() for _ in range(3))
    for _, _, period, path in random_recording(seed, 500):
        names = ["abcdef"[function] for function in path]
        own[names[0]] += period
        total.update({name: period for name in names})
        chains[tuple(names)] += period
    rows = stint_json("report", "-s", "sym")["events"][0]["rows"]
    assert {row["sym"]: (row["period"], row["children_period"]) for row in rows} == {
        name: (own[name], total[name]) for name in total
    }
    (row,) = stint_json("report", "-s", "comm", "-g", "0,callee")["events"][0]["rows"]
    assert {tuple(chain["frames"]): chain["period"] for chain in row["chains"]} == chains


@pytest.mark.sanitize
@pytest.mark.parametrize("order", ["caller", "callee"])
@pytest.mark.parametrize("seed", range(3))
def test_each_entrys_chains_equal_a_naive_sum(seed, order):
    """A caller's chains start at its outermost frame, or going outwards at its innermost."""
    expected = collections.defaultdict(collections.Counter)
    for tid, _, period, path in random_recording(seed, 500):
        names = ["abcdef"[function] for function in path]
        shown = names[::-1] if order == "caller" else names
        for name in set(names):
            start = 0 if name == names[0] else shown.index(name)
            expected[tid, name][tuple(shown[start:])] += period
    rows = stint_json("report", "-s", "tid,sym", "-g", f"0,{order}")["events"][0]["rows"]
    assert len(rows) == len(expected)
    for row in rows:
        found = {tuple(chain["frames"]): chain["period"] for chain in row["chains"]}
        assert found == expected[row["tid"], row["sym"]]


@pytest.mark.threads
@pytest.mark.parametrize("container", ["file", "pipe"])
def test_any_thread_count_gives_the_same_bytes(container):
    """Times tie, names change, and one stretch is damaged."""
    s, chance = STACKS, random.Random(5)
    records = [s.process(pid, f"p{pid}", "abcdef") for pid in range(7, 11)]
    for time in range(1, 6000):
        path, pid = chance.choices(range(6), k=chance.randint(1, 60)), chance.randint(7, 10)
        records.append(s.stack(time // 3 + chance.randrange(50), pid, path) * 7)
        records += [s.comm(time // 3, pid, f"n{time % 7}"), s.round()] * (time % 101 == 0)
    records[3000] = bytes(5000)
    data = getattr(s, container)(*records)
    assert len(data) > 10 << 20
    pathlib.Path("perf.data").write_bytes(data)
    for words in "report -g 2", "report --json -s tid,sym -g 2", "script --max-stack 2":
        runs = [stint(*words.split(), env={"STINT_THREADS": n}, status=3) for n in ("1", "2", "7")]
        assert len({(run.stdout, run.stderr) for run in runs}) == 1


def record(*words):
    """perf's thread for BPF events would take a second to end."""
    perf("record", "--no-bpf-event", *GETPPID, *words)


@needs("perf")
@needs_root
def test_threads_of_one_command_are_all_in_its_tree(workload):
    record("-g", workload("paths"))
    lines = report("--no-children", "-s", "comm", "-g", "folded,0,count")[1:]
    assert [line.split(";worker")[0] for line in lines] == [
        "100 leaf;via_a",
        "10 leaf;via_b",
        "3 leaf" + ";recurse" * 5 + ";via_c",
    ]
    rows = stint_json("report", "-s", "sym")["events"][0]["rows"]
    assert {row["sym"]: row["children_samples"] for row in rows}["recurse"] == 3
    assert counts("srcfile") == {"paths.c": 113}
    assert re.fullmatch(r"100.00% \d+", *report(*FLAT, "-s", "__syscall_nr"))


@needs("perf")
@needs_root
@pytest.mark.parametrize("words", ["", "-n -s pid", "-s comm,dso,sym --show-total-period -n"])
def test_tables_equal_perfs(workload, words):
    record(workload("paths"))
    theirs = perf("report", "--stdio", *words.split()).stdout
    assert report(*words.split()) == content(theirs)


@needs("perf")
@needs_root
def test_unwinding_gives_perfs_frames(workload):
    program = workload("paths", "-fomit-frame-pointer")
    record("--call-graph", "dwarf,2048", program)
    words = ("script", "--no-inline", "-F", "tid,ip,dso")
    ours = stacks(stint(*words).stdout)
    assert ours == stacks(perf(*words).stdout)
    assert len(ours) == 113 and min(map(len, ours)) >= 4


@needs("perf")
@needs_root
def test_a_short_copy_of_the_stack_is_marked(workload):
    record("--call-graph", "dwarf,16", workload("paths", "-fomit-frame-pointer"))
    document = stint_json("report", "-s", "stack")
    assert all(row["stack"].startswith("[truncated];") for row in document["events"][0]["rows"])
    assert "truncated_stacks" in codes(document)


@needs("perf")
@needs_root
@pytest.mark.parametrize("flags", [(), ("-fomit-frame-pointer",)])
def test_missing_frame_pointers_are_pointed_out(workload, flags):
    record("-g", workload("paths", *flags))
    assert ("frame_pointers" in codes(stint_json("report"))) == bool(flags)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_many_distinct_stacks_add_up(threads):
    """So many that samples are looked up in groups, and paths are found in shards."""
    s, seeded, names = STACKS, random.Random(22), [f"f{number}" for number in range(30)]
    plan = [seeded.choices(range(len(names)), k=3) for _ in range(20011)]
    s.write(s.process(7, "job", names), *(s.stack(1 + at, 7, each) for at, each in enumerate(plan)))
    env = {"STINT_THREADS": threads}
    shown = report("-s", "sym", "-g", "none", "-n", env=env)
    own = collections.Counter(each[0] for each in plan)
    within = collections.Counter(function for each in plan for function in set(each))
    assert {line.split()[-1]: (line.split()[0], int(line.split()[2])) for line in shown} == {
        name: (f"{within[number] / len(plan):.2%}", own[number])
        for number, name in enumerate(names)
    }
