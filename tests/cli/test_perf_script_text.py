"""The text of perf script as an input."""

import collections
import gzip
import json
import os
import pathlib
import random
import re
import shutil

import pytest

from reading import FLAT, counts
from support import CORPUS, needs, needs_corpus, perf, stint, stint_json
from terminal import Terminal

pytestmark = pytest.mark.sanitize

SMALL = """\
my server 12/13 [001]   100.000001:       1000 cpu-clock:
\tffffffff81000010 do_read+0x10 ([kernel.kallsyms])
\t            1131 pick<int (*)(char)>+0x8 (inlined)
\t            1131 parse(char const*) const+0x8 (/opt/my app (old)/server)
\t            114c main+0xd (/opt/my app (old)/server)

dd 20/20 [000]   100.500000:       3000 cpu-clock:
\t            2001 copy+0x1 (inlined)
\t            2001 main+0x1 (/bin/dd)
\t    7f0000001000 [unknown] (/lib/libc.so.6)

dd 20/20 [000]   101.000000:       5000 cpu-clock:
\t               0 [unknown] ([unknown])

"""
FOLDED = """\
dd;[libc.so.6];main;copy 3000
dd;[unknown] 5000
my server;main;parse;pick<int (*)(char)>;do_read 1000
"""
COMMANDS = ["dd", "tmux: server", "worker 12", "#1 [002] x", "a 1.5: b", "fourteen-bytes"]
FIELDS = "comm pid tid cpu misc time period event ip sym symoff dso addr insn".split()


def save(text, name="in.txt"):
    pathlib.Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def folded(text, *words, **options):
    return stint("export", "folded", "-i", save(text), "-o", "-", *words, **options)


def test_every_field_is_read():
    result = folded(SMALL)
    assert (result.stdout, result.stderr) == (FOLDED, "")
    assert counts("sym", "-i", "in.txt") == {"do_read": 1, "main": 1, "[unknown]": 1}
    assert counts("dso", "-i", "in.txt") == {"[kernel.kallsyms]": 1, "dd": 1, "[unknown]": 1}
    assert counts("comm", "-i", "in.txt", "--pid", 12, "--tid", 13, "--cpu", 1) == {"my server": 1}
    assert folded(SMALL, "--time", "100.4,100.6").stdout == FOLDED.splitlines(True)[0]
    assert folded(SMALL, "--time", "50%/1").stdout.count("\n") == 2
    assert "[k] do_read" in stint("report", "--stdio", "-i", "in.txt").stdout


WAYS = {
    "crlf": SMALL.replace("\n", "\r\n"),
    "mark": "\ufeff" + SMALL,
    "no last newline": SMALL.rstrip(),
    "double spaced": SMALL.replace("\n", "\n\n"),
    "no blank lines": SMALL.replace("\n\n", "\n"),
    "tabs expanded": SMALL.expandtabs(),
    "blanks squeezed": re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", SMALL)),
    "indented": re.sub(r"(?m)^", "\t", SMALL),
    "no times or tabs": re.sub(r"\d\d/(\d\d) \[00.*?:", r"   \1", SMALL).expandtabs(),
    "pasted": f"```\n$ sudo perf script | head\n{SMALL}```\n",
    "side records": "dd 20/20 [000]     0.000000: PERF_RECORD_COMM: dd:20/20\n" + SMALL,
    "gzip": gzip.compress(SMALL[:99].encode()) + gzip.compress(SMALL[99:].encode()),
}


@pytest.mark.parametrize("way", WAYS)
def test_other_ways_to_save_it(way):
    assert folded(WAYS[way]).stdout == FOLDED
    piped = stint("export", "folded", "-i", "-", "-o", "-", text=False,
                  input=pathlib.Path("in.txt").read_bytes())
    assert piped.stdout.decode() == FOLDED


def test_a_part_that_starts_and_ends_inside_samples():
    result = folded(SMALL[SMALL.index("\t"):SMALL.index("libc.so")], status=3)
    assert result.stdout == "dd;[truncated];main;copy 3000\n"
    assert re.findall(r"line (\d+) is left out", result.stderr) == ["1", "9"]


def test_the_frames_of_a_damaged_start_join_no_other_sample():
    result = folded(SMALL.replace("100.500000:", "100.5oo"), status=3)
    assert result.stdout == FOLDED.split("\n", 1)[1] and "line 7 is left out" in result.stderr


def test_cut_gzip_is_damage():
    result = folded(gzip.compress((SMALL * 99).encode(), 0)[:-500], status=3)
    assert "gzip data is cut off" in result.stderr and "my server" in result.stdout


