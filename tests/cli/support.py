"""Runs stint and its peers, and says what this machine cannot test."""

import contextlib
import json
import os
import pathlib
import shutil
import subprocess
import tempfile
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
STINT = pathlib.Path(os.environ.get("STINT", ROOT / "build" / "stint")).resolve()
WORKLOADS = ROOT / "tests" / "workloads"
CORPUS = pathlib.Path(os.environ.get("STINT_CORPUS", ROOT.parent / "shared" / "corpus"))
NOBODY = 65534
# To go before a command. The kernel keeps an event's period and its count for each CPU apart.
ON_ONE_CPU = ("taskset", "-c", str(min(os.sched_getaffinity(0))))

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the public corpus is absent")


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def run(*words, status=0, env=None, timeout=120, text=True, **options):
    """Runs a command and checks its exit status, unless `status` is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run(
        [str(word) for word in words],
        stderr=subprocess.PIPE,
        env={**os.environ, **(env or {})},
        timeout=timeout,
        errors="backslashreplace" if text else None,
        **options,
    )
    assert status in (None, result.returncode), f"status {result.returncode}: {result.stderr}"
    return result


def stint(*words, **options):
    return run(STINT, *words, **options)


def stint_json(*words, **options):
    """The parsed result of a command that is given --json after its name."""
    return json.loads(stint(words[0], "--json", *words[1:], **options).stdout)


def perf(*words, **options):
    return run("perf", *words, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


@contextlib.contextmanager
def ordinary_user(*programs, user=NOBODY):
    """Gives (call, folder). call() runs stint without privilege in a folder that holds copies
    of `programs`."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for program in (STINT, *programs):
            shutil.copy(program, folder)
        identity = {}
        if os.geteuid() == 0:
            os.chown(folder, user, user)
            identity = {"user": user, "group": user, "extra_groups": []}

        def call(*words, env=None, **options):
            env = {"HOME": name, **(env or {})}
            return run(folder / STINT.name, *words, cwd=folder, env=env, **identity, **options)

        yield call, folder
