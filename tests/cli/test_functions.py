"""Timing functions at their exits, and what probes for one run read."""

import contextlib
import json
import os
import platform
import shutil
import subprocess

import pytest

from support import ON_ONE_CPU, STINT, WORKLOADS, needs, needs_root, perf, run, stint, stint_json
from support import wait_until

GO = shutil.which("go", path=f"{os.environ['PATH']}:/usr/lib/go-1.19/bin") or "go"
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
pytestmark = [needs_root, x86]


def flags_for(functions):
    return [word for function in functions for word in ("--func", function)]


def timed(functions, *command, options=()):
    """The result, with its rows by name. The program must print what it prints alone."""
    result = stint("spans", "--json", *options, *flags_for(functions), "--", *command)
    assert run(*command).stdout in result.stderr
    document = json.loads(result.stdout)
    document["rows"] = {row["name"]: row for row in document["rows"]}
    return document


def figures(document, *keys):
    return {name: tuple(row[key] for key in keys) for name, row in document["rows"].items()}


def warned(document, code):
    return [warning["message"] for warning in document["warnings"] if warning["code"] == code]


def counted(events, *command):
    flags = [word for event in events for word in ("-e", event)]
    stint("stat", "-x", "\t", "-o", "counts", *flags, "--", *command)
    with open("counts") as lines:
        return [int(line.split()[0]) for line in lines if line[:1].isdigit()]


def fields(event, *command):
    stint("record", "-q", "-N", "-e", event, "--", *command)
    lines = stint("script", "-F", "trace").stdout.splitlines()
    return [line.partition(")")[2].strip() for line in lines]


@contextlib.contextmanager
def running(*command):
    """Gives the process, and the address of its function `helper`."""
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE) as process:
        try:
            yield process, int(process.stdout.readline(), 16)
        finally:
            process.kill()


@pytest.mark.parametrize(
    "flags", [("-fomit-frame-pointer",), ("-fno-pie", "-no-pie", "-fcf-protection", "-g0")]
)
def test_every_kind_of_exit(workload, flags):
    expected = {
        "by_switch": (12, 4),
        "with_cold_part": (12, 3),
        "by_tail_call": (12, 0),
        "by_pointer": (12, 0),
        "by_table": (12, 0),
        "by_goto": (12, 0),
        "by_branch": (12, 0),
        "by_loop": (12, 0),
        "by_lock": (12, 0),
        "empty": (24, 0),
    }
    result = timed(expected, workload("exits", *flags), "shapes", options=["--stacks", "no"])
    assert figures(result, "count", "errors") == expected
    assert (result["unmatched_begins"], result["unmatched_ends"]) == (0, 0)
    tail_calls = {text.split()[3]: int(text.split()[0]) for text in warned(result, "tail-call")}
    assert tail_calls == {"by_tail_call": 6, "by_pointer": 12, "by_table": 4, "by_branch": 7}


def test_a_stripped_file_and_a_32_bit_one(workload):
    run("strip", "-o", "stripped", workload("exits", "-rdynamic"))
    expected = {"by_switch": (12, 4), "with_cold_part": (12, 3), "by_tail_call": (12, 0)}
    for program in ("./stripped", workload("exits", "-m32")):
        if run(program, status=None).returncode:
            pytest.skip("this kernel runs no 32-bit programs")
        result = timed(expected, program, "shapes")
        assert figures(result, "count", "errors") == expected
        assert (result["unmatched_begins"], result["unmatched_ends"]) == (0, 0)


def test_returns_are_counted_once_and_a_tail_call_has_no_result(workload):
    program = workload("exits")
    events = [f"uretprobe:{program}:{name}" for name in ("by_branch", "by_loop")]
    assert counted(events, program, "shapes") == [12, 12]
    hits = [" ".join(hit.split()[:2]) for hit in fields(events[0], program, "shapes")]
    assert hits == ["ret=0x0 tail_call=1"] * 7 + ["ret=0x9 tail_call=0"] * 5
    assert "jumps back" in stint("stat", "-e", f"uprobe:{program}:by_loop", "true").stderr