def test_the_header_gives_the_host_and_the_rate():
    header = ("# hostname : db1\n# event : name = cpu-clock, , type = 1, "
              "{ sample_period, sample_freq } = 100, freq = 1, task = 1\n")
    assert folded(header + re.sub(r"\d000 cpu", "cpu", SMALL)).stdout.count(" 10000000\n") == 3
    assert counts("host", "-i", "in.txt") == {"db1": 3}


def test_tracepoints_have_names_and_times_but_no_fields():
    save("dd 20 [000] 1.000000: raw_syscalls:sys_enter: NR 0 (0, 1, 1, 0, 0, 0)\n"
         "dd 20 [000] 1.000007: raw_syscalls:sys_exit: NR 0 = 1\n"
         "dd 20 [000] 1.000009: sched:sched_switch: prev_comm=dd prev_pid=20\n")
    for command in ("spans", "spans --syscalls", "trace", "sched latency"):
        assert "no fields of" in stint(*command.split(), "-i", "in.txt", status=1).stderr
    pair = ["--begin", "raw_syscalls:sys_enter", "--end", "raw_syscalls:sys_exit"]
    document = stint_json("spans", *pair, "-i", "in.txt")
    assert document["rows"][0]["total_ns"] == 7000 and "lost" not in document


def chained(*starts, function="f"):
    return "".join(f"{start}\n\t{0x114c:16x} {function} (/bin/w)\n\n" for start in starts)


@pytest.mark.parametrize("times", [(1, 2, 2, 2), (4, 3, 2, 1), (0, 7, 3, 7)])
def test_a_sample_counts_for_the_command_on_its_line(times):
    text = chained(*(f"{comm} 1 10.00000{time}: 1 e:" for comm, time in zip("wABA", times)))
    assert folded(text).stdout == "A;f 2\nB;f 1\nw;f 1\n"
    assert counts("comm", "-i", "in.txt", "--comms", "B") == {"B": 1}


def test_deltas_are_not_taken_for_times():
    save(chained(*(f"w{n % 2} 1 0.00000{n}: 1 e:" for n in (0, 7, 3, 8, 2, 5, 1))))
    assert counts("comm", "-i", "in.txt") == {"w0": 3, "w1": 4}
    assert "has no times" in stint("report", "--time", "0,1", "-i", "in.txt", status=1).stderr


@pytest.mark.parametrize("text", [
    "heap profile: 96: 385536 [106: 3473920] @ heap/1048576\n"
    "94: 385024 [94: 385024] @ 0x4b76c9 0x4b7625\n#\t0x4b76c8\tmain.gen+0x48\t/m.go:7\n",
    "worker 12 error: no such file\n", "step 3/10 is done\n", "cc [123] has failed\n",
    "12.345678: the heap is full\n", " This library is free\n",
    "goroutine profile: total 1\n1 @ 0x4b76c9 0x4b7625\n",
])
def test_other_texts_are_not_taken_for_it(text):
    assert "perf script" in stint("report", "-i", save(text * 3), status=1).stderr


TRACES = ["NR 59 = 0", "NR 12 = 94392895885312", "NR 9 = 140259", "dfd: 0xffffff9c, mode: 0x0"]


@pytest.mark.parametrize("fields, weight", [
    (" 14717          2", 2), ("    17", 1), ("          2", 2), ("    17    10.000001:", 1)])
def test_the_fields_of_a_tracepoint_without_its_name(fields, weight):
    result = folded(chained(*(f"w 1{fields} {trace}" for trace in TRACES)))
    assert (result.stdout, result.stderr) == (f"w 1;f {4 * weight}\n", "")


@pytest.mark.parametrize("comm", ["w ", ""])
def test_such_fields_are_refused_if_nothing_marks_their_start(comm):
    result = folded(chained(*(comm + trace for trace in TRACES)), status=1)
    assert "add tid, time or event" in result.stderr


@pytest.mark.parametrize("fields", ["cpu-clock:u:", "    1.000000:", "[001]"])
def test_a_number_may_end_a_commands_name(fields):
    assert folded(chained(f"job 1 {fields}", f"job 2 {fields}")).stdout == "job 1;f 1\njob 2;f 1\n"
    squeezed = re.sub(r"[ \t]+", " ", chained(*[f"job 1 {fields}"] * 99, f"w {fields}"))
    assert folded(squeezed).stdout == "job 1;f 99\nw;f 1\n"


