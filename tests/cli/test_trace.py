"""trace on live programs, through each way of capturing."""

import os
import platform
import pty
import re
import signal
import subprocess
import sys

import pytest

from support import STINT, needs, needs_root, ordinary_user, run, stint, wait_until
from tracing import (
    attached, check_storm, check_usage, counts, documents, every_way, final_summary, is_asleep,
    named, rows, skip_without_bpf, started, summary, trace, ways_with_strings,
)

TITLES = """
   syscall            calls  errors  total       min       avg       max       stddev
                                     (msec)    (msec)    (msec)    (msec)        (%)
   --------------- --------  ------ -------- --------- --------- ---------     ------
"""


@pytest.fixture
def calls(workload):
    return workload("calls")


@every_way
def test_storm_is_counted_exactly(way, workload):
    result = summary(way, "--", workload("storm"), 150, 2)
    check_storm(result, 150, 2)
    events = [group["events"] for group in result["groups"]]
    assert events == sorted(events) and sum(events) == result["total"]["events"]
    assert counts(result["total"])["getppid"] == (150 * 151, 0, 0)


@needs_root
def test_every_way_gives_the_same_counts(calls):
    results = [summary(way, calls, "forks", 5) for way in ("bpf", "rings", "ptrace")]
    tables = [[(g["events"], counts(g)) for g in result["groups"]] for result in results]
    assert tables[0] == tables[1] == tables[2]
    assert tables[0][-1][1]["execve"] == tables[0][-1][1]["exit_group"] == (0, 0, 1)


@needs_root
def test_bpf_is_the_default_and_outlasts_its_maps(calls):
    """Each child adds about eight entries, so the maps are emptied on the way."""
    result = summary("bpf", "--summary-mode=total", "--percentiles", calls, "forks", 3000)
    assert counts(result["total"])["getppid"] == (9000, 0, 0)
    assert result["total"]["threads"] == 3001
    assert "capture : bpf" in stint("trace", "-s", "--tool_stats", "true").stderr


FLOOD = """
import ctypes, os, signal, threading
call = ctypes.CDLL(None).syscall
os.kill(os.getppid(), signal.SIGSTOP)
for _ in range(400):
    thread = threading.Thread(target=lambda: [call(number) for number in range(600, 1000)])
    thread.start()
    thread.join()
os.kill(os.getppid(), signal.SIGCONT)
"""


@needs_root
def test_calls_that_overflow_the_bpf_map_are_owned_up_to():
    """The program stops stint, and then needs more counters than the map has."""
    words = ("-s", "--json", "--summary-mode=total", "--", sys.executable, "-c", FLOOD)
    (result,) = documents(trace("bpf", *words).stdout)
    counted = sum(row["errnos"].get("ENOSYS", 0) for row in result["total"]["syscalls"])
    (warning,) = result["warnings"]
    missing = int(re.match(r"up to (\d+) calls", warning["message"])[1])
    assert warning["code"] == "map-full" and 100_000 < counted < 400 * 400 <= counted + missing


@every_way
def test_selection(way, workload):
    storm = (workload("storm"), 3, 4)
    chosen = counts(summary(way, "-e", "getp?id,fchdir,clone3", *storm)["total"])
    assert chosen == {"getppid": (24, 0, 0), "fchdir": (12, 12, 0), "clone3": (3, 0, 3)}
    rest = counts(summary(way, "-e", "!getppid,m*", *storm)["total"])
    assert rest["fchdir"] == (12, 12, 0) and not {"getppid", "mmap"} & set(rest)
    failed = counts(summary(way, "--failure", *storm)["total"])
    assert failed["fchdir"] == (12, 12, 0) and "getppid" not in failed


@every_way
def test_exit_status(way):
    trace(way, "-s", "sh", "-c", "exit 7", status=7)
    trace(way, "-e", "execve,write", "sh", "-c", "kill -USR1 $$", status=128 + signal.SIGUSR1)
    missing = trace(way, "-s", "-e", "execve,write", "./missing", status=127)
    assert "cannot run ./missing" in missing.stderr and "Summary" not in missing.stderr


@every_way
def test_a_call_that_never_ends_is_unfinished(way, calls):
    row = rows(named(summary(way, calls, "abandon"))["blocked"])["read"]
    assert (row["calls"], row["unfinished"], row["min_ns"], row["avg_ns"]) == (0, 1, None, None)


@every_way
def test_exec_from_a_thread(way, calls, workload):
    result = summary(way, calls, "thread_exec", workload("storm"))
    assert counts(named(result)["storm-1"])["getppid"] == (5, 0, 0)


@ways_with_strings
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_32_bit_calls_get_their_own_names(way, calls):
    if run(calls, "int80", status=None).returncode:
        pytest.skip("this kernel runs no 32-bit calls")
    for words in ((), ("-e", "getpid,writev")):
        found = counts(summary(way, *words, calls, "int80")["total"])
        assert found["getpid"] == (5, 0, 0) and "writev" not in found


