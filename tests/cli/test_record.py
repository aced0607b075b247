"""What `record` asks of the kernel, what it writes, and how it exits."""

import os
import pathlib
import re
import stat
import sys
import time

import pytest

from fake_sysfs import fake_sysfs
from recording import CALL, Background, attributes, chains, counts
from recording import perf_counts, record, recorder, stats, through
from support import NOBODY, ON_ONE_CPU, needs, needs_root, ordinary_user, perf, run, stint
from support import stint_json

EXIT = "syscalls:sys_exit_getppid"

KINDS = {
    "plain": ("-e", CALL),
    "two": ("-e", f"{CALL},{EXIT}", "-e", "page-faults"),
    "group": ("-e", f"{{{CALL},page-faults}}", "-g"),
    "auto": ("-e", CALL, "-g"),
    "fp": ("-e", CALL, "--call-graph", "fp"),
    "dwarf": ("-e", CALL, "--call-graph", "dwarf,1024"),
    "compressed": ("-e", CALL, "-z"),
    "compressed_hard": ("-e", CALL, "-z9"),
    "compressed_auto": ("-e", CALL, "-e", "cpu-clock", "-gz"),
    "addresses": ("-e", CALL, "-e", "page-faults/period=1/", "-gd"),
    "clock": ("-e", CALL, "-k", "monotonic_raw", "--switch-events", "--sample-cpu"),
    "off_cpu": ("-e", CALL, "--off-cpu", "-g"),
    "read": ("-e", f"{{{CALL},{EXIT}}}:S"),
    "read_auto": ("-e", f"{{{CALL},{EXIT}}}:S", "-g"),
}


@needs_root
@needs("perf")
@pytest.mark.sanitize
@pytest.mark.parametrize("piped", [False, True], ids=["file", "pipe"])
@pytest.mark.parametrize("kind", KINDS)
def test_perf_reads_the_same_counts(antics, kind, piped):
    with open("piped.data", "wb") as pipe:
        record(*KINDS[kind], *(["-o", "-"] if piped else []), antics, "calls", 100, stdout=pipe)
    path = "piped.data" if piped else "perf.data"
    lines = stint("script", "-G", "-F", "event", "-i", path).stdout.split()
    theirs = perf_counts(path, piped)
    assert theirs == {name.rstrip(":"): lines.count(name) for name in set(lines)}
    assert theirs[CALL] == 100


@needs_root
@needs("perf")
def test_many_events_by_glob(antics):
    record("-e", "syscalls:sys_*_get*", antics, "calls", 7)
    assert len(stint("evlist").stdout.split()) > 30
    assert counts() == perf_counts() and counts()[CALL] == counts()[EXIT] == 7


@needs_root
def test_filter(workload):
    flags = ("-e", "raw_syscalls:sys_exit", "--filter", "ret == -9")
    record(*flags, workload("storm"), 2, 25)
    assert counts() == {"raw_syscalls:sys_exit": 50}


@needs("perf", "nm")
def test_breakpoint(workload):
    program = workload("antics", "-no-pie")
    address = re.search(r"(\w+) B watched", run("nm", program).stdout)[1]
    result = record("-e", f"mem:0x{address}:w:u", program, "calls", 40, status=None)
    if "cannot open the event" in result.stderr:
        pytest.skip("needs hardware breakpoints")
    assert list(counts().values()) == list(perf_counts().values()) == [40]


@needs_root
@pytest.mark.parametrize("everywhere", [(), ("-g",), ("--call-graph", "dwarf")])
def test_terms_override_the_global_call_graph(antics, everywhere):
    events = ("-e", f"{CALL}/call-graph=fp/", "-e", f"{EXIT}/call-graph=no/")
    record(*everywhere, *events, antics, "calls", 3)
    first, second = stint("evlist", "-v").stdout.splitlines()
    assert "CALLCHAIN" in first and "STACK_USER" not in first
    assert not re.search("CALLCHAIN|_USER", second)


@needs_root
def test_period_name_and_depth_terms(antics):
    record("-e", f"{CALL}/period=10,name=tenth,max-stack=2/", *ON_ONE_CPU, antics, "calls", 100)
    assert counts() == {"tenth": 10}
    assert chains(weight="period") == {("[truncated]", "marked", "syscall"): 100}


def test_rates_and_stack_sizes():
    names = "cpu-clock,cs/period=7/,faults/freq=5,call-graph=dwarf,stack-size=512/"
    events = attributes("-F", 99, "-e", names)
    rates = [(event["rate"], event.get("freq")) for event in events.values()]
    assert rates == [("99", "1"), ("7", None), ("5", "1")]
    assert [event.get("sample_stack_user") for event in events.values()] == [None, None, "512"]


