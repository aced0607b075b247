"""The commands in docs/guides work, and give what the guides show."""

import os
import pathlib
import re
import signal
import socket
import subprocess
import tempfile

import pytest

from stores import ClickHouse
from support import NOBODY, ROOT, STINT, needs, needs_root, run, wait_until

GUIDES = ROOT / "docs" / "guides"
WROTE = r"Captured and wrote [\d.]+ MB \w+\.data \([1-9]\d* samples\)"
# These print nothing, and the commands after them depend on their work.
PREPARATION = ("cc ", "rm ", "sudo chown ", "kill ")
# A late timer's sample also weighs the time that the host took, so the factor and the rank vary.
VARIED_GREW = r"^(?=.*\] steady).* (1\.[5-9]|[2-9]\.\d|\d\d[\d.]*)x [^\n]*\] varied\n"


def commands_of(guide):
    """(command, the output shown for it) for each line of a console block that starts with $."""
    blocks = re.findall(r"^```console\n(.*?)^```", (GUIDES / guide).read_text(), re.M | re.S)
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M)


def follow(guide, *expectations, guest=None):
    """Each expectation is a pattern for one command's output, real and shown alike, or else
    (file, bytes that it holds) for a command that only writes a file, perhaps in the background."""
    pathlib.Path("tests").symlink_to(ROOT / "tests")
    expectations = list(expectations)
    for command, shown in commands_of(guide):
        script = f"exec 2>&1; {command.removeprefix('sudo ')}"
        if " -a " in command:
            result = guest.run(f"cd {os.getcwd()}; {script}", status=None)
        else:
            path = f"{STINT.parent}:{os.environ['PATH']}"
            result = run("bash", "-c", script, env={"PATH": path}, status=None)
        assert result.returncode == 0, f"{command}\n{result.stdout}"
        if command.startswith(PREPARATION):
            continue
        expected = expectations.pop(0)
        if isinstance(expected, tuple):
            file, contents = pathlib.Path(expected[0]), expected[1]
            if " & " in command:
                wait_until(lambda: file.exists() and contents in file.read_bytes())
            assert contents in file.read_bytes(), command
            continue
        assert re.search(expected, shown, re.S), f"the guide's output of {command}"
        assert re.search(expected, result.stdout, re.S), f"{command}\n{result.stdout}"
    assert expectations == []


def test_hot_spot():
    follow(
        "hot-spot.md",
        WROTE,
        r"\[\.\] steady\n.*main\s+steady\n.*\[\.\] varied",
        r"Hottest lines\n[^\n]*budgets\.c:1[34] \(spend\)",
        ("profile.html", b"</html>"),
    )


@needs_root
def test_contended_lock():
    follow(
        "contended-lock.md",
        r"^(?=.*short_lock +mutex).*long_lock +mutex.*wait_long.*Holders.*main",
        r"long_lock +mutex\n +[\d.]+ \w?s - +[\d.]+ \w?s +\d+ \|#",
    )


def test_deadlock():
    try:
        follow(
            "deadlock.md",
            ("stuck.pid", b"\n"),
            r"deadlock\n +transfer/\d+ waits for mutex ledger, held by audit/\d+\n"
            r".*transfer at stuck\.c:\d+.*3 threads, sleeping.*condvar queue_filled",
        )
    except BaseException:
        run("sh", "-c", 'kill "$(cat stuck.pid)"', status=None)
        raise


@needs_root
@needs("node")
def test_python_java_node():
    follow(
        "python-java-node.md",
        ("shop.log", b"ready"),
        WROTE,
        r"(?=.*compress +shop\.py:30).*Order\.price +shop\.py:17",
        r"Hottest lines\n[^\n]*shop\.py:17 +total",
        r"libz\.so.*repeat\n.*compress\n.*deflate",
        WROTE,
        r"price +shop\.js:\d+.*repeat.*checkout.*discount.*price",
    )


@needs_root
def test_why_it_waits():
    follow(
        "why-it-waits.md",
        WROTE,
        r"(?=.*% +\[\.\] \[off-cpu\]).*% +\[\.\] compute",
        r"\[off-cpu\].*do_nanosleep.*sleep_once",
    )