@every_way
def test_intervals_add_up_and_percentiles(way, calls):
    with attached(way, "--percentiles", calls, "sleeps") as tracer:
        output = tracer.first + tracer.stdout.readline()
        tracer.stdin.close()
        output += tracer.stdout.read()
        assert tracer.wait(60) == 0
    *intervals, final = documents(output)
    assert len(intervals) > 1 and {each["type"] for each in intervals} == {"interval"}
    for name, row in rows(final["total"]).items():
        parts = [rows(each["total"]).get(name) for each in intervals]
        for key in ("calls", "errors", "unfinished", "total_ns"):
            assert sum(part[key] for part in parts if part) == row[key]
    sleeps = rows(final["total"])["nanosleep"]
    # The second longest of the ten is at most what the others leave. A percentile is within 1.6%.
    second = sleeps["total_ns"] - sleeps["max_ns"] - 8 * sleeps["min_ns"]
    assert 1e6 <= sleeps["p50_ns"] <= sleeps["p90_ns"] <= 1.016 * second
    assert 2e8 <= sleeps["p99_ns"] == sleeps["max_ns"]
    assert sleeps["stddev_percent"] > 30


@every_way
@pytest.mark.parametrize("mode", ["thread", "total"])
def test_cpu_time_and_faults(way, mode, calls):
    result = summary(way, "--sched", "-F", "all", f"--summary-mode={mode}", calls, "usage")
    for group in (*result["groups"], result["total"]):
        check_usage(group)
        assert 2000 <= group["minor_faults"] < 2300 and group["major_faults"] < 100


@every_way
def test_threads_shorter_than_a_tick_have_cpu_time(way, workload):
    groups = summary(way, "--sched", workload("storm"), "4", "100")["groups"]
    assert len(groups) == 5 and all(group["runtime_ns"] > 10_000 for group in groups)


@every_way
def test_attach(way, calls):
    with started(calls, "serve", bufsize=0) as server:

        def serve_once():
            server.stdin.write(b"x")
            assert server.stdout.read(1) == b"x"
            wait_until(lambda: is_asleep(server.pid))

        serve_once()
        with attached(way, "-p", server.pid) as tracer:
            tracer.send_signal(signal.SIGINT)
            slept = final_summary(tracer)
        assert counts(named(slept)["calls"]) == {"read": (0, 0, 1)}

        serve_once()
        with attached(way, "-t", server.pid) as tracer:
            serve_once()
            server.stdin.close()
            found = counts(final_summary(tracer)["total"])
        assert (found["getppid"], found["read"]) == ((100, 0, 0), (1, 0, 1))
        assert server.wait() == 0


@every_way
def test_no_inherit(way, calls):
    assert "getppid" not in rows(summary(way, "--no-inherit", calls, "forks", 2)["total"])


@needs_root
@needs("unshare")
def test_pid_namespaces(calls):
    inside = ("unshare", "--pid", "--fork", "--mount-proc")
    words = ("trace", "--bpf-summary", "-s", "--json", calls, "forks", 2)
    result = run(*inside, STINT, *words, status=None)
    skip_without_bpf(result.stderr)
    # stint is 1, and its witness of signals 3.
    assert sorted(group["tid"] for group in documents(result.stdout)[0]["groups"]) == [2, 4, 5]
    outside = summary("bpf", "-e", "getppid", *inside, calls, "forks", 2)
    assert [group["tid"] > 4 for group in outside["groups"]] == [True, True]


@ways_with_strings
def test_lines(way, calls, tmp_path):
    result = trace(way, calls, "decode")
    lines = re.sub(r"\) +=", ") =", result.stderr)
    name = r'a "b"\x0a'
    for expected in (
        r'openat(dfd: CWD, filename: "a \"b\"\x0a", flags: WRONLY|CREAT|CLOEXEC, mode: 0640) = 3',
        f"lseek(fd: 3<{tmp_path}/{name}>, offset: 7, whence: END) = 7",
        f"close(fd: 3<{tmp_path}/{name}>) = 0",
        '"/no/such/file", flags: RDONLY|DIRECTORY) = -1 ENOENT (No such file or directory)',
        "sig: WINCH) = 0",
        "socket(family: INET, type: STREAM|NONBLOCK, protocol: IP) = 3",
        "umyaddr: { .family: INET, port: 0, addr: 127.0.0.1 }, addrlen: 16) = 0",
        f"usockaddr: {{ .family: INET, port: {int(result.stdout)}, addr: 127.0.0.1 }}",
        'uservaddr: { .family: LOCAL, path: "absent" }',
        "connect(fd: 4<UNIX",
        'unlinkat(dfd: CWD, pathname: "untouched")',
        f'pathname: "{"x" * 1023}"..., mode: 0700) = -1 ENAMETOOLONG',
        "exit_group() = ?",
    ):
        assert expected in lines
    layout = r"^ +\d+\.\d{3} \( ?\d+\.\d{3} ms\): calls/\d+ getpid\(\) {62}= \d+$"
    assert re.search(layout, result.stderr, re.M)