def test_code_that_cannot_be_followed_is_refused(workload):
    error = stint("spans", "--func", "holds_data", workload("exits"), status=1).stderr
    assert "data among its instructions" in error and "holds_data%return" in error
    assert "never fires" in stint("spans", "--func", "leave", workload("exits"), status=1).stderr


@pytest.mark.parametrize("command", ["spans", "record"])
def test_a_missing_program_is_named_before_its_functions(command):
    assert "cannot run ./absent" in stint(command, "--func", "f", "./absent", status=127).stderr


def test_a_call_that_is_left_lends_its_begin_to_no_other(workload):
    result = timed(["may_jump", "by_loop"], workload("exits"), "jumps", options=["--slowest", 9])
    assert figures(result, "count") == {"may_jump": (3,), "by_loop": (3,)}
    assert (result["never_returned"], result["unmatched_ends"]) == (12, 0)
    assert sorted(text.split(" never")[0] for text in warned(result, "abandoned")) == [
        "3 calls of by_loop",
        "9 calls of may_jump",
    ]
    assert all(span["frames"].count("may_jump") <= 1 for span in result["slowest"])


def test_recursion_counts_once_in_the_total(workload):
    result = timed(["descend"], workload("exits"), "recursion", options=["--slowest", 202])
    row = result["rows"]["descend"]
    assert row["count"] == 202 and row["min_ns"] >= 19e6
    assert 2 * 19e6 <= row["total_ns"] <= 2 * row["max_ns"]
    assert sum(stack["total_ns"] for stack in row["stacks"]) == row["total_ns"]
    assert all("main" in span["frames"] for span in result["slowest"])


def test_coroutines_and_the_callers_address_are_left_alone(workload):
    result = timed(["yield"], workload("exits"), "coroutines")
    assert (figures(result, "count"), result["never_returned"]) == ({"yield": (27,)}, 3)
    assert figures(timed(["dlsym"], workload("exits"), "next"), "count") == {"dlsym": (2,)}


def test_inlined_copies_are_named_also_in_the_recording(workload):
    options = ["--save", "calls.data"]
    result = timed(["partly_inlined"], workload("exits"), "inlining", options=options)
    assert figures(result, "count") == {"partly_inlined": (1,)}
    (message,) = warned(stint_json("spans", "-i", "calls.data"), "inlined")
    assert "inlined in 1 place (inlining)" in message


def test_probes_outlast_children_under_a_wrapper(workload):
    program = workload("exits")
    wrapper = [*ON_ONE_CPU, "sh", "-c", f"{program} children; :"]
    assert figures(timed([f"{program}:helper"], *wrapper), "count") == {"helper": (150,)}
    assert counted([f"uprobe:{program}:helper"], *wrapper) == [150]


@needs("perf")
def test_the_events_cost_is_taken_off_and_kept(workload):
    program = workload("exits")
    events = [f"{kind}:{program}:{name}" for name in ("helper", "sleeper")
              for kind in ("uprobe", "uretprobe")]
    stint("record", "-q", "-N", "-e", ",".join(events), program, "costs")
    assert len(perf("script", "-F", "event").stdout.splitlines()) == 10002
    result = stint_json("spans")
    helper, sleeper = sorted(result["rows"], key=lambda row: row["name"])
    assert (helper["name"], sleeper["name"]) == ("helper", "sleeper")
    assert sleeper["total_ns"] >= 49e6 and sleeper["within_cost"] == 0
    assert helper["count"] == 5000 and helper["within_cost"] > 2500 and helper["p50_ns"] == 1
    assert "calls of helper cannot be told" in warned(result, "probe-cost")[0]
    assert "cannot be told from that cost" in stint("spans").stdout


def test_the_same_for_system_calls(workload):
    rows = timed([], workload("exits"), "costs", options=["--syscalls"])["rows"]
    assert rows["getppid"]["count"] == 5000 and rows["getppid"]["within_cost"] > 2500
    assert rows["clock_nanosleep"]["total_ns"] >= 49e6


