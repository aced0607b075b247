"""spans: presets on the real kernel, and the general form on recordings with known answers."""

import json
import pathlib
import random

import pytest

from support import needs, needs_root, ordinary_user, perf, stint, stint_json
from synth import CALLCHAIN, USUAL, Event, Synth

PAIR = ["--begin", "open", "--end", "close"]
OPEN, STEP, CLOSE = range(3)


def by_name(result):
    return {row["name"]: row for row in result["rows"]}


def counts(result):
    return {name: row["count"] for name, row in by_name(result).items()}


def check_sums(result):
    totals = [(not row.get("idle"), row["total_ns"]) for row in result["rows"]]
    assert totals == sorted(totals, reverse=True)
    for row in result["rows"]:
        assert row["min_ns"] <= row["p50_ns"] <= row["p90_ns"] <= row["p99_ns"] <= row["max_ns"]
        assert sum(stack["count"] for stack in row["stacks"]) == row["count"]
        assert sum(stack["total_ns"] for stack in row["stacks"]) == row["total_ns"]


@pytest.fixture
def synth():
    return Synth(Event("open", USUAL | CALLCHAIN), Event("step"), Event("close"))


def marks(synth, *steps):
    """Each step is (time, event) in process 7, or those and the options of a sample."""
    records = [synth.process(7, "prog", ["main", "first", "second"])]
    for time, event, *rest in steps:
        options = dict(*rest)
        records.append(synth.stack(time, 7, options.pop("stack", [0]), event=event, **options))
    return records


def figures(*options):
    result = stint_json("spans", *PAIR, *options)
    total = sum(row["total_ns"] for row in result["rows"])
    return total, result["unmatched_begins"], result["unmatched_ends"]


@pytest.mark.sanitize
def test_recursion_nests_and_keeps_the_begins_stack(synth):
    inner = {"stack": [2, 1, 0]}
    steps = [(10, OPEN, {"stack": [1, 0]}), (20, OPEN, inner), (25, CLOSE), (110, CLOSE)]
    synth.write(*marks(synth, (5, CLOSE), *steps, (120, OPEN)))
    result = stint_json("spans", *PAIR)
    assert result["rows"][0]["stacks"] == [
        {"frames": ["main", "first"], "count": 1, "total_ns": 100},
        {"frames": ["main", "first", "second"], "count": 1, "total_ns": 5},
    ]
    assert (result["unmatched_begins"], result["unmatched_ends"], result["lost"]) == (1, 1, 0)
    assert counts(stint_json("spans", *PAIR, "--by", "stack")) == {
        "main;first": 1,
        "main;first;second": 1,
    }
    assert "95.24% main;first\n" in stint("spans", *PAIR, "-g", "folded,caller").stdout
    assert figures("--duration", "50ns") == (100, 1, 1)
    assert figures("--time", "0.000000015,0.000000030") == (15 + 5, 0, 0)


@pytest.mark.sanitize
@pytest.mark.parametrize("what", ["loss", "exec", "reuse"])
def test_no_span_crosses(synth, what):
    between = {
        "loss": synth.lost(15, 3),
        "exec": synth.comm(15, 7, "other", is_exec=True),
        "reuse": synth.exit(14, 7) + synth.fork(15, 1, 7),
    }
    start, *rest = marks(synth, (1, OPEN), (3, CLOSE), (10, OPEN), (20, CLOSE), (30, OPEN))
    synth.write(start, *rest[:3], between[what], *rest[3:], marks(synth, (34, CLOSE))[1])
    assert figures() == (6, 1, 1)


def test_a_span_that_left_a_losing_cpu_is_not_trusted(synth):
    """CPU 0 lost an end and a begin, and says so only after the next end, on CPU 1."""
    records = marks(synth, (10, OPEN), (50, CLOSE, {"cpu": 1}))
    synth.write(*records[:2], synth.round(), records[2], synth.lost(60, 2))
    assert figures() == (0, 1, 1)


@pytest.mark.sanitize
def test_a_key_crosses_threads_and_stages_are_timed(synth):
    synth.write(*marks(synth, (10, OPEN), (13, STEP, {"tid": 8}), (30, CLOSE, {"tid": 9})))
    assert figures() == (0, 1, 1)
    row = stint_json("spans", *PAIR, "--via", "step", "--key", "tgid")["rows"][0]
    assert [row["total_ns"], *(stage["total_ns"] for stage in row["stages"])] == [20, 3, 17]
    assert "stage 2: step -> close" in stint("spans", *PAIR, "--via=step", "--key=tgid").stdout