@every_way
def test_line_filters(way, calls, workload):
    def names(*words):
        return [line["name"] for line in documents(trace(way, "--json", *words).stdout)]

    assert "nanosleep" in names("--duration", "199.5", calls, "sleeps")
    assert names("--duration", "60000", "true") == []
    assert names("--failure", "-e", "fchdir,getppid", workload("storm"), 2, 3) == ["fchdir"] * 6
    assert names("--max-events", "3", "-e", "getppid", calls, "forks", 10**7) == ["getppid"] * 3
    words = ("--json", "-S", "--failure", "-e", "fchdir,getppid", workload("storm"), 1, 2)
    *lines, final = documents(trace(way, *words).stdout)
    assert [line["errno"] for line in lines] == ["EBADF"] * 2
    assert counts(final["total"])["getppid"] == (2, 0, 0)


@needs_root
def test_lost_lines_are_counted(workload):
    words = ("-S", "--json", "-m", "1", "-e", "getppid", workload("storm"), 2, 20000)
    *lines, final = documents(trace("bpf", *words).stdout)
    lost = sum(int(warning["message"].split()[0]) for warning in final["warnings"])
    assert len(lines) + lost == rows(final["total"])["getppid"]["calls"] == 60000


def test_table(workload):
    text = trace("ptrace", "--errno-summary", "--sort=name", workload("storm"), 2, 3).stderr
    assert text.count(TITLES) == 3 and " total, " not in text and "msec\n" not in text
    assert re.search(r"^ storm-2 \(\d+\), \d+ events, \d+\.\d%\n" + re.escape(TITLES), text, re.M)
    failed = r"^   fchdir {17}3      3( [ \d]{5}\.\d{3}){4} +[\d.]+%\n\t{4}EBADF: 3$"
    assert re.search(failed, text, re.M)
    assert re.search(r"^   exit +0 +0 +0.000( +-){4}  \(1 unfinished\)$", text, re.M)

    words = ("--system-summary", "--sched", "-F", "all", "--max-summary=1", "-o", "out", "true")
    assert "total" not in trace("ptrace", *words).stderr
    heading, row = open("out").read().strip().split(TITLES)
    assert re.search(r" total, \d+ events, \d+ majfaults, \d+ minfaults, [\d.]+ msec$", heading)
    assert "\n" not in row


def test_a_terminal_gets_the_total_last(workload):
    leader, follower = pty.openpty()
    words = ("trace", "-s", "--capture=ptrace", "-e", "fchdir", workload("storm"), "2", "1")
    subprocess.run([STINT, *words], stderr=follower, check=True)
    os.close(follower)
    text = ""
    with open(leader, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            text += terminal.read(4096).decode()
    assert re.findall(r"^ (\w+).* events", text, re.M) == ["Summary", "storm", "storm", "total"]


def test_an_ordinary_user_gets_ptrace(workload):
    with ordinary_user(workload("storm")) as (call, _):
        result = call("trace", "-s", "--json", "./storm", 3, 2)
        check_storm(documents(result.stdout)[0], 3, 2)
        assert re.fullmatch(r"stint: .*slow way.*include the tracer.*as root.*\n", result.stderr)
        assert '"/etc/passwd"' in call("trace", "-e", "openat", "cat", "/etc/passwd").stderr
        assert "BPF" in call("trace", "-s", "--bpf-summary", "true", status=1).stderr


@pytest.mark.parametrize("words", [(), ("-e", "openat"), ("-e", "openat", "--seccomp-bpf")])
def test_ptrace_does_not_harm_what_outlives_the_command(words, tmp_path):
    trace("ptrace", "-s", *words, "sh", "-c", "(sleep 0.3; echo alive >late) &")
    wait_until(lambda: (tmp_path / "late").exists() and (tmp_path / "late").read_text())


def test_ptrace_keeps_job_control():
    script = """sh -c ': >began; kill -STOP $$; echo resumed' &
        until [ -e began ]; do sleep 0.01; done
        sleep 0.2; echo continuing
        while kill -CONT $!; do sleep 0.01; done"""
    assert trace("ptrace", "-s", "sh", "-c", script).stdout == "continuing\nresumed\n"


@pytest.mark.parametrize(
    "words, message",
    [
        (("-e", "opnat"), "did you mean 'openat'"),
        (("-F", "some"), "maj, min or all"),
        (("--summary-mode=threads",), "thread"),
        (("-I", "0"), "at least 1 ms"),
        (("-s", "--call-graph", "fp"), "use -S"),
        (("--bpf-summary", "--capture=ptrace"), "disagree"),
        (("-i", "perf.data"), "leave out the command"),
    ],
)
def test_wrong_usage(words, message):
    assert message in stint("trace", *words, "true", status=2).stderr


def test_a_failed_write_is_a_failure():
    assert "No space" in trace("ptrace", "-s", "-o", "/dev/full", "true", status=1).stderr