def core(name, number, cpus=None):
    files = {f"{name}/type": number, f"{name}/format/event": "config:0-7"}
    files[f"{name}/format/umask"] = "config:8-15"
    return {**files, f"{name}/cpus": cpus} if cpus else files


def test_hardware_attributes(tmp_path):
    env = fake_sysfs(tmp_path, core("cpu", 4))
    names = "instructions:upp,L1-dcache-load-misses,r1a8,cpu/event=0x3c,umask=1/"
    events = list(attributes("-e", names, env=env).values())
    found = [(event.get("type", "0"), event["config"]) for event in events]
    assert found == [("0", "0x1"), ("3", "0x10000"), ("4", "0x1a8"), ("4", "0x13c")]
    assert events[0]["precise_ip"] == "2" and events[0]["exclude_kernel"] == "1"
    ((name, default),) = attributes(env=env).items()
    assert name.startswith("cycles") and default["rate"] == "3970" and "config" not in default


def test_hybrid_cpu_samples_every_core_type(tmp_path):
    env = fake_sysfs(tmp_path, {**core("cpu_core", 4, "0"), **core("cpu_atom", 10, "1")})
    *cycles, tracker = attributes(env=env).values()
    assert {event["config"] for event in cycles} == {"0x400000000", "0xa00000000"}
    assert tracker["mmap2"] == tracker["comm"] == "1" and tracker["config"] == "0x9"


def test_lbr_attributes(tmp_path):
    env = fake_sysfs(tmp_path, core("cpu", 4))
    (event,) = attributes("--call-graph", "lbr", env=env).values()
    assert {"CALLCHAIN", "BRANCH_STACK"} <= set(event["sample_type"].split("|"))
    assert {"USER", "CALL_STACK"} <= set(event["branch_sample_type"].split("|"))
    assert "use -g" in record("--call-graph", "lbr", "-e", "cpu-clock", "true", status=1).stderr


@needs("perf")
def test_default_event_and_bundled_flags(antics):
    assert not record("-qgF997", antics, "deep", 1, 1).stderr
    assert re.match("cycles|cpu-clock|cpu_", next(iter(counts())))
    assert counts() == perf_counts()
    assert stat.S_IMODE(os.stat("perf.data").st_mode) == 0o600
    assert "compute" in perf("report", "--stdio").stdout


@needs_root
@needs("perf")
@pytest.mark.parametrize("attach", [False, True])
def test_delay(antics, attach):
    with Background(antics, "gated") as target:
        words = ("-p", target.workload_pid()) if attach else (antics, "gated")
        with recorder("-g", "-D", 1000, "-e", CALL, *words) as process:
            gated = target if attach else process
            attach or process.workload_pid()
            gated.make_calls(1000)
            while not counts(status=3):
                gated.make_calls(1)
                time.sleep(0.1)
            target.finish()
            process.finish()
    assert counts() == perf_counts()
    assert through(chains(), "main", "marked") == counts()[CALL]
    assert counts()[CALL] < 1000


@needs_root
def test_clock_and_switch_events():
    before = time.time()
    record("-k", "realtime", "--switch-events", "-e", "cpu-clock", "-c", 100000, "sleep", 0.01)
    assert before <= float(stint("script", "-F", "time").stdout.split(":")[0]) <= time.time()
    assert stats()["records"]["SWITCH"] >= 2
    assert "leave out -k" in record("-k", "realtime", "-e", CALL, "true", status=1).stderr


@needs_root
@needs("perf")
def test_timeline(antics):
    record("--timeline", antics, "forks", 3)
    assert counts()["sched:sched_process_fork"] == 3 and counts()["sched:sched_switch"]
    assert stats()["records"]["SWITCH"] and counts() == perf_counts()


@needs_root
@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_attach_ends_with_the_target(antics, flag):
    with Background(antics, "gated") as target:
        with recorder("-g", "-e", CALL, flag, target.workload_pid()) as process:
            target.make_calls(20)
            target.finish()
            process.finish()
    assert through(chains(), "_start", "main", "marked") == 20


@needs_root
def test_no_inherit(antics):
    record("-i", "-e", CALL, antics, "forks", 3)
    assert not counts()


