"""Threads that are already stuck: in 'stint stacks', and when a capture attaches."""

import contextlib
import json
import os
import pathlib
import platform
import re
import signal
import subprocess
import sys

import pytest

from naming import running
from recording import past_delay, until_busy
from support import NOBODY, STINT, WORKLOADS, needs, needs_root, ordinary_user, perf, run, stint
from support import ON_ONE_CPU, stint_json, wait_until

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
BRIEFLY = ("--", "sleep", "0.2")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stuck")

    def build(flags="-O2 -g"):
        program = folder / re.sub(r"\W", "", flags) / "stuck"
        if not program.exists():
            program.parent.mkdir()
            run("cc", *flags.split(), "-pthread", WORKLOADS / "stuck.c", "-o", program)
        return program

    return build


@contextlib.contextmanager
def started(*words, **options):
    """A process that has printed its first line, in a group that is killed afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, words)), start_new_session=True, **pipes, **options) as it:
        try:
            it.first_line = it.stdout.readline()
            assert it.first_line
            wait_until(lambda: ") S " in pathlib.Path(f"/proc/{it.pid}/stat").read_text())
            yield it
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(it.pid, signal.SIGKILL)


def by_name(result):
    return {
        thread["comm"]: {**group, **thread, "path": path_of(group)}
        for group in result["groups"]
        for thread in group["threads"]
    }


def path_of(group):
    return ";".join(frame["function"] or "?" for frame in reversed(group["stack"]))


def cycles(result):
    return sorted([thread["comm"] for thread in cycle] for cycle in result["deadlocks"])


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def assert_cycle(result):
    threads = by_name(result)
    assert cycles(result) == [["transfer", "audit"]]
    assert threads["transfer"]["lock"]["owner"] == threads["audit"]["tid"]
    assert threads["audit"]["lock"]["owner"] == threads["transfer"]["tid"]
    assert "[truncated]" not in json.dumps(result)


@pytest.mark.parametrize("flags", ["-O2 -g", "-O0", "-O2 -static"])
def test_a_deadlock_has_its_locks_owners_and_stacks(build, flags):
    with started(build(flags), "cycle") as process:
        result = stint_json("stacks", "-p", process.pid)
        text = stint("stacks", process.pid).stdout
    assert_cycle(result)
    threads = by_name(result)
    assert re.search(r";run_job;transfer;\w*pthread_mutex_lock", threads["transfer"]["path"])
    assert threads["transfer"]["call"]["arguments"]["op"] == "WAIT|PRIVATE_FLAG"
    assert threads["stuck"]["call"]["arguments"]["fd"].startswith("0<pipe:")
    assert threads["worker"]["lock"]["kind"] == "condvar"
    assert [len(group["threads"]) for group in result["groups"]] == [1, 1, 1, 3]
    assert re.match(r"deadlock\n  transfer/\d+ waits for mutex ledger, held by audit/\d+\n", text)
    assert re.search(r"3 threads, sleeping\n  worker/\d+, worker/\d+, worker/\d+\n", text)
    assert ("transfer at stuck.c:" in text) == ("-g" in flags)


def test_a_deadlock_needs_no_symbols(build):
    with started(build("-O2 -static -s"), "cycle") as process:
        assert_cycle(stint_json("stacks", "-p", process.pid))


def test_a_stopped_process_and_a_deleted_binary(build):
    run("cp", build(), "gone")
    with started("./gone", "cycle") as process:
        os.unlink("gone")
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        result = stint_json("stacks", "-p", process.pid)
    assert_cycle(result)
    assert {group["state"] for group in result["groups"]} == {"stopped"}
    assert ";run_job;audit;" in by_name(result)["audit"]["path"]


@needs_root
@needs("unshare")
def test_owners_in_a_pid_namespace_have_our_ids(build):
    with started("unshare", "--pid", "--fork", build("-O2 -static -s"), "others") as process:
        result = stint_json("stacks", "-p", process.pid, "--descendants")
    assert cycles(result) == [["joiner", "joined"], ["twice"]]
    assert by_name(result)["robust"]["lock"]["owner"] == by_name(result)["stuck"]["tid"]
    assert by_name(result)["retaker"]["lock"]["owner"] == by_name(result)["keeper"]["tid"]


def test_an_ordinary_user_sees_every_way_of_waiting(build):
    def share_its_cpu():
        """stint waits only briefly for the spinner's sample, so that must not stall alone."""
        os.sched_setaffinity(0, os.sched_getaffinity(process.pid))

    with ordinary_user(build()) as (call, folder):
        with started(*ON_ONE_CPU, folder / "stuck", "others", **AS_USER) as process:
            words = ("stacks", "--json", "-p", process.pid)
            result = json.loads(call(*words, preexec_fn=share_its_cpu).stdout)
            text = call("stacks", "-p", process.pid).stdout
    threads = by_name(result)
    locks = {name: thread.get("lock") for name, thread in threads.items()}
    assert cycles(result) == [["joiner", "joined"], ["twice"]]
    for name in ("inheriting", "robust", "table-reader", "table-writer"):
        assert (locks[name]["name"], locks[name]["owner"]) == (name.split("-")[0], process.pid)
    assert locks["retaker"]["owner"] == threads["keeper"]["tid"]
    assert locks["patient"]["owner"] == threads["patient"]["tid"]
    assert locks["abandoned"]["owner_gone"] and not locks["twice"]["owner_gone"]
    assert locks["ticket"]["kind"] == "semaphore" and "owner" not in locks["ticket"]
    assert threads["spinner"]["state"] == "running"
    assert threads["spinner"]["path"].endswith(";run_job;spin")
    assert len(threads["twice"]["kernel_stack"]) == 1 and codes(result) == {"kernel_stacks"}
    assert "\033" not in text and r"\x1b[31mreader" in text


