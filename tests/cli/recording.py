"""What the tests of `stint record` share."""

import collections
import contextlib
import json
import os
import pathlib
import re
import signal
import subprocess

import pytest

from support import STINT, perf, stint, stint_json, wait_until

CALL = "syscalls:sys_enter_getppid"
NO_FRAME_POINTERS = ("-fomit-frame-pointer", "-Wl,--build-id")
# For sh. `await_cpu TASK N` returns once /proc/TASK has had N more hundredths of a second of CPU.
AWAIT_CPU = """
read_ticks() { read -r line </proc/$1/stat || exit; set -- ${line##*) }; ticks=$((${12} + ${13})); }
await_cpu() {
    read_ticks $1; end=$((ticks + $2))
    while [ $ticks -lt $end ]; do sleep 0.03; read_ticks $1; done
}
"""


@pytest.fixture
def antics(workload):
    return workload("antics", *NO_FRAME_POINTERS)


def record(*words, **options):
    """Skips the build-id cache, which takes longer to fill than most of these take to run."""
    return stint("record", "-N", *words, **options)


def record_wakers(*words, path="perf.data", **options):
    """BPF misses about one wake-up in 10,000, so a run that lacks a waker is repeated.
    A fault that loses them in every run still shows."""
    for _ in range(3):
        stint("record", "-o", path, *words, **options)
        wakers = stint("report", "--stdio", "-s", "waker", "-g", "none", "-i", path, **options)
        if "[unknown]" not in wakers.stdout:
            break


def stats(path="perf.data", **options):
    return stint_json("report", "--stats", "-f", "-i", path, **options)


def counts(path="perf.data", **options):
    """{event: samples}, for the events that have some."""
    events = stats(path, **options)["events"]
    return {event["name"]: event["samples"] for event in events if event["samples"]}


def perf_counts(path="perf.data", piped=False):
    with open(path, "rb") as file:
        words = ("script", "-G", "-F", "event", "-i", "-" if piped else path)
        lines = perf(*words, stdin=file).stdout.split()
    return dict(collections.Counter(line.rstrip(":") for line in lines))


def chains(*flags, weight="samples", call=stint, event=0, **options):
    """A Counter of stacks, each a tuple of names with the root first."""
    words = "report --json --no-children --no-inline -s comm -g flat,0,caller".split()
    report = json.loads(call(*words, *flags, **options).stdout)
    found = collections.Counter()
    for row in report["events"][event]["rows"]:
        for chain in row["chains"]:
            found[tuple(chain["frames"])] += chain[weight]
    return found


def through(stacks, *names):
    """The weight of the stacks that have all these frames."""
    return sum(weight for stack, weight in stacks.items() if set(names) <= set(stack))


def attributes(*words, **options):
    """{event: {attribute: value}} from a dry run."""
    events = {}
    for line in stint("record", "--dry-run", *words, "true", **options).stdout.splitlines():
        name, rest = line.replace("{ sample_period, sample_freq }", "rate").split(": ", 1)
        events[name] = dict(re.findall(r"(\w+): ([^,]+)", rest))
    return events


def has_saved(calls):
    """Whether a recorder that still runs has written so many. Between parts there is no file."""
    result = stint("script", "-GF", "tid", status=None)
    return len(result.stdout.split()) >= calls


def has_ended(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] == "Z"
    except OSError:
        return True


def wait_until_reading(pid):
    wait_until(lambda: "pipe" in pathlib.Path(f"/proc/{pid}/wchan").read_text())


def until_busy(seconds, *tasks):
    """A command for a capture that attaches. It lasts while each task in turn uses so much CPU
    time. A task is a pid, or PID/task/TID."""
    script = f"for task; do await_cpu $task {round(seconds * 100)}; done"
    return "--", "sh", "-c", AWAIT_CPU + script, "sh", *tasks


def until_woken(times, tid):
    """A command for a capture that attaches. It lasts until a thread has blocked so many times."""
    script = f"""count() {{ sed -n 's/^voluntary_ctxt_switches://p' /proc/{tid}/status; }}
        end=$(($(count) + {times})); while [ $(count) -lt $end ]; do sleep 0.03; done"""
    return "--", "sh", "-c", script


def past_delay(milliseconds, seconds):
    """Flags and a command, which lasts for `seconds` after stint has acted on the end of a delay.
    stint looks at the time between the two pings."""
    os.mkfifo("ctl")
    os.mkfifo("ack")
    script = f"""ping() {{ echo ping >ctl; head -c 5 ack >/dev/null; }}
        sleep {milliseconds / 1000}; ping; sleep 0.01; ping; sleep {seconds}; :"""
    return "--control", "fifo:ctl,ack", "--", "sh", "-c", script


class Background(subprocess.Popen):
    """A command that runs `antics gated`, or another mode that prints its pid."""

    def __init__(self, *words, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__([str(word) for word in words], text=True, **{**pipes, **options})

    def workload_pid(self):
        return int(self.stdout.readline())

    def idle_pid(self):
        """The workload's pid, once it waits for input."""
        pid = self.workload_pid()
        wait_until_reading(pid)
        return pid

    def pause(self):
        """Returns once every thread has stopped."""
        self.send_signal(signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)

    def make_calls(self, count):
        print(count, file=self.stdin, flush=True)
        assert self.stdout.readline() == "done\n"

    def finish(self, status=0):
        """Ends the input, and gives the standard error."""
        errors = self.communicate(timeout=120)[1]
        assert self.returncode == status, errors
        return errors

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)


@contextlib.contextmanager
def recorder(*words, **options):
    """`stint record` in the background, once its file exists."""
    with Background(STINT, "record", "-N", *words, **options) as process:
        wait_until(lambda: os.path.exists("perf.data") or process.poll() is not None)
        yield process