@pytest.mark.threads
def test_figures_match_the_durations_at_any_thread_count(synth):
    chance = random.Random(1)
    durations = [int(chance.lognormvariate(9, 2)) + 1 for _ in range(20000)]
    steps = []
    for index, duration in enumerate(durations):
        where = {"tid": 100 + index, "cpu": index % 4}
        begin = {**where, "stack": [1 + index % 2, 0]}
        steps += [(1000 * index + 1, OPEN, begin), (1000 * index + 1 + duration, CLOSE, where)]
    synth.write(*marks(synth, *sorted(steps, key=lambda step: (step[2]["cpu"], step[0]))))
    words = ["spans", *PAIR, "--json", "--histogram", "--slowest", "3"]
    outputs = {stint(*words, env={"STINT_THREADS": count}).stdout for count in "125"}
    assert len(outputs) == 1
    result = json.loads(outputs.pop())
    check_sums(result)
    row = result["rows"][0]
    durations.sort()
    assert (row["count"], row["total_ns"]) == (len(durations), sum(durations))
    assert (row["min_ns"], row["max_ns"]) == (durations[0], durations[-1])
    for percent in (50, 90, 99):
        assert row[f"p{percent}_ns"] == pytest.approx(durations[200 * percent - 1], rel=0.02)
    assert [span["duration_ns"] for span in result["slowest"]] == durations[:-4:-1]
    for bar in row["histogram"]:
        assert bar["count"] == sum(bar["from_ns"] <= d < bar["until_ns"] for d in durations)


@pytest.mark.parametrize(
    "words, status, message",
    [
        ([], 1, "no known pair"),
        (["--locks"], 1, "syscalls:sys_enter_futex"),
        (["--begin", "open"], 2, "give both"),
        (["--begin", "opne", "--end", "close"], 1, "did you mean 'open'"),
        ([*PAIR, "--key", "nothing"], 2, "no field 'nothing'"),
        (["-i", "perf.data", "--locks", "true"], 2, "mixes reading"),
        (["true"], 2, "which spans"),
        ([*PAIR, "--wall", "--max-stack", "1"], 2, "a table of its own"),
        ([*PAIR, "--wall", "--focus", "absent"], 1, "the filters keep none"),
    ],
)
def test_refusals(synth, words, status, message):
    synth.write(*marks(synth, (1, OPEN)))
    assert message in stint("spans", *words, status=status).stderr


@needs_root
def test_locks_blame_the_lock_that_was_waited_for(workload):
    run = stint("spans", "--locks", "--json", "-o", "out.json", "--", workload("contend"))
    own_ms = float(run.stdout.split()[2])
    result = json.loads(pathlib.Path("out.json").read_text())
    check_sums(result)
    row = by_name(result)["long_lock"]
    assert (row["fields"]["kind"], row["idle"]) == ("mutex", False)
    assert all("wait_long" in stack["frames"] for stack in row["stacks"])
    assert row["total_ns"] / 1e6 == pytest.approx(own_ms, rel=0.05)


@needs_root
def test_joins_and_condition_variables_are_told_apart(workload):
    result = stint_json("spans", "--locks", workload("joins"))
    kinds = {row["fields"]["kind"]: row["name"] for row in result["rows"]}
    assert kinds["condvar"] == "ready" and kinds["join"].startswith("0x")


@needs_root
def test_system_calls_live_and_saved(workload):
    words = ["--syscalls", "--sort", "count"]
    live = stint_json("spans", *words, "--save", "kept.data", workload("storm"), 3, 20)
    assert live["rows"] == stint_json("spans", *words, "-i", "kept.data")["rows"]
    assert [(row["name"], row["count"], row["errors"]) for row in live["rows"][:2]] == [
        ("getppid", 120, 0),
        ("fchdir", 60, 60),
    ]
    grouped = stint_json("spans", "-i", "kept.data", "--by", "comm,name", "--comms", "storm-2")
    assert counts(grouped)["getppid"] == 40
    in_libc = stint_json("spans", "-i", "kept.data", "--dsos", "libc.so.6", "--by", "name,dso")
    assert counts(in_libc)["getppid"] == 120
    assert "do_syscall_64" not in json.dumps(live)
    long = stint("export", "jsonl", "--spans", "--duration", 45, "-i", "kept.data").stdout
    names = [json.loads(line)["name"] for line in long.splitlines()]
    assert "clock_nanosleep" in names and names.count("getppid") < 10


def test_a_count_of_one_is_singular(synth):
    synth.write(*marks(synth, (5, CLOSE), (10, OPEN), (20, CLOSE)))
    text = stint("spans", *PAIR).stdout
    assert "# 1 span of " in text and "# 0 unmatched begins, 1 unmatched end, " in text


@needs_root
def test_waking_stands_in_for_wakeup():
    script = "yes | head -c 10000000 >/dev/null"
    stint("record", "-e", "sched:sched_waking", "--switch-events", "sh", "-c", script)
    assert {name.split(":")[0] for name in counts(stint_json("spans", "--runq"))} & {"yes", "head"}


@needs_root
def test_the_workloads_status_is_passed_on():
    result = stint("spans", "--syscalls", "sh", "-c", "exit 7", status=7)
    assert "spans of syscalls" in result.stdout
    stint("spans", "--syscalls", "./missing", status=127)


