"""Builds small programs, and reads the names and stacks that stint gives them."""

import collections
import contextlib
import pathlib
import platform
import subprocess

import pytest

from support import run, stint

needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def build(text, *flags, compiler="gcc", name="program", suffix="c"):
    source = pathlib.Path(f"{name}.{suffix}")
    source.write_text(text)
    run(compiler, "-O2", "-g", source, *flags, "-o", name)
    return pathlib.Path(name).resolve()


def skip_unless_it_runs(program):
    try:
        run(program)
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")


def record(*words, call=stint, graph=("-g",), event="cpu-clock:u"):
    return call("record", "-q", "-e", event, "-F", "2000", *graph, *words)


def folded(*flags, call=stint):
    """Counts the samples of each stack: a tuple of names, root first, without the command."""
    stacks = collections.Counter()
    for line in call("export", "folded", "--count", *flags).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";")[1:])] += int(count)
    return stacks


def hottest(*flags, **options):
    return folded(*flags, **options).most_common(1)[0][0]


def has_run(stack, *names):
    return any(stack[at:at + len(names)] == names for at in range(len(stack)))


@contextlib.contextmanager
def running(*words, **options):
    """Gives the pid of a program once it has printed a line."""
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, **options) as process:
        try:
            assert process.stdout.readline()
            yield process.pid
        finally:
            process.kill()
