"""`record -g`: whole stacks, right names, and time off the CPU."""

import os
import pathlib
import resource
import shutil
import sys
import time

import pytest

from recording import CALL, NO_FRAME_POINTERS, Background, chains, counts
from recording import has_saved, perf_counts, record, recorder, stats, through
from support import NOBODY, ON_ONE_CPU, STINT, needs, needs_root, ordinary_user, perf, run, stint
from support import WORKLOADS, wait_until

# Locked memory is counted by user, so tests that run side by side must not share one.
LONE_USER = 50000 + os.getpid() % 10000
# For a new mount namespace: an empty /tmp, with a copy of the program $0.
PRIVATE_TMP = "exec 3<$0 && mount -t tmpfs -o mode=755 x /tmp && cat <&3 >/tmp/x && chmod +x /tmp/x"
DEEP = {"300_frames": (300, 16), "30_KB": (3, 10000)}


def share(stacks, *names):
    return through(stacks, *names) / sum(stacks.values())


@needs_root
@pytest.mark.sanitize
@pytest.mark.threads
@pytest.mark.parametrize("shape", DEEP)
def test_deep_stacks_are_whole(antics, shape):
    record("-g", "-e", CALL, antics, "deep", *DEEP[shape])
    ((stack, count),) = chains().items()
    assert count == 5 and stack[0] == "_start" and stack[-2:] == ("marked", "syscall")
    assert stack.count("descend") == DEEP[shape][0]
    assert "STACK_USER" not in stint("evlist", "-v").stdout
    assert os.path.getsize("perf.data") < 30000


@pytest.mark.parametrize("locked", [64 << 10, 8 << 20])
@pytest.mark.parametrize("shape", DEEP)
def test_deep_stacks_of_an_ordinary_user(antics, shape, locked):
    def limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (locked, locked))

    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < locked:
        pytest.skip("the limit on locked memory is lower")
    with ordinary_user(antics, user=LONE_USER) as (call, _):
        result = call("record", "-g", "./antics", "deep", *DEEP[shape], preexec_fn=limit)
        if os.geteuid() and "stack copies" in result.stderr:
            pytest.skip("another recording of this user holds the locked memory")
        stacks = chains(call=call)
    assert through(stacks, "compute") == through(stacks, "_start", "main", "compute") > 0


@needs_root
def test_locked_memory_that_another_recording_holds(antics):
    def limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))

    inner = (f"./{STINT.name}", "record", "-g", "-o", "inner.data", "./antics", "deep", 1, 1)
    with ordinary_user(antics, user=LONE_USER) as (call, folder):
        result = call("record", "-i", *inner, preexec_fn=limit, status=None)
        assert "ulimit -l" in result.stderr
        assert result.returncode or counts(folder / "inner.data")


@needs_root
@needs("perf")
def test_perf_shows_the_unwound_chains(antics):
    record("-g", "-e", CALL, antics, "deep", 20, 100)
    words = ("script", "--no-inline", "-F", "ip,sym")
    ours, theirs = (tool(*words).stdout.split()[1::2] for tool in (stint, perf))
    assert ours.count("descend") == theirs.count("descend") == 100 and len(ours) == len(theirs)


@needs_root
def test_kernel_and_user_frames_join(antics):
    record("-g", "-e", "sched:sched_process_fork", antics, "forks", 2)
    assert through(chains(), "_start", "run_forks", "kernel_clone") == 2


@needs_root
def test_probe_has_whole_stacks(antics):
    record("-g", "-e", f"uprobe:{antics}:marked", antics, "calls", 4)
    assert through(chains(), "_start", "repeat", "marked") == 4


@needs_root
def test_burst_loses_nothing(workload):
    record("-g", "-e", CALL, workload("paths"), 250, 100, 50)
    assert [through(chains(), "worker", f"via_{path}") for path in "abc"] == [250, 100, 50]
    assert stats()["lost"] == 0


@needs_root
@pytest.mark.parametrize(
    "mode, shape, remedy",
    [
        ("auto,61440", (10, 10000), "65528"),
        ("dwarf", (3, 10000), "-g"),
        ("fp", (300, 16), "max_stack"),
    ],
)
def test_cut_stacks_are_marked(workload, mode, shape, remedy):
    program = workload("antics")
    record("--call-graph", mode, "-e", CALL, program, "deep", *shape)
    assert [stack[0] for stack in chains()] == ["[truncated]"]
    message = stint("report", "--stdio").stderr
    assert "100.0% of the stacks are truncated" in message and remedy in message


@needs_root
def test_a_sample_inside_an_exec_names_that_cause():
    record("-g", "-e", "task:task_rename", "sh", "-c", "exec true")
    assert "during an exec" in stint("report", "--stdio").stderr


@needs_root
def test_stack_pages_that_were_never_written(antics):
    """Reading such a page would bring it in, and the later copies would go past it."""
    with recorder("--call-graph", "dwarf,65528", "-e", CALL, antics, "hollow") as process:
        process.workload_pid()
        for calls in range(1, 4):
            process.make_calls(1)
            wait_until(lambda: has_saved(calls))
        process.finish()
    assert through(chains(), "[truncated]", "marked") == 3
    assert "not in memory" in stint("report", "--stdio").stderr