@needs_root
def test_root_sees_kernel_stacks_and_another_user_is_refused(build):
    with started(build(), "cycle") as process, ordinary_user() as (call, _):
        result = stint_json("stacks", "-p", process.pid)
        refusal = call("stacks", "-p", process.pid, status=1).stderr
    assert "do_futex" in by_name(result)["audit"]["kernel_stack"] and codes(result) == set()
    assert f"cannot look at process {process.pid}" in refusal and "run as root" in refusal


@pytest.mark.parametrize(
    "flags", ["-O2 -g", "-O0", "-O2 -fno-omit-frame-pointer -fstack-clash-protection"]
)
def test_frames_that_need_the_frame_pointer(build, flags):
    with started(build(flags), "frames") as process:
        result = stint_json("stacks", "--no-inline", "-p", process.pid)
    paths = {name: thread["path"] for name, thread in by_name(result).items()}
    for name in ("fixed", "varying", "untouched"):
        assert paths[name].endswith(f";run_job;call_{name};{name}_frame;syscall")
    assert paths["deep"].endswith(";run_job;call_deep;" + "descend;" * 300 + "syscall")
    # Its caller cannot be told from the calls that came before, and is not guessed.
    assert paths["pointer"] == "[truncated];varying_frame;syscall"
    assert "truncated_stacks" in codes(result)


def traces_left(pid):
    """Each thread's switches, and the process's pages."""
    files = [*pathlib.Path(f"/proc/{pid}/task").glob("*/status")]
    return [re.findall(r"^(?:\w+_ctxt_switches|VmRSS|VmPTE):.*", path.read_text(), re.M)
            for path in files], mapped_pages(pid)


def mapped_pages(pid):
    count = 0
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for line in pathlib.Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(part, 16) // 4096 for part in line.split()[0].split("-"))
            if " rw" in line:
                entries = os.pread(pagemap.fileno(), (end - start) * 8, start * 8)
                count += sum(byte >> 7 for byte in entries[7::8])
    return count


def test_the_program_notices_nothing(build):
    with started(build(), "fragile") as process:
        before = traces_left(process.pid)
        threads = by_name(stint_json("stacks", "-p", process.pid))
        assert traces_left(process.pid) == before
        assert process.communicate()[0] == "0 interruptions\n"
    assert threads["poller"]["call"]["name"] == "epoll_wait"
    assert threads["signals"]["call"]["name"] == "rt_sigtimedwait"


def test_python_waits_for_a_lock():
    script = "import threading; lock = threading.Lock(); lock.acquire(); print(1); lock.acquire()"
    with started(sys.executable, "-uc", script) as process:
        (group,) = stint_json("stacks", "-p", process.pid)["groups"]
    assert re.match(r"_start;.*;PyThread_acquire_lock_timed;", path_of(group))


def test_what_is_no_process_is_refused():
    assert "name a running process" in stint("stacks", status=2).stderr
    assert "not a process id" in stint("stacks", "./server", status=2).stderr
    assert "no running process" in stint("stacks", "-p", 2**31 - 1, status=1).stderr
    assert "give that too" in stint("stat", "--descendants", "true", status=2).stderr


def folded(path):
    return stint("export", "folded", "-i", path, "-o", "-").stdout


@needs_root
@needs("perf")
@pytest.mark.parametrize("how", [[], ["--call-graph", "auto,16384"], ["-D", "20"]])
def test_wall_has_the_stacks_of_blocked_threads(build, how):
    with started(build("-O0"), "cycle") as process:
        stint("record", "--wall", *how, "-p", process.pid, *past_delay(20, 0.1))
    times = re.findall(r";run_job;audit;.*;do_futex;.*\[off-cpu\] (\d+)", folded("perf.data"))
    assert len(times) == 1
    assert re.search(r"do_futex.*\n(.+\n)*.* audit\b", perf("script").stdout)