@pytest.mark.parametrize("start, frame", [
    ("p 41 [000] 17238.192810: sched:sched_switch:", "ffffffff823e9b3e"),
    ("p 41 cycles:", "ffffffff823e9b3e"),
    ("p\t41 [001] 57100.000001:     250000 cpu-clock:", f"{1:16x}"),
])
def test_a_short_thread_id_without_its_padding_stays_one(start, frame):
    text = "My profile.  Thanks\n" + f"{start}\n\t{frame} f (/a)\n\n" * 3
    assert folded(text, status=3).stdout.startswith("p;f")


SIGNATURES = {
    "(anonymous namespace)::F::operator()(long, char const*) const [clone .constprop.0]":
        "(anonymous namespace)::F::operator()",
    "std::pair<int, long> const& tp<long, void (int)>(long)": "tp<long, void (int)>",
    "bool operator< <A>(A const&, A const&)": "operator< <A>",
    "A::operator unsigned long() const &": "A::operator unsigned long",
    "run(int) const::{lambda(int)#1}::operator()(int)":
        "run(int) const::{lambda(int)#1}::operator()",
    "void (*pick<int>(int))(char)": "pick<int>",
    "operator new(unsigned long)@plt": "operator new@plt",
    **{name: name for name in ("G::operator()", "virtual thunk to A::f(int)", "main.(*T).f",
                               "java.lang.String.charAt(int)", "drop_in_place<(u8, u8)>")},
}


def test_cxx_functions_have_the_names_of_a_recording():
    save("".join(chained("w 1 1.000000: 1 e:", function=name) for name in SIGNATURES)
         + chained("w 1 1.000000: 1 e:", function="jitted(int)").replace("/bin/w", "/perf-1.map"))
    assert set(counts("sym", "-i", "in.txt")) == {*SIGNATURES.values(), "jitted(int)"}


def test_only_overloads_keep_their_parameters():
    def text(*names):
        return "".join(chained("w 1 1.000000: 1 e:", function=name) for name in names)

    save(text("put(int)", "put(int) [clone .cold]", "put(double)", "get(int)", "get"))
    event, = stint_json("report", *FLAT, "--sort", "sym", "-i", "in.txt")["events"]
    assert sorted((row["sym"], row["samples"]) for row in event["rows"]) == [
        ("get", 2), ("put(double)", 1), ("put(int)", 2)]
    assert counts("sym", "-i", "in.txt", "--symbols", "put(double)") == {"put(double)": 1}
    changed = stint("diff", save(text("get(int)"), "old"), save(text("get(long)"), "new")).stdout
    assert "get" in changed and "get(" not in changed


def test_events_have_the_order_of_the_header():
    header = "".join(f"# event : name = {name}, , type = 1\n" for name in ("unseen", "a", "b:c"))
    text = header + chained("w 1 1.000000: b:c: x=1", "w 1 1.000001: 7 a:")
    assert folded(text).stdout == "w;f 7\n"
    assert [e["name"] for e in stint_json("report", "-i", "in.txt")["events"]] == ["a", "b:c"]


def test_self_time_goes_to_the_function_that_holds_an_inlined_one():
    save(SMALL)
    found = counts("sym", "-i", "in.txt")
    assert (found["main"], found["copy"]) == (1, 0)


def test_lost_samples_are_counted():
    save(SMALL + "dd 20/20 [000]   102.000000: PERF_RECORD_LOST lost 77\n")
    assert stint_json("report", "-i", "in.txt")["lost"] == 77


@pytest.mark.parametrize("words, lacking", [
    (("report", "--time", "1,2"), "times"),
    (("report", "--cpu", "0"), "CPU numbers"),
    (("report", "--pid", "1"), "process ids"),
    (("report", "--sort", "tgid"), "process ids"),
    (("report", "--sort", "srcline"), "source lines"),
    (("report", "--sort", "time"), "times"),
    (("script", "-F", "pid"), "process ids"),
])
def test_what_it_lacks_is_refused_by_name(words, lacking):
    save("java 19983 cycles:\n\t            114c main (/bin/java)\n")
    assert f"has no {lacking}" in stint(*words, "-i", "in.txt", status=1).stderr


@pytest.mark.parametrize("kind", ["svg", "pprof", "csv", "jsonl", "perf-json", "chrome"])
def test_exports_have_the_names(kind):
    stint("export", kind, "-i", save(SMALL), "-o", "out")
    data = pathlib.Path("out").read_bytes()
    assert b"do_read" in (gzip.decompress(data) if kind == "pprof" else data)


def test_no_address_or_id_is_made_up():
    save("java cycles:\n\t            114c main+0x4 (/bin/java)\n")
    assert stint("script", "-i", "in.txt").stdout.split() == [
        "java", "1", "cycles:", "0", "main", "(/bin/java)"]
    found = json.loads(stint("export", "jsonl", "-i", "in.txt").stdout)
    assert [found[key] for key in ("comm", "pid", "tid", "ip")] == ["java", None, None, None]
    stint("export", "pprof", "-i", "in.txt", "-o", "out")
    assert "has no threads" in stint("report", "-i", "out", "--sort", "tid", status=1).stderr