@needs_root
def test_a_recursive_function_has_whole_stacks(workload):
    result = stint_json("spans", "--func", "recurse", "--func", "leaf", workload("paths"))
    check_sums(result)
    assert counts(result) == {"recurse": 15, "leaf": 113}
    stacks = by_name(result)["recurse"]["stacks"]
    assert sorted(stack["frames"].count("recurse") for stack in stacks) == [1, 2, 3, 4, 5]
    assert all("via_c" in stack["frames"] for stack in stacks)


@needs_root
def test_nested_functions_add_up_in_a_call_graph(workload):
    functions = ("--func", "via_c", "--func", "recurse")
    whole = by_name(stint_json("spans", *functions, "--save", "perf.data", workload("paths")))
    lines = stint("export", "folded", "--spans").stdout.splitlines()
    drawn = sum(int(line.split()[-1]) for line in lines)
    totals = [row["total_ns"] for row in whole.values()]
    # The inner calls can come out a little longer, once the events' cost is taken off.
    assert whole["via_c"]["total_ns"] <= drawn < sum(totals)
    assert stint_json("report", "--spans")["events"][0]["period"] == drawn
    (compared,) = stint_json("diff", "--spans", "--children", "perf.data", "perf.data")["events"]
    assert compared["total"]["new"]["period"] == drawn
    outer = stint("export", "folded", "--spans", "--ignore", "recurse").stdout.splitlines()
    assert outer == [line for line in lines if "recurse" not in line]


@needs_root
def test_a_system_call_is_not_its_functions_own_time(workload):
    words = ("--func", "sleeper", "--syscalls", "--save", "perf.data", workload("exits"), "costs")
    whole = by_name(stint_json("spans", *words))
    lines = stint("export", "folded", "--spans", "--focus", "sleeper").stdout.splitlines()
    drawn = {line.split()[-2].split(";")[-1]: int(line.split()[-1]) for line in lines}
    function, call = whole["sleeper"]["total_ns"], whole["clock_nanosleep"]["total_ns"]
    assert drawn.pop("clock_nanosleep") == call >= 49e6
    assert sum(drawn.values()) == max(function - call, 0)


@needs_root
@needs("perf")
def test_report_weighs_perfs_futex_recording_by_time(workload):
    events = ["-e", "syscalls:sys_enter_futex/call-graph=dwarf/", "-e", "syscalls:sys_exit_futex"]
    run = perf("record", "-N", "-o", "perf.data", "-m", "1024", *events, workload("contend"))

    def weights(*options):
        rows = stint_json("report", "--sort", "sym", *options)["events"][0]["rows"]
        return {row["sym"]: row["children_period"] for row in rows}

    by_count, by_time = weights(), weights("--spans")
    locks = by_name(stint_json("spans", "--locks"))
    calls = by_name(stint_json("spans", "--syscalls", "--by", "stack"))
    for kind in ("long", "short"):
        function, lock = f"wait_{kind}", locks[f"{kind}_lock"]
        own = [row for stack, row in calls.items() if function in stack.split(";")]
        assert by_count[function] == sum(row["count"] for row in own) >= lock["count"]
        assert by_time[function] == sum(row["total_ns"] for row in own) >= lock["total_ns"]
    own_ms = float(run.stdout.split()[2])
    assert locks["long_lock"]["total_ns"] / 1e6 == pytest.approx(own_ms, rel=0.05)
    assert len(stint_json("spans", "--by", "uaddr")["rows"]) >= 2


def test_an_ordinary_user_is_told_what_is_needed():
    with ordinary_user() as (call, _):
        assert "sudo" in call("spans", "--locks", "true", status=1).stderr


def test_disk_requests_interrupts_and_the_run_queue(guest):
    reads = f"dd if={guest.disk} of=/dev/null bs=4096 count=20 iflag=direct status=none"
    words = "--block --irq --runq -a --stacks fp --save /tmp/spans.data -q -o /dev/null"
    guest.run(f"stint spans {words} -- {reads}")
    found = {
        flag: json.loads(guest.run(f"stint spans --{flag} --json -i /tmp/spans.data").stdout)
        for flag in ("block", "irq", "runq")
    }
    for result in found.values():
        check_sums(result)
    assert list(counts(found["block"]).values()) == [20]
    assert (found["block"]["unmatched_begins"], found["block"]["unmatched_ends"]) == (0, 0)
    assert sum(count for name, count in counts(found["irq"]).items() if "req" in name) >= 10
    assert sum(count for name, count in counts(found["runq"]).items() if "dd:" in name) >= 1


def test_a_kernel_function_and_a_pair_across_threads(guest, workload):
    result = guest.run(f"stint spans --json --func __x64_sys_fchdir {workload('storm')} 2 5")
    assert counts(json.loads(result.stdout)) == {"__x64_sys_fchdir": 10}
    pair = "--begin sched:sched_process_fork --end sched:sched_process_exit --key child_pid=pid"
    result = guest.run(f"stint spans --json {pair} -a --comms paths {workload('paths')}")
    assert list(counts(json.loads(result.stdout)).values()) == [3]


@needs_root
def test_disk_requests_of_one_command_are_said_to_be_incomplete():
    assert "most are missing; add -a" in stint("spans", "--block", "--", "true").stderr