def first_byte(process, address):
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), 1, address)


def test_only_the_target_is_probed_and_only_while_stint_lives(workload):
    shutil.copy(workload("exits"), "twin")
    with running("./twin", "forever") as target, running("./twin", "forever") as bystander:
        original = first_byte(*target)
        words = [STINT, "spans", "--func", "helper", "-p", str(target[0].pid)]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as tracer:
            try:
                wait_until(lambda: first_byte(*target) != original)
                assert first_byte(*bystander) == original
            finally:
                tracer.kill()
        wait_until(lambda: first_byte(*target) == original)
    stint("stat", "-e", "uprobe:./twin:main", "true")
    assert f"stint_{tracer.pid}:" not in stint("probe", "--list").stdout


def test_a_path_is_the_one_that_the_process_sees(workload, tmp_path):
    os.mkdir("inside")
    os.mkdir("app")
    shutil.copy(workload("exits"), "inside/server")
    shutil.copy(workload("exits", "-m32"), "app/server")
    script = "mount --bind inside app && exec app/server forever"
    with running("unshare", "-m", "sh", "-c", script) as (process, _):
        functions = flags_for([f"{tmp_path}/app/server:helper"])
        naps = f"$(grep ^voluntary /proc/{process.pid}/status | cut -f2)"
        waits = f"enough=$(({naps} + 20)); until [ {naps} -ge $enough ]; do sleep 0.02; done"
        result = stint_json("spans", *functions, "-p", process.pid, "--", "sh", "-c", waits)
    assert result["rows"][0]["count"] > 0


@pytest.mark.parametrize("folder", ["build 12:30 à,b/x::y", "a:b/(c#"])
def test_a_path_may_hold_any_character(workload, folder):
    os.makedirs(folder)
    program = shutil.copy(workload("exits"), folder)
    for function in ("by_switch", f"{program}:by_switch"):
        assert figures(timed([function], program, "shapes"), "count") == {"by_switch": (12,)}
    assert counted([f"uprobe:{program}:by_switch/name=calls/"], program, "shapes") == [12]


@needs("g++")
def test_exceptions_and_cxx_names():
    run("g++", "-O2", "-g", WORKLOADS / "exits_thrown.cc", "-o", "thrown")
    result = timed(["check", "guard"], "./thrown")
    assert figures(result, "count", "errors") == {"check": (6, 0), "guard": (9, 3)}
    assert result["never_returned"] == 3
    signs = ("<", "/", "*", "*=", "()", ",", " unsigned long")
    names = [f"Money::operator{sign}" for sign in signs]
    names += ["(anonymous namespace)::hidden", "Pair<int, unsigned char>::touch", "tagged[abi:v2]"]
    names += ["main::{lambda(int)#1}::operator()"]
    assert set(names) <= set(stint("probe", "-x", "thrown", "-F", "*").stdout.splitlines())
    events = ",".join(f"uprobe:./thrown:{name}" for name in names)
    assert counted([events], "./thrown") == [9] * len(names)
    assert figures(timed(names[6:], "./thrown"), "count") == dict.fromkeys(names[6:], (9,))


@needs(GO)
def test_go(tmp_path):
    env = {"GOCACHE": str(tmp_path / "cache"), "GOMAXPROCS": "4"}
    run(GO, "build", "-ldflags=-buildid=", "-o", "moved", WORKLOADS / "exits_moved.go", env=env)
    result = timed(["main.(*Job).Run", "main.grow"], "./moved", options=["--stacks", "fp"])
    assert figures(result, "count", "errors") == {
        "main.(*Job).Run": (32, 24),
        "main.grow": (840, 0),
    }
    assert (result["never_returned"], result["unmatched_ends"]) == (8, 0)
    assert result["rows"]["main.(*Job).Run"]["min_ns"] >= 4e6
    assert counted(["uprobe:./moved:main.grow"], "./moved") == [840]
    assert "would crash" in stint("probe", "-x", "moved", "-D", "main.grow%return", status=1).stderr