def test_wall_has_them_for_an_ordinary_user(build):
    with ordinary_user(build()) as (call, folder):
        with started(folder / "stuck", "cycle", **AS_USER) as process:
            call("record", "--wall", "-p", process.pid, *BRIEFLY)
        assert ";run_job;audit;" in call("export", "folded", "-o", "-").stdout


def waking(pid):
    """A command that ends a process's read, and lasts until its next one blocks."""
    script = f"""cd /proc/{pid}; sleep 0.1; before=$(grep rchar io); echo >fd/0
        until [ "$(grep rchar io)" != "$before" ] && grep -q pipe wchan; do sleep 0.01; done"""
    return "sh", "-c", script


@needs_root
def test_a_span_that_was_open_at_the_start_has_its_stack(build):
    with started(build(), "cycle") as process:
        result = stint("spans", "--syscalls", "-p", process.pid, *waking(process.pid))
    assert re.search(r" 1 +[\d.]+ m?s .* read\n(.*\n){1,5} +main\n", result.stdout)
    assert "already blocked when the capture began" in result.stderr


@needs_root
def test_a_lock_that_is_awaited_throughout_has_a_row(build):
    with started(build(), "cycle") as process:
        result = stint_json("spans", "--locks", "-p", process.pid, *BRIEFLY)
    rows = {row["name"]: row for row in result["rows"]}
    assert rows["ledger"]["open"] == 1 and rows["ledger"]["open_ns"] >= 200e6
    assert "under_way" not in codes(result)


WAYS = [pytest.param(way, marks=needs_root) for way in ("bpf", "rings")] + ["ptrace"]


@pytest.mark.parametrize("way", WAYS)
def test_trace_has_the_arguments_of_calls_under_way(build, way):
    with started(build(), "cycle") as process:
        text = stint("trace", f"--capture={way}", "-p", process.pid, *waking(process.pid)).stderr
    assert re.search(r"\? .*\[continued\]: read\(fd: 0<pipe:.*count: 1\) += 1\n", text)
    assert len(re.findall(r"\[continued\]: futex\(uaddr: 0x\w+, op: WAIT.* = \?\n", text)) == 5


@needs_root
@needs("perf")
def test_trace_has_their_stacks_live_and_saved(build):
    with started(build(), "cycle") as process:
        words = ("--call-graph", "auto", "-e", "futex", "-p", process.pid, *BRIEFLY)
        live = stint("trace", *words).stderr
        stint("trace", "record", *words)
    saved = stint("trace", "--call-graph", "auto", "-i", "perf.data")
    for text in (live, saved.stdout + saved.stderr):
        assert re.search(r"audit/\d+ .*\[continued\]: futex\(uaddr.*\n.*\n.*\n +audit ", text)
        assert "read(" not in text
    assert perf("script").stdout.count("raw_syscalls:sys_enter: NR 202") == 5


@contextlib.contextmanager
def server():
    """An idle parent, whose child has a busy child. Gives the pids of the first and the last."""
    script = "(sh -c 'echo $$; while :; do :; done' & wait) & wait"
    with started("sh", "-c", script) as process:
        yield process.pid, int(process.first_line)


def test_children_are_counted_or_observed():
    with server() as (pid, busy):
        family = ("--descendants", "-p", pid, *until_busy(0.05, busy))
        left_out = "-p left out 2 children that already ran; add --descendants"
        assert left_out in stint("record", "-p", pid, *BRIEFLY).stderr
        report = stint("report").stderr
        assert left_out in report and "record for longer" not in report
        whole = stint("record", *family)
        assert "left out" not in whole.stderr and "(0 samples)" not in whole.stderr
        counts = stint("stat", "-x,", "-e", "task-clock", *family)
        assert float(counts.stderr.split(",")[0]) > 0
        assert stint("trace", "--descendants", "-p", pid, *BRIEFLY).stderr.count(" = ?") == 2


def test_pids_may_come_from_pgrep():
    with server() as (pid, _):
        family = stint_json("stacks", "--descendants", "-p", pid)["groups"]
        pids = sorted(thread["pid"] for group in family for thread in group["threads"])
        result = stint_json("stacks", "-p", "{}\n{} {}\n".format(*pids))
    assert sorted(each["pid"] for group in result["groups"] for each in group["threads"]) == pids
    assert "children" not in codes(result)


def test_stint_is_no_descendant_of_its_own_shell():
    script = '"$0" stacks --json --descendants -p $$; :'
    (group,) = json.loads(run("sh", "-c", script, STINT).stdout)["groups"]
    assert [thread["comm"] for thread in group["threads"]] == ["sh"]


@needs_root
def test_a_python_thread_that_often_wakes_keeps_its_functions():
    text = "import time\ndef doze(): time.sleep(0.01)\nprint(flush=True)\nwhile True: doze()"
    with running(sys.executable, "-c", text) as pid:
        views = [stint("stacks", "-p", pid).stdout for _ in range(8)]
    assert sum(" doze " in view for view in views) >= 5