@needs("tmux")
def test_the_terminal_shows_it():
    if "without ncursesw" in stint("report", "--tui", status=None).stderr:
        pytest.skip("built without ncursesw")
    terminal = Terminal()
    try:
        screen = terminal.start("report", "-i", save(re.sub(r"\d\d/\d\d ", "", SMALL)))
        assert "copy" in screen
        terminal.press("g Down Down Enter", "has no threads")
    finally:
        terminal.close()


def test_a_text_of_many_windows():
    sample = "w{0} {0} [000] {1}.000000: 7 {2}:\n" + "\t            114c f (/a)\n" * 100
    save("".join(sample.format(n % 3 + 1, n, "late" if n > 24000 else "e") for n in range(25000)))
    events = stint_json("report", *FLAT, "--sort", "comm", "-i", "in.txt")["events"]
    assert [sum(row["samples"] for row in event["rows"]) for event in events] == [24001, 999]
    assert counts("comm", "-i", "in.txt") == {"w1": 8334, "w2": 8333, "w3": 8333}


@pytest.fixture(scope="module")
def recorded(workload, tmp_path_factory):
    """perf's recordings of oddly named commands: without call chains, and with."""
    folder = tmp_path_factory.mktemp("script")
    for name in COMMANDS:
        shutil.copy(workload("budgets"), folder / name)
    for name, flags in (("flat", ()), ("chains", ("-g",))):
        perf("record", "-N", "-o", name, "-e", "cpu-clock:u", "-F", 2000, "--sample-cpu", "-d",
             "--no-bpf-event", *flags, "--", "sh", "-c", 'for each; do "./$each" 3 6; done', "sh",
             *COMMANDS, cwd=folder)
    return folder


def random_fields(seed):
    choose = random.Random(seed)
    fields = {name for name in FIELDS if choose.random() < 0.6}
    fields |= {choose.choice(["ip", "time", "cpu"])}
    if "ip" not in fields:
        fields -= {"sym", "dso"}
    if "sym" not in fields:
        fields -= {"symoff"}
    return fields


@needs("perf")
@pytest.mark.parametrize("seed", range(int(os.environ.get("STINT_LAYOUTS", 16))))
def test_any_fields_give_the_recordings_counts(recorded, seed):
    path, fields = recorded / ("flat", "chains")[seed % 2], random_fields(seed)
    save(perf("script", "-i", path, "-F", ",".join(fields)).stdout)
    keys = [key for key in ("comm", "tid", "cpu", "sym", "dso") if key in fields] + ["name"]

    def sums(source):
        event, = stint_json("report", *FLAT, "--sort", ",".join(keys), "-i", source)["events"]
        found = collections.Counter()
        for row in event["rows"]:
            row["sym"] = row.get("sym") in ("steady", "varied") and row["sym"]
            found[tuple(row[key] for key in keys[:-1])] += row["samples"]
        return found, sum(row["period"] for row in event["rows"]) if "period" in fields else 0

    assert sums("in.txt") == sums(path), ",".join(fields)


@needs("perf")
def test_source_lines_and_inlined_functions(recorded):
    for name in ("flat", "chains"):
        save(perf("script", "-i", recorded / name, "-F", "+srcline").stdout)
        assert counts("srcfile", "-i", "in.txt")["budgets.c"] > 0
        ours, theirs = counts("sym", "-i", "in.txt"), counts("sym", "-i", recorded / name)
        assert (ours["varied"], ours.total()) == (theirs["varied"], theirs.total())


@needs_corpus
def test_public_files():
    for name, expected in json.loads((CORPUS / "text/expected.json").read_text()).items():
        events = stint_json("report", *FLAT, "-f", "-i", CORPUS / "text" / name)["events"]
        assert {e["name"]: sum(row["samples"] for row in e["rows"]) for e in events} == expected


def test_no_native_keeps_a_languages_frames_and_losses_are_not_known():
    frames = (("malloc", "/lib/libc.so.6"), ("price", "[python]"), ("main", "/bin/python3"))
    pathlib.Path("text").write_text("app 1 1.000000: 5 cpu-clock:\n" + "".join(
        f"\t{1:16x} {name} ({place})\n" for name, place in frames))
    assert stint("export", "folded", "--no-native", "-i", "text").stdout == "app;price 5\n"
    assert "Lost Samples: not known" in stint("report", "--stdio", "-i", "text").stdout
