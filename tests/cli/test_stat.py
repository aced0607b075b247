"""stat against known counts and against perf."""

import contextlib
import json
import pathlib
import re
import resource
import signal
import subprocess

import pytest

from fake_sysfs import fake_sysfs, uncore_unit
from support import STINT, needs, needs_root, ordinary_user, perf, run, stint, stint_json

CALL = "syscalls:sys_enter_getppid"
PARANOIA = int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def values(document):
    return {count["event"]: count["value"] for count in document["counts"]}


def counted(*words, **options):
    return values(stint_json("stat", *words, **options))


@contextlib.contextmanager
def waiting(program, *words):
    """Gives the process, and the address of its variable, once its threads are there."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, *map(str, words)], **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def count_attached(process, *words):
    """stat's own workload lets the process go, so that counting has begun by then."""
    script = f"echo >/proc/{process.pid}/fd/0; exec sleep 100"
    return stint_json("stat", *words, "--", "sh", "-c", script)


def shape(text):
    """The lines without their numbers, but with the column at which each ends."""
    lines = []
    for line in text.splitlines():
        line = re.sub(r"(K|M|G)/sec", "/sec", line.rstrip())
        lines.append(re.sub(r" *\d[\d.]*", lambda number: "9" * len(number[0]), line))
    return lines


@needs("perf")
@pytest.mark.parametrize("flags", [[], ["-I", "60000"]])
def test_the_table_is_laid_out_as_perfs(flags):
    if not perf("version").stdout.startswith("perf version 6.1."):
        pytest.skip("the layout is that of perf 6.1")
    # With -I, perf prints nothing for a program that ends before it has begun to wait.
    script = "until grep -q '^State:.S' /proc/$PPID/status; do sleep 0.01; done; sleep 0.05"
    events = "task-clock:u,page-faults:u,software/config=99/u"
    words = ["stat", *flags, "-e", events, "sh", "-c", script]
    assert shape(stint(*words).stderr) == shape(perf(*words).stderr)


@needs("perf")
@needs_root
def test_fields_and_counts_are_perfs(workload):
    words = ["-e", f"{CALL},task-clock", workload("counted"), 1234]
    ours, theirs = (tool("stat", "-x,", *words).stderr.splitlines() for tool in (stint, perf))
    assert ours[0].split(",")[:3] == theirs[0].split(",")[:3] == ["1234", "", CALL]
    assert [line.count(",") for line in ours] == [line.count(",") for line in theirs]
    ours, theirs = (tool("stat", "-j", *words).stderr.splitlines() for tool in (stint, perf))
    assert list(json.loads(ours[1])) == list(json.loads(theirs[1]))
    assert json.loads(ours[0])["counter-value"] == json.loads(theirs[0])["counter-value"]


@needs_root
def test_default_events_and_hardware_where_it_exists():
    found = {c["event"]: c for c in stint_json("stat", "-ddd", "true")["counts"]}
    assert list(found)[:4] == ["task-clock", "context-switches", "cpu-migrations", "page-faults"]
    assert found["task-clock"]["derived"][0]["unit"] == "CPUs utilized"
    assert found["page-faults"]["value"] > 10
    assert any("L1-dcache-prefetches" in name for name in found)
    states = {c["state"] for name, c in found.items() if "cycles" in name}
    has_counters = "cpu-cycles" in stint("list", "--raw-dump", "hw").stdout
    assert (states != {"not supported"}) == has_counters


def test_hardware_counts_a_loop(workload):
    if "instructions" not in stint("list", "--raw-dump", "hw").stdout:
        pytest.skip("needs hardware counters")
    found = counted("-e", "instructions:u", workload("counted"), 100000)
    assert 5e5 < sum(value or 0 for value in found.values()) < 1e7