@pytest.mark.sanitize
@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -9 $$", 137)])
def test_workloads_status_is_passed_on(script, status):
    record("-g", "sh", "-c", script, status=status)
    assert not stats()["warnings"]


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "words, status, remedy",
    [
        ("./absent", 127, "cannot run ./absent"),
        ("./perf.data", 126, "Permission denied"),
        ("-e no-such-event true", 2, "no-such-event"),
        ("-c 1 -F 1 true", 2, "give one of them"),
        ("-k sundial true", 2, "monotonic"),
        ("-m 0 true", 2, "8M"),
        ("-m 1 --call-graph dwarf,8192 true", 2, "raise -m"),
        ("--switch-max-files 2 true", 2, "--switch-output"),
        ("--switch-output=5 true", 2, "100M"),
        ("--switch-output -o - true", 2, "needs a file"),
        ("-o absent/perf.data touch ran", 1, "absent"),
        ("-p 4194303", 1, "4194303"),
    ],
)
def test_run_that_cannot_start_leaves_the_file_alone(tmp_path, words, status, remedy):
    (tmp_path / "perf.data").write_text("earlier")
    assert remedy in record(*words.split(), status=status).stderr
    assert os.listdir() == ["perf.data"] and (tmp_path / "perf.data").read_text() == "earlier"


def test_earlier_file_becomes_old(tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    record("true")
    assert (tmp_path / "perf.data.old").read_text() == "earlier" and stats()["events"]


def test_workload_keeps_its_streams_and_signals():
    probe = ("grep", "-E", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits")
    assert record("-g", *probe).stdout == run(*probe).stdout
    assert record("cat", input="through").stdout == "through"
    piped = record("-o", "-", "echo", "aside", text=False)
    assert b"aside\n" in piped.stderr
    stint("report", "-i", "-", input=piped.stdout, text=False)


@needs_root
@pytest.mark.parametrize("link", ["perf.data", "perf.data.old", "folder", ".debug"])
def test_planted_link_is_not_followed(antics, tmp_path, link):
    victim = tmp_path / "victim"
    victim.mkdir()
    (victim / "file").write_text("precious")
    os.symlink(victim / "file" if "data" in link else victim, link)
    os.lchown(link, NOBODY, NOBODY)
    if link == "perf.data.old":
        (tmp_path / "perf.data").write_text("earlier")
    output = "folder/file" if link == "folder" else "perf.data"
    status = 1 if link in ("perf.data", "folder") else 0
    result = stint("record", "-o", output, "-e", CALL, antics, "calls", 1, status=status)
    assert os.listdir(victim) == ["file"] and (victim / "file").read_text() == "precious"
    assert link == "perf.data.old" or "link" in result.stderr


@needs_root
def test_cache_flags(antics):
    record("-e", CALL, antics, "calls", 1)
    assert not os.path.exists(".debug")
    stint("record", "--buildid-dir", "cache", "-e", CALL, antics, "calls", 1)
    identity = stint("buildid-list", "-i", antics).stdout.strip()
    assert pathlib.Path("cache/.build-id", identity[:2], identity[2:], "elf").exists()


def is_paranoid():
    return int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text()) == 2


needs_paranoia = pytest.mark.skipif(not is_paranoid(), reason="needs perf_event_paranoid=2")


@needs_paranoia
def test_ordinary_user_is_told_of_kernel_time():
    with ordinary_user() as (call, _):
        call("record", "-g", *"dd if=/dev/urandom of=/dev/null bs=1M count=100".split())
        assert "of the CPU time was spent in the kernel" in call("report", "--stdio").stderr


@needs_paranoia
@pytest.mark.parametrize("words", [("-e", "cpu-clock:k"), ("-e", CALL)])
def test_refusal_names_what_to_change(words):
    with ordinary_user() as (call, folder):
        assert "sudo" in call("record", *words, "true", status=1).stderr
        assert not (folder / "perf.data").exists()


FORKING = """
import os, time
print(leader := os.getpid(), flush=True)
children = []
while not os.path.exists("perf.data") and (child := os.fork()):
    children.append(child)
    time.sleep(0.005)
while not os.path.exists("perf.data"):
    time.sleep(0.05)
bytearray(100000).count(1)
for child in children * (os.getpid() == leader):
    os.waitpid(child, 0)
os._exit(0)
"""


def test_children_forked_while_stint_attaches_have_names():
    with Background(sys.executable, "-S", "-c", FORKING) as target:
        stint("record", "-N", "-e", "page-faults:u", "-c", 1, "-g", "-p", target.workload_pid())
    rows = stint_json("report", "--no-children", "--sort", "comm,dso")["events"][0]["rows"]
    assert len({row["comm"] for row in rows}) == 1
    assert "[unknown]" not in {row["dso"] for row in rows}