@pytest.fixture
def postgresql(monkeypatch):
    """A server of its own on loopback. It refuses to run as root."""
    programs = sorted(pathlib.Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not programs:
        pytest.skip("needs postgresql")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"postgresql://postgres@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": folder}
        run(programs[-1], "-N", "-A", "trust", "-U", "postgres", "-D", folder, **as_nobody)
        words = [programs[-1].with_name("postgres"), "-D", folder, "-k", "", "-h", "127.0.0.1"]
        with subprocess.Popen([*words, "-p", str(port)], **as_nobody) as server:
            try:
                wait_until(lambda: not run("pg_isready", "-d", address, status=None).returncode)
                monkeypatch.setenv("SERVER", str(server.pid))
                monkeypatch.setenv("DB", address)
                yield
            finally:
                server.send_signal(signal.SIGQUIT)


@needs_root
def test_postgresql(postgresql):
    follow(
        "postgresql.md",
        r"done in ",
        r"\w +lwlock\n.*LWLockAcquire.*Holders.*LWLockRelease",
        WROTE,
        r"(?=.*\] XLogFlush)(?=.*\] pq_getbyte).*\] PostgresMain",
    )


@needs_root
def test_slow_calls():
    follow("slow-calls.md", r"slowest: 10 calls.*usual: 990 calls.*\+\d+\.\d+ ms [^\n]* miss_cache")


@needs_root
@needs("make", "g++")
def test_slow_build():
    follow(
        "slow-build.md",
        WROTE,
        r"^(?!.*cc1plus[^\n]*tables\.cc).*?% +\S*cc1plus[^\n]*parser\.cc.*% +sleep 0\.5",
        ("path.svg", b"cc1plus"),
        r"% +g\+\+ +cc1plus:\d+",
    )


def test_system_calls():
    follow(
        "system-calls.md",
        r"getppid +36000 +0 .*fchdir +8000 +8000 .*EBADF: 8000",
        r"storm-1 \(\d+\), 4000 events.*storm-2 \(\d+\), 6000 events.*getppid +2000 ",
        r"(storm-1/\d+ fchdir\(fd: -1\) += -1 EBADF.*){2}",
    )


@needs_root
def test_probe_a_function():
    try:
        follow(
            "probe-a-function.md",
            r"# 113 spans.* 0 +leaf\n.*via_a",
            r"\(113 samples\)",
            r"\n100 \S+via_a;leaf\n10 \S+via_b;leaf\n3 \S+recurse;leaf",
            r"int\tweight.*struct request\*\trequest",
            r"Added new event",
            r"\(3 samples\)",
            r'weight=10 path="/index".*weight=20 .*weight=30 ',
            r"Removed event: guide:handle",
        )
    finally:
        run(STINT, "probe", "--del", "guide:handle", status=None)


@needs_root
def test_who_allocates():
    follow(
        "who-allocates.md",
        r"\(1010 samples\)",
        r"malloc.*--1000000--read_files.*--64000--add_nodes",
        ("bytes.svg", b" bytes"),
        r"99\.01% +1000 +64\n",
        r"\(1 samples?\)",
        r"main;make_table;\w*calloc 500000",
    )


@needs("clickhouse-server")
def test_fleet(tmp_path, monkeypatch):
    stored = r"[1-9]\d* samples in 1 profile stored"
    with ClickHouse(tmp_path) as server:
        monkeypatch.setenv("DB", server.url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("XDG_STATE_HOME", raising=False)
        follow(
            "fleet.md",
            *[stored] * 3,
            r"% +web-3\n.*% +web-[12]\n.*% +web-[12]\n",
            ("fleet.svg", b"varied"),
            VARIED_GREW,
        )


def test_another_machine():
    follow(
        "another-machine.md",
        WROTE,
        r"Wrote perf\.data\.tar\.bz2",
        r"no symbol names in budgets",
        r"budgets +\[\.\] steady",
        ("profile.pb.gz", b"\x1f\x8b"),
    )


@needs("babeltrace2")
def test_trace_compass(guest):
    follow(
        "trace-compass.md",
        WROTE,
        ("trace/kernel/metadata", b"lttng-modules"),
        r"channel0_0\nchannel0_1\nmetadata",
        r'sched_switch: .*_comm = "contend"',
        guest=guest,
    )


def test_compare_two_runs():
    follow(
        "compare-two-runs.md",
        WROTE,
        WROTE,
        VARIED_GREW,
        ("change.svg", b"varied"),
        r"grew by more than 10%.*varied.*status 1",
        ("new/5.data", b"PERFILE2"),
        r"status 1",
    )


@pytest.mark.parametrize("guide", sorted(path.name for path in GUIDES.glob("[a-z]*.md")))
def test_each_guide_is_listed_and_followed(guide):
    assert f"({guide})" in (GUIDES / "README.md").read_text()
    assert "test_" + guide.removesuffix(".md").replace("-", "_") in globals()
