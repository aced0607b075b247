"""What the tests of `stint record` share."""

import collections
import contextlib
import json
import os
import pathlib
import re
import subprocess

import pytest

from support import STINT, perf, stint, stint_json, wait_until

CALL = "syscalls:sys_enter_getppid"
NO_FRAME_POINTERS = ("-fomit-frame-pointer", "-Wl,--build-id")


@pytest.fixture
def antics(workload):
    return workload("antics", *NO_FRAME_POINTERS)


def record(*words, **options):
    """Skips the build-id cache, which takes longer to fill than most of these take to run."""
    return stint("record", "-N", *words, **options)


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


class Background(subprocess.Popen):
    """A command that runs `antics gated`, or another mode that prints its pid."""

    def __init__(self, *words, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__([str(word) for word in words], text=True, **{**pipes, **options})

    def workload_pid(self):
        return int(self.stdout.readline())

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
