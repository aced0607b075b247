"""Every capturing command treats its command, signals and failures alike."""

import contextlib
import fcntl
import os
import pathlib
import signal
import termios

import pytest

from recording import Background, has_ended
from support import NOBODY, STINT, needs_root, ordinary_user, run, stint, wait_until

# Each writes its result to the file that follows.
CAPTURES = {
    "record": "record -N -o",
    "record -g": "record -N -g -o",
    "stat": "stat -e task-clock -o",
    "stat -I": "stat -e task-clock -I 20 -o",
    "ptrace": "trace -s -o",
    "bpf": "trace -s -o",
    "rings": "trace -s --no-bpf-summary -o",
    "trace record": "trace record -N -o",
    "spans": "spans --syscalls -o",
}
FOR_ROOT = {"bpf", "rings", "trace record", "spans"}
every_capture = pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_root] * (name in FOR_ROOT)) for name in CAPTURES]
)


class Capture(Background):
    """stint, as the leader of a session of its own, running `lives serve`."""

    def __init__(self, *words, **options):
        super().__init__(*words, start_new_session=True, **options)
        self.command = self.workload_pid()

    def signals_so_far(self):
        """stint passes signals on in order, so one more of them marks the end."""
        self.send_signal(signal.SIGRTMAX)
        return [int(line) for line in iter(self.stdout.readline, f"{signal.SIGRTMAX:d}\n")]

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(*exception)


@pytest.fixture
def start(workload, monkeypatch):
    """start(name) begins that capture, as an ordinary user if one may."""
    with ordinary_user(workload("lives")) as (_, folder), contextlib.ExitStack() as stack:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("HOME", str(folder))

        def begin(name, **options):
            if os.geteuid() == 0 and name not in FOR_ROOT:
                options.update(user=NOBODY, group=NOBODY, extra_groups=[])
            words = (*CAPTURES[name].split(), "result", "--", "./lives", "serve")
            return stack.enter_context(Capture(folder / STINT.name, *words, **options))

        yield begin


def assert_work_is_in_result(name):
    """One piece of the work of `lives serve`: 123 calls, and 30 ms."""
    if name.startswith("record"):
        assert "batch" in stint("report", "--stdio", "-f", "-i", "result").stdout
        return
    text = pathlib.Path("result").read_text(errors="replace")
    if name == "trace record":
        text = stint("trace", "-s", "-i", "result").stderr
    if name.startswith("stat"):
        words = [line.split() for line in text.splitlines() if " msec " in line and "<" not in line]
        assert sum(float(line[line.index("msec") - 1]) for line in words) >= 25
    else:
        assert any({"getppid", "123"} <= set(line.split()) for line in text.splitlines()), text


@every_capture
def test_a_signal_arrives_once_and_the_program_is_measured_to_its_end(start, name):
    capture = start(name)
    to_group = [signal.SIGINT, signal.SIGQUIT]
    to_stint = [signal.SIGHUP, signal.SIGUSR1]
    for number in to_group:
        os.killpg(capture.pid, number)
    for number in to_stint:
        capture.send_signal(number)
    assert sorted(capture.signals_so_far()) == sorted(to_group + to_stint)
    capture.make_calls(1)
    assert "still runs" not in capture.finish(status=7)
    assert_work_is_in_result(name)


@every_capture
def test_a_second_ctrl_c_finishes_the_result_and_leaves_the_program(start, name):
    keyboard, terminal = os.openpty()
    try:
        capture = start(name, preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0))
        capture.make_calls(1)
        os.write(keyboard, b"\x03")
        assert int(capture.stdout.readline()) == signal.SIGINT
        assert capture.signals_so_far() == []
        os.write(keyboard, b"\x03")
        assert capture.wait(60) == 130
        assert not has_ended(capture.command)
        assert f"(pid {capture.command}) still runs" in capture.finish(status=130)
        assert_work_is_in_result(name)
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.parametrize("name", ["record -g", "stat", "ptrace"])
def test_a_job_that_is_stopped_and_continued_goes_on(start, name):
    capture = start(name)
    os.killpg(capture.pid, signal.SIGSTOP)
    os.waitpid(capture.pid, os.WUNTRACED)
    os.killpg(capture.pid, signal.SIGCONT)
    capture.make_calls(1)
    capture.finish(status=7)
    assert_work_is_in_result(name)


@every_capture
def test_a_full_disk_lets_the_program_finish(start, name):
    capture = start(name)
    owner = os.stat(f"/proc/{capture.command}")
    run("prlimit", "--fsize=1", "--pid", capture.pid, user=owner.st_uid, group=owner.st_gid)
    capture.make_calls(1)
    capture.make_calls(1)
    assert capture.signals_so_far() == []
    assert "File too large" in capture.finish(status=1)


@pytest.mark.parametrize("capture", ["record -N", "stat", "trace -s", "top --stdio"])
def test_an_attached_process_gets_none_of_our_signals(workload, capture):
    with Background(workload("lives"), "serve") as server:
        pid = server.workload_pid()
        with Background(STINT, *capture.split(), "-p", pid) as process:
            wait_until(lambda: has_signal_descriptor(process.pid))
            process.send_signal(signal.SIGINT)
            process.finish(status=0)
        server.make_calls(1)
        server.finish(status=7)


def has_signal_descriptor(pid):
    with contextlib.suppress(FileNotFoundError):
        descriptors = pathlib.Path(f"/proc/{pid}/fd").iterdir()
        return any("signalfd" in os.readlink(each) for each in descriptors)


@pytest.mark.parametrize("capture", ["record -N", "stat", "stat -r 3", "top --stdio"])
def test_timeout_ends_the_command_with_one_signal(workload, capture):
    words = (STINT, *capture.split(), "--", workload("lives"), "serve")
    with Capture("timeout", "600", *words) as supervisor:
        # Until it has noted its child's pid, timeout only exits at a signal.
        wait_until(lambda: ") S " in pathlib.Path(f"/proc/{supervisor.pid}/stat").read_text())
        supervisor.send_signal(signal.SIGALRM)
        assert int(supervisor.stdout.readline()) == signal.SIGTERM
        supervisor.make_calls(1)
        supervisor.finish(status=124)


def test_a_script_interrupts_its_background_job():
    script = '"$0" record -N -- sleep 600 >errors 2>&1 & echo $!; read _; kill -INT $!; wait $!'
    with Capture("sh", "-c", script, STINT) as shell:
        wait_until(lambda: os.path.exists("perf.data"))
        shell.finish(status=130)
    assert "still runs" in pathlib.Path("errors").read_text()
    stint("report", "--stdio")


@pytest.mark.parametrize(
    "words, reason",
    [("record -N --max-size 20K", "--max-size"), ("trace --max-events 3", "--max-events")],
)
def test_a_limit_ends_the_command_and_says_so(words, reason):
    errors = stint(*words.split(), "--", "sh", "-c", "while :; do :; done").stderr
    assert f"{reason} was reached, so sh was ended with SIGTERM" in errors


@pytest.mark.parametrize("words", ["record -N -o -", "top --json -d 0.1"])
def test_a_closed_pipe_ends_the_command_and_says_so(words):
    with Background(STINT, *words.split(), "--", "sh", "-c", "while :; do :; done") as process:
        process.stdout.buffer.read(1)
        process.stdout.close()
        assert "so sh was ended with SIGTERM" in process.stderr.read()
        assert process.wait() == 1