@needs_root
def test_children_groups_filters_and_repeats(workload):
    script = ["sh", "-c", f"{workload('counted')} 300; {workload('counted')} 200; true"]
    shell = counted("-i", "-e", CALL, *script)[CALL]
    assert shell < 10
    assert counted("-e", f"{{software/config=99/,cs,{CALL}}}", *script)[CALL] == shell + 500
    write = "syscalls:sys_enter_write"
    found = counted("-e", write, "--filter", "count == 3", "sh", "-c", "echo a; echo ab; echo ab")
    assert found[write] == 2
    assert "filter" in stint("stat", "-e", write, "--filter", "no == 1", "true", status=2).stderr
    document = stint_json("stat", "-r", 3, "-e", CALL, workload("counted"), 77)
    assert (document["runs"], values(document)[CALL]) == (3, 77)
    assert document["counts"][0]["spread_percent"] == 0


@needs_root
def test_intervals_add_up(workload):
    next_line = "seen=$(wc -l <out); until [ $(wc -l <out) -gt $seen ]; do sleep 0.01; done"
    script = f"for i in 1 2 3; do {workload('counted')} 100; {next_line}; done"
    shell = counted("-e", CALL, "sh", "-c", ":")[CALL]
    with open("out", "w") as out:
        stint("stat", "--json", "-I", 10, "-e", CALL, "sh", "-c", script, stdout=out)
    lines = pathlib.Path("out").read_text().splitlines()
    assert len(lines) > 3
    assert sum(values(json.loads(line))[CALL] or 0 for line in lines) == shell + 300


@needs_root
def test_attaching_to_a_thousand_threads_while_others_come_and_go(workload):
    with waiting(workload("counted"), 10, 1000, "churn") as (process, _):
        document = count_attached(process, "-e", f"{{{CALL},cs}}", "-p", process.pid)
    assert values(document)[CALL] == 10000


@needs_root
def test_each_thread_and_one_thread(workload):
    with waiting(workload("counted"), 50, 3) as (process, _):
        document = count_attached(process, "--per-thread", "-e", CALL, "-p", process.pid)
    assert [count["value"] for count in document["counts"]] == [50, 50, 50, 0]
    assert (document["counts"][3]["tid"], document["counts"][3]["comm"]) == (process.pid, "counted")
    with waiting(workload("counted"), 50, 3) as (process, _):
        tasks = pathlib.Path(f"/proc/{process.pid}/task").iterdir()
        worker = next(task.name for task in tasks if int(task.name) != process.pid)
        assert values(count_attached(process, "-e", CALL, "-t", worker))[CALL] == 50


@needs_root
def test_probes_need_no_add_step_and_leave_nothing(workload):
    program = workload("counted")
    events = [f"uprobe:{program}:one_call", f"uretprobe:{program}:one_call/name=out/"]
    found = counted("-r", 2, "-e", ",".join(events), program, 25)
    assert found == {events[0]: 25, "out": 25}
    result = stint("stat", "-e", f"{events[0]},uprobe:{program}:one_cal", "true", status=None)
    assert result.returncode and "one_call" in result.stderr
    assert str(program) not in pathlib.Path("/sys/kernel/tracing/uprobe_events").read_text()


def test_a_breakpoint_counts_writes(workload):
    with waiting(workload("counted"), 40, 2) as (process, address):
        event = f"mem:{address}/8:w:u"
        (count,) = count_attached(process, "-e", event, "-p", process.pid)["counts"]
    if count["state"] == "not supported":
        pytest.skip("needs hardware breakpoints")
    assert count["value"] == 80


def test_a_low_file_limit_is_named_with_a_number_that_works(workload):
    def limited(files):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, files))}

    with waiting(workload("counted"), 1, 100) as (process, _):
        words = ["stat", "-e", "faults:u", "-p", process.pid, "sh", "-c", "ulimit -n"]
        needed = re.search(r"ulimit -n (\d+)", stint(*words, status=1, **limited(64)).stderr)[1]
        assert 100 < int(needed) < 150
        assert stint(*words, **limited(int(needed))).stdout == "32\n"


