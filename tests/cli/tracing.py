"""What the tests of trace share."""

import contextlib
import json
import os
import pathlib
import subprocess

import pytest

from support import STINT, stint

NO_BPF = "built without BPF"


def way(name):
    return pytest.param(name, marks=pytest.mark.skipif(os.geteuid() != 0, reason="needs root"))


every_way = pytest.mark.parametrize("way", [way("bpf"), way("rings"), "ptrace"])
ways_with_strings = pytest.mark.parametrize("way", [way("bpf"), "ptrace"])


def skip_without_bpf(stderr):
    if NO_BPF in stderr:
        pytest.skip(NO_BPF)


def trace(way, *words, status=0, **options):
    result = stint("trace", f"--capture={way}", *words, status=None, **options)
    skip_without_bpf(result.stderr)
    assert result.returncode == status, result.stderr
    return result


def documents(text):
    return [json.loads(line) for line in text.splitlines()]


def summary(way, *words, **options):
    result = json.loads(trace(way, "-s", "--json", *words, **options).stdout)
    assert (result["capture"], result["warnings"]) == (way, [])
    return result


def rows(group):
    return {row["name"]: row for row in group["syscalls"]}


def named(result):
    return {group["name"]: group for group in result["groups"]}


def counts(group):
    """(calls, errors, unfinished) by name."""
    return {name: (r["calls"], r["errors"], r["unfinished"]) for name, r in rows(group).items()}


def check_storm(result, threads, rounds):
    groups = named(result)
    assert len(result["groups"]) == threads + 1
    for k in range(1, threads + 1):
        found = counts(groups[f"storm-{k}"])
        assert found["getppid"] == (k * rounds, 0, 0)
        assert found["fchdir"] == (rounds, rounds, 0)
        assert found["clone3"] == found["exit"] == (0, 0, 1)
        assert rows(groups[f"storm-{k}"])["fchdir"]["errnos"] == {"EBADF": rounds}
    assert counts(groups["storm"])["clone3"] == (threads, 0, 0)
    assert rows(groups["storm"])["clock_nanosleep"]["min_ns"] >= 50_000_000


def check_usage(group):
    """Of `calls usage`. Context switches do not show the time that a hypervisor takes."""
    awake = int(pathlib.Path("awake").read_text())
    assert 80e6 < group["runtime_ns"] < awake + 150e6


def state(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def is_asleep(pid):
    return state(pid) == "S"


def has_nothing_to_do(pid):
    """Whether all of its threads sleep."""
    try:
        return all(map(is_asleep, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return False


@contextlib.contextmanager
def started(*words, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([str(word) for word in words], **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def attached(way, *words):
    """A tracer that has attached, which its first interval shows."""
    with started(STINT, "trace", f"--capture={way}", "--json", "-I", "50", *words) as tracer:
        tracer.first = tracer.stdout.readline()
        if not tracer.first:
            skip_without_bpf(tracer.stderr.read().decode())
        assert tracer.first
        yield tracer


def final_summary(tracer):
    lines = tracer.stdout.read().decode()
    assert tracer.wait(60) == 0
    return documents(lines)[-1]
