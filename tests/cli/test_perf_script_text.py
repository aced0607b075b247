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
my server;main;parse(char const*) const;pick<int (*)(char)>;do_read 1000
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
    "no times or tabs": re.sub(r"\d\d/|\[00.*?: +(?=\d)", "", SMALL).expandtabs(),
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
             *flags, "--", "sh", "-c", 'for each; do "./$each" 3 6; done', "sh", *COMMANDS,
             cwd=folder)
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