def test_the_status_is_the_workloads(tmp_path):
    assert "faults" in stint("stat", "-e", "faults", "sh", "-c", "exit 7", status=7).stderr
    stint("stat", "-n", "sh", "-c", "kill -9 $$", status=137)
    assert "cannot run" in stint("stat", "./absent", status=127).stderr
    stint("stat", tmp_path, status=126)
    stint("stat", "-n", "--timeout", 20, "sleep", 100)
    stint("stat", "-n", "-o", "/dev/full", "true", status=1)
    result = stint("stat", "-x,", "-e", "faults", "-I", 5, "--interval-count", 3, "sleep", 100)
    assert len(result.stderr.splitlines()) == 3


def test_a_signal_ends_the_workload_and_still_prints():
    words = [STINT, "stat", "-e", "faults", "sh", "-c", "echo; exec sleep 100"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert b"seconds time elapsed" in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + signal.SIGTERM


def test_the_workload_keeps_its_signals():
    words = ["grep", "^Sig[BI]", "/proc/self/status"]
    assert stint("stat", "-n", *words).stdout == run(*words).stdout


def test_a_delay_leaves_out_the_start():
    assert counted("-D", 60000, "-e", "faults:u", "true") == {"faults:u": None}


def test_output_files(tmp_path):
    for flags in ([], ["--append"]):
        assert not stint("stat", "-x\\t", "-e", "faults:u", "-o", "out", *flags, "true").stderr
    assert (tmp_path / "out").read_text().count("\t\tfaults:u\t") == 2
    stint("stat", "-o", "out", "./absent", status=127)
    assert (tmp_path / "out").read_text().count("# started on") == 2


@pytest.mark.skipif(PARANOIA != 2, reason="needs perf_event_paranoid=2")
def test_an_ordinary_user_counts_user_space_and_is_told_the_rest():
    with ordinary_user() as (call, _):
        document = json.loads(call("stat", "--json", "true").stdout)
        assert values(document)["page-faults:u"] > 10
        assert [warning["code"] for warning in document["warnings"]] == ["user_only"]
        assert "paranoid=1" in call("stat", "-e", "faults:k", "true", status=1).stderr
        assert "sudo" in call("stat", "-e", CALL, "true", status=1).stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ("-e cylces true", "did you mean 'cycles'"),
        ("-A true", "-A needs"),
        ("--per-thread true", "needs -p"),
        ("--topdown true", "not in stint"),
        ("-x, -j true", "choose one"),
        ("record true", "not in stint"),
    ],
)
def test_wrong_usage(words, message):
    assert message in stint("stat", *words.split(), status=2).stderr


def test_cpus_and_cgroups(guest, workload):
    def count(flags, command):
        result = guest.run(f"stint stat --json -e {CALL} {flags} -- {command}")
        return [count["value"] for count in json.loads(result.stdout)["counts"]]

    pinned = f"taskset -c 1 {workload('counted')} 500"
    assert count("-a", pinned) == [500]
    assert count("-a -A", pinned) == [0, 500]
    assert count("-C 0", pinned) == [0]
    guest.run("mkdir -p /sys/fs/cgroup/counted /sys/fs/cgroup/empty")
    inside = f"sh -c '{pinned}; echo $$ >/sys/fs/cgroup/counted/cgroup.procs; exec {pinned}'"
    first, second = count(f"-e {CALL} -G counted,empty", inside)
    assert (first, second or 0) == (500, 0)
    assert "no CPU 99" in guest.run("stint stat -C 99 true", status=2).stderr
    assert "absent" in guest.run("stint stat -G absent true", status=1).stderr


def test_a_users_processes(guest, workload):
    result = guest.run(
        f"""cp {workload("counted")} /tmp/counted; mkfifo /tmp/go /tmp/ready
        setpriv --reuid 4321 /tmp/counted 20 2 <>/tmp/go >/tmp/ready &
        exec 3</tmp/ready; read -r <&3
        stint stat --json -u 4321 -e {CALL} sh -c '/tmp/counted 7; echo >/tmp/go; cat <&3'"""
    )
    assert values(json.loads(result.stdout)) == {CALL: 40}


def test_a_kprobe_counts(guest, workload):
    event = "kprobe:__x64_sys_getppid"
    result = guest.run(f"stint stat --json -e {event} {workload('counted')} 30")
    assert values(json.loads(result.stdout)) == {event: 30}