@needs_root
def test_frame_pointer_recording_hints_at_g(antics):
    record("--call-graph", "fp", "-e", CALL, antics, "calls", 10)
    assert "without frame pointers" in stint("report", "--stdio").stderr


@pytest.mark.skipif(not os.path.exists("/usr/bin/python3"), reason="needs the system's Python")
def test_distribution_python():
    script = "import json\nfor i in range(20000): json.loads(json.dumps({'a': [i] * 20}))"
    record("-g", "-e", "cpu-clock:u", "/usr/bin/python3", "-c", script)
    stacks = chains()
    assert share(stacks, "[truncated]") < 0.02 and share(stacks, "Py_BytesMain") > 0.9


def build_twins(workload, *flags):
    """Two binaries that differ in the name of one function, at one address."""
    flags += NO_FRAME_POINTERS
    return [workload("antics", *flags, f"-DMARKED={name}") for name in ("first", "other")]


@pytest.fixture
def twins(workload):
    return build_twins(workload)


def called(*flags):
    """How many samples each twin's function has."""
    stacks = chains(*flags)
    return through(stacks, "first"), through(stacks, "other")


@needs_root
@pytest.mark.parametrize("replace", ["mv other program", "cp other program"])
def test_binary_replaced_during_the_run(twins, replace):
    shutil.copy(twins[0], "program")
    shutil.copy(twins[1], "other")
    script = f"./program calls 3; {replace}; ./program calls 5"
    stint("record", "-g", "-e", CALL, "sh", "-c", script)
    assert called() in ((3, 5), (0, 5))


@needs_root
@pytest.mark.parametrize("cached", [False, True])
def test_binary_replaced_after_the_run(twins, cached):
    shutil.copy(twins[0], "program")
    stint("record", *([] if cached else ["-N"]), "-g", "-e", CALL, "./program", "calls", 3)
    shutil.copy(twins[1], "program")
    assert called() == (3 if cached else 0, 0)


@needs_root
def test_binary_that_is_emptied_while_it_is_being_unwound(twins):
    shutil.copy(twins[0], "program")
    script = f"./program gated; : >program; rm program; cp {twins[0]} program; ./program deep 2 2"
    with recorder("-g", "-e", CALL, "sh", "-c", script) as process:
        process.workload_pid()
        process.make_calls(3)
        wait_until(lambda: has_saved(3))
        process.finish()
    assert counts()[CALL] >= 8


@needs_root
@needs("unshare", "chroot")
@pytest.mark.parametrize("jail", ["chroot", "namespace"])
def test_binary_in_a_jail_that_is_gone(workload, tmp_path, jail):
    inside, outside = build_twins(workload, "-static")
    program = tmp_path / "bin" / "program"
    program.parent.mkdir()
    shutil.copy(outside, program)
    if jail == "chroot":
        os.makedirs(f"root{program.parent}")
        shutil.copy(inside, f"root{program}")
        command = ("chroot", "root", program, "gated")
    else:
        script = f"mount -t tmpfs none bin && cp {inside} {program} && exec {program} gated"
        command = ("unshare", "-m", "sh", "-c", script)
    with Background(STINT, "record", "-g", "-e", CALL, *command) as process:
        process.workload_pid()
        process.make_calls(4)
        wait_until(lambda: has_saved(4))
        process.finish()
    shutil.rmtree("root", ignore_errors=True)
    assert through(chains(), "_start", "first") == 4
    shutil.rmtree(".debug")
    assert called() == (0, 0)


@needs_root
def test_pid_reuse(antics, twins):
    record("-g", "-e", CALL, antics, "reuse", *twins, twins[0])
    assert len(set(stint("script", "-G", "-F", "pid").stdout.split())) == 1
    assert called() == (6, 3)


@needs_root
def test_exec_from_a_second_thread(twins):
    record("-g", "-e", CALL, twins[0], "exec", twins[1], "calls", 5)
    assert called() == (2, 5) and not through(chains(), "[truncated]")


@needs_root
def test_library_at_the_address_of_an_earlier_one(antics, workload):
    libraries = build_twins(workload, "-shared", "-fPIC")
    addresses = record("-g", "-e", CALL, antics, "load", *libraries, libraries[0]).stdout.split()
    assert len(set(addresses)) == 1 and called() == (6, 3)
    assert through(chains(), "_start", "run_load") == 9


@needs_root
@needs("unshare")
@pytest.mark.parametrize("stint_is_inside", [False, True])
def test_pid_namespace(antics, stint_is_inside):
    jail, ours = ("unshare", "-pf", "--mount-proc"), (STINT, "record", "-N", "-g", "-e", CALL)
    run(*(jail + ours if stint_is_inside else ours + jail), antics, "forks", 4)
    assert through(chains(), "_start", "run_forks") == 4


def symbols(*flags):
    return stint("script", "-G", "-F", "ip,sym", *flags).stdout