def test_the_kernels_return_probe_says_what_it_can_break_and_still_pairs(workload):
    program, group = workload("exits"), f"functions_{os.getpid()}"
    points = [f"-a{group}:call=by_switch", f"-a{group}:call=by_switch%return ret=$retval"]
    try:
        assert "exceptions" in stint("probe", "-x", program, *points).stderr
        stint("record", "-q", "-N", "-e", f"{group}:*", program, "shapes")
    finally:
        stint("probe", "--del", f"{group}:*", status=None)
    (row,) = stint_json("spans")["rows"]
    assert (row["count"], row["errors"], "within_cost" in row) == (12, 4, False)


def test_a_stripped_file_is_probed_when_its_whole_build_is_cached(workload):
    whole = workload("exits")
    run("strip", "-o", "stripped", whole)
    stint("record", "-q", "-e", f"uprobe:{whole}:helper", whole, "shapes")
    assert counted(["uretprobe:./stripped:by_switch"], "./stripped", "shapes") == [12]


@pytest.mark.parametrize("flags", [(), ("-O0",)])
def test_spans_are_grouped_by_an_argument(workload, flags):
    options = ["--by", "path"]
    result = timed(["request path:string"], workload("values", *flags), options=options)
    assert figures(result, "count") == {"/index": (1,), "/cart": (1,)}


def test_values_are_read_rightly(workload):
    program = workload("values")
    event = f"uprobe:{program}:convert reading->unit reading->offset:s32 d=reading->next->drift"
    assert fields(event, program) == ["unit=5 offset=-17 d=-300000000000"]
    assert fields(f"uretprobe:{program}:widen", program) == ["ret=-5000000000"]
    assert fields(f"uretprobe:{program}:convert", program) == [""]


@pytest.mark.parametrize(
    "flags, definition, status, message",
    [
        ((), "convert%return $retval", 1, "floating point"),
        ((), "convert%return value=$retval:u64", 1, "floating point"),
        ((), "convert reading->level", 0, "only as its bits"),
        ((), "request%return $retval", 0, "returns nothing"),
        (("-m32",), "widen%return $retval", 1, "in one register"),
        (("-m32",), "convert reading->unit", 1, "32-bit pointer"),
    ],
)
def test_other_values_are_refused(workload, flags, definition, status, message):
    result = stint("probe", "-x", workload("values", *flags), "-D", definition, status=status)
    assert message in result.stderr


def test_long_names_stay_apart(workload):
    lines = stint("probe", "-x", workload("values"), "-D", "a_name_*").stdout.splitlines()
    assert len({line.split()[0] for line in lines}) == len(lines) == 2


def test_markers_need_no_add_step(workload):
    program = workload("values")
    hits = fields("sdt_values:begin arg1:string", program)
    assert hits == ['arg2=0 arg1="/index"', 'arg2=1 arg1="/cart"']
    pair = ["--begin", "sdt_values:begin path=arg1:string", "--end", "sdt_values:end"]
    result = timed([], program, options=[*pair, "--key", "arg2=arg1", "--by", "path"])
    assert figures(result, "count") == {"/index": (1,), "/cart": (1,)}
    assert "no marker" in stint("stat", "-e", "sdt_values:middle", program, status=1).stderr


def test_a_kernel_function_in_many_threads_and_an_old_kernels_forks(guest, workload):
    result = guest.run(f"stint spans --json --stacks no --func do_nanosleep {workload('sleepers')}")
    document = json.loads(result.stdout)
    assert [(row["count"], row["min_ns"] > 190e6) for row in document["rows"]] == [(120, True)]
    assert (document["unmatched_begins"], document["warnings"]) == (0, [])
    program = workload("exits")
    wrapper = f"taskset -c 0 sh -c '{program} children; :'"
    result = guest.run(f"stint spans --json --stacks no --func {program}:helper -- {wrapper}")
    assert [row["count"] for row in json.loads(result.stdout)["rows"]] == [150]