def test_an_offline_cpu_is_skipped(guest):
    switch = "/sys/devices/system/cpu/cpu1/online"
    script = f"echo 0 >{switch}; stint stat -x, -A -C 0,1 -e cs true; echo 1 >{switch}"
    assert [line[:5] for line in guest.run(script).stderr.splitlines()] == ["CPU0,"]


def test_cpus_that_come_and_go_are_told(guest):
    off, on = (f"echo {state} >/sys/devices/system/cpu/cpu1/online" for state in "01")
    for command in ("stat", "record -N -m 64K -o /tmp/cpus.data"):
        watch = f"stint {command} -a -e cs -- /busybox sh -c"
        assert "CPU 1 came online" in guest.run(f"{off}; {watch} '{on}'").stderr
        assert "CPU 1 went offline" in guest.run(f"{watch} '{off}; {on}'").stderr
        assert "CPUs changed" not in guest.run(f"{watch} true").stderr
    assert "CPUs changed" not in guest.run(f"{off}; stint stat -C 0 -e cs sh -c '{on}'").stderr


@pytest.mark.parametrize("other, cpus", [((0, 0), [0]), ((0, 1), [0, 1]), ((1, 0), [0, 1])])
def test_a_counter_of_a_package_counts_once(guest, tmp_path, other, cpus):
    env = fake_sysfs(tmp_path, {**uncore_unit("unit", "0-1"), "unit/events/ticks.per-pkg": 1})
    for cpu, (package, die) in enumerate([(0, 0), other]):
        topology = tmp_path / f"sys/devices/system/cpu/cpu{cpu}/topology"
        topology.mkdir(parents=True)
        (topology / "physical_package_id").write_text(f"{package}\n")
        (topology / "die_id").write_text(f"{die}\n")
    script = f"SYSFS_PATH={env['SYSFS_PATH']} stint stat -a -A --json -e unit/ticks/ true"
    assert [count["cpu"] for count in json.loads(guest.run(script).stdout)["counts"]] == cpus


def test_a_snapshot_is_not_a_difference(tmp_path):
    files = {"unit/type": 1, "unit/events/sum": "config=1", "unit/events/level": "config=1"}
    env = fake_sysfs(tmp_path, {**files, "unit/events/level.snapshot": 1})
    words = ("-I", 50, "--interval-count", 4, "-e", "{unit/sum/u,unit/level/u}")
    result = stint("stat", "--json", *words, "sh", "-c", "while :; do :; done", env=env)
    intervals = [json.loads(line)["counts"] for line in result.stdout.splitlines()]
    sums, levels = ([counts[event]["raw"] for counts in intervals] for event in (0, 1))
    assert len(levels) == 4 and levels[-1] == pytest.approx(sum(sums), rel=0.1)


@needs("strace")
@pytest.mark.parametrize("command", ["stat", "record"])
def test_a_pinned_counter_that_is_lost_is_told(command):
    """The kernel reports that as the end of the file."""
    empty_read = ("-o", "calls", "-P", "anon_inode:[perf_event]", "-e", "inject=read:retval=0")
    result = run("strace", *empty_read, STINT, command, "-e", "faults:uD", "true")
    assert "faults:uD is pinned and lost" in result.stderr


def test_uncore_units_are_summed_and_scaled(guest, tmp_path):
    units = {**uncore_unit("uncore_imc_0", 0), **uncore_unit("uncore_imc_1", 1)}
    prefix = f"SYSFS_PATH={fake_sysfs(tmp_path, units)['SYSFS_PATH']} stint stat -e imc/ticks/"
    (count,) = json.loads(guest.run(f"{prefix} --json sleep 0.1").stdout)["counts"]
    assert count["unit"] == "Joules" and count["value"] > 200
    assert count["value"] == pytest.approx(count["raw"] / 1e6)
    assert "[uncore_imc_1]" in guest.run(f"{prefix} --no-merge true").stderr


def test_debians_default_names_the_setting(guest):
    script = "setpriv --reuid 65534 --regid 65534 --clear-groups stint stat true"
    assert "perf_event_paranoid=2" in guest.run(script, status=1).stderr