@pytest.mark.sanitize
@pytest.mark.parametrize("flags", [(), ("-gz",)])
@pytest.mark.parametrize("kind, name", [("map", "generated code"), ("dump", "second tenant")])
def test_jit_names_outlive_their_file(workload, kind, name, flags):
    os.remove(record(*flags, workload("names", "-DJIT"), kind).stdout.strip())
    assert name in symbols()


def test_jit_file_that_is_removed_as_its_process_ends(workload):
    script = 'dump=$($0 dump); until grep -qs "first tenan[t]" perf.data; do sleep 0.01; done'
    record("sh", "-c", f"{script}; rm $dump", workload("names", "-DJIT"))
    assert "first tenant" in symbols() and "second tenant" in symbols()


GENERATORS = """
import mmap, os, sys
# In one CPU's ring, no exit can overtake a mapping and make room for it.
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
gate, opener = os.pipe()
for _ in range(int(sys.argv[1])):
    ready, teller = os.pipe()
    if not os.fork():
        code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
        os.close(opener)
        os.close(teller)
        os._exit(len(os.read(gate, 1)))
    os.close(teller)
    os.read(ready, 1)
    os.close(ready)
"""


@pytest.mark.parametrize("processes", [256, 257])
def test_jit_files_beyond_the_limit_are_told(processes):
    result = record("-e", "dummy:u", sys.executable, "-c", GENERATORS, processes)
    assert ("lacks the JIT names" in result.stderr) == (processes > 256)


@needs_root
@needs("unshare")
def test_perf_map_in_a_containers_tmp(workload):
    script = f"{PRIVATE_TMP} && /tmp/x map"
    program = workload("names", "-DJIT", WORKLOADS / "lingering.c")
    with recorder("unshare", "-mpf", "sh", "-c", script, program) as process:
        wait_until(lambda: b"generated code" in pathlib.Path("perf.data").read_bytes())
        process.finish()
    assert "generated code" in symbols()


@needs_root
@needs("unshare")
def test_another_users_perf_map_is_not_trusted(workload):
    script = f"""{PRIVATE_TMP} && : >/tmp/perf-1.map && chown {NOBODY} /tmp/perf-1.map &&
        exec /tmp/x map"""
    record("unshare", "-mpf", "sh", "-c", script, workload("names", "-DJIT"))
    assert counts() and "generated code" not in symbols()


@needs("node")
def test_node():
    script = """function busy(n) { let sum = 0; while (n--) sum += n % 7; return sum; }
        for (let i = 0; i < 50; i++) busy(1e6); console.log(process.pid)"""
    pid = record("-g", "node", "--perf-basic-prof", "-e", script).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")
    busy = [stack for stack in chains() if any("busy" in name for name in stack)]
    assert busy and any(stack[0] == "_start" for stack in busy)


@needs_root
@needs("perf")
@pytest.mark.sanitize
@pytest.mark.threads
def test_wall_clock_profile(antics):
    measured = record("--wall", "-g", antics, "wall").stdout.split()
    stacks = chains(weight="period")
    for name, nanoseconds in zip(("compute", "sleep_long", "sleep_short"), measured):
        assert through(stacks, "_start", name) == pytest.approx(int(nanoseconds), rel=0.25)
    assert through(stacks, "sleep_long", "[off-cpu]") >= 0.59e9
    assert not through(stacks, "compute", "[off-cpu]")
    assert all("[off-cpu]" not in stack[:-1] for stack in stacks)
    assert counts() == perf_counts()


@needs_root
def test_waiting_for_a_cpu_is_runnable(antics):
    script = "$0 deep 1 1 & $0 deep 1 1; wait"
    record("--wall", "-g", *ON_ONE_CPU, "sh", "-c", script, antics)
    assert through(chains(weight="period"), "compute", "[runnable]") > 50e6


@needs_root
def test_off_cpu_is_an_event_beside_the_others(antics):
    with recorder("--off-cpu", "-g", "-e", "cpu-clock", antics, "gated") as process:
        process.idle_pid()
        time.sleep(0.11)
        process.finish()
    assert stint("evlist").stdout.split() == ["cpu-clock", "offcpu-time"]
    stacks = chains(weight="period", event=-1)
    assert through(stacks, "_start", "run_gated", "[off-cpu]") >= 0.1e9


@needs_root
def test_wall_clock_of_a_thread_that_never_wakes(antics):
    with Background(antics, "gated") as target:
        record("--wall", "-g", "-p", target.idle_pid(), "sleep", 0.2)
    assert through(chains(weight="period"), "[off-cpu]") >= 0.19e9


def test_ordinary_user_gets_off_cpu_totals():
    with ordinary_user() as (call, _):
        message = call("record", "--wall", "-g", "sleep", 0.2).stderr
        stacks = chains(weight="period", call=call)
        repeated = call("report", "--stdio").stderr
    assert through(stacks, "[off-cpu]") >= 0.19e9
    assert ("stacks need privilege" in message) == ("stacks need privilege" in repeated)
    blocked = max((stack for stack in stacks if "[off-cpu]" in stack), key=stacks.get)
    assert ("stacks need privilege" in message) == (len(blocked) <= 2)
