"""What the tests of Python, Java and node share."""

import contextlib
import os
import shutil

import pytest

from naming import folded, running
from recording import AWAIT_CPU
from support import WORKLOADS, needs, ordinary_user, run, stint, wait_until

SHOPS = WORKLOADS / "runtimes"


def programs(variable, default):
    """The machine's own, and those that the variable names, as parameters of a fixture."""
    names = [default, *filter(None, os.environ.get(variable, "").split(":"))]
    return [pytest.param(shutil.which(name) or name, marks=needs(name), id=name) for name in names]


def record(*words, call=stint, **options):
    return call("record", "-N", "-e", "cpu-clock", "-F", "1000", "-g", *words, **options)


def record_until(name, seconds, *words, pid=None, call=stint):
    """Records a long command, or `pid`, until a frame's name that matches the pattern is in the
    file, and then for so much CPU time. stint can read names only while their process lives."""
    # The pattern is in the environment, since the file holds the command line.
    wait = f"""until grep -qs "$NAME" perf.data; do sleep 0.05; read_ticks $pid; done
        await_cpu $pid {round(seconds * 100)}"""
    script = f"pid={pid}; {wait}" if pid else f'"$@" & pid=$!; {wait}; kill -9 $pid; wait'
    return record(*(("-p", pid) if pid else ()), "--", "sh", "-c", AWAIT_CPU + script, "sh", *words,
                  call=call, env={"NAME": name})


def thread_ids(pid):
    """In the order of their births."""
    return os.listdir(f"/proc/{pid}/task")


def wait_for_stacks(call, pid, *chains):
    """Until `stint stacks` shows each chain of names. A running thread has only some of them."""
    def shows_them():
        lines[:] = call("stacks", "-p", pid).stdout.splitlines()
        return all(in_order(lines, *chain) for chain in chains)

    lines = []
    wait_until(shows_them)
    return lines


@contextlib.contextmanager
def ordinary_owner(*words, files=()):
    """Gives (call, pid) for a program that an ordinary user runs."""
    with ordinary_user(*files) as (call, folder):
        owner = folder.stat()
        identity = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
        with running(*words, cwd=folder, **identity) as pid:
            yield call, pid


def own_frames(**options):
    """Counts the stacks of the language's functions, where a sample has any."""
    return folded("--no-native", **options)


def share(stacks, accepts):
    return sum(count for stack, count in stacks.items() if accepts(stack)) / sum(stacks.values())


def below(stacks, name):
    """Only the stacks that pass through a function, from there on."""
    found = type(stacks)()
    for stack, count in stacks.items():
        if name in stack:
            found[stack[stack.index(name):]] += count
    assert found, stacks.most_common(3)
    return found


def in_order(stack, *names):
    left = iter(stack)
    return all(any(name in frame for frame in left) for name in names)


def is_whole(stack):
    return stack[:1] != ("[truncated]",)


@contextlib.contextmanager
def contained(*words):
    """Gives the pid of a program that has namespaces of its own, for pids and mounts."""
    with running("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *words) as parent:
        yield run("pgrep", "-P", parent).stdout.strip()
