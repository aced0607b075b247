"""Fixtures for the tests that run the stint binary. STINT names it."""

import os
import signal
import subprocess

import pytest

from exporting import recordings  # noqa: F401 (a fixture)
from guest import guest  # noqa: F401 (a fixture)
from pages import browser, chromium_session, firefox_session, sampled  # noqa: F401 (fixtures)
from recording import antics  # noqa: F401 (a fixture)
from support import STINT, WORKLOADS
from terminal import terminal  # noqa: F401 (a fixture)
from time_limit import pytest_runtest_teardown, pytest_timeout_set_timer  # noqa: F401 (hooks)


def pytest_configure():
    """nohup and a shell's & ignore signals. Children inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests that use the guest share one worker and so one boot. They are slow, so go first."""
    items.sort(key=lambda item: "guest" not in item.fixturenames)
    for item in items:
        if "guest" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("guest"))
            item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """Each test works in its own folder, with no cache or configuration from elsewhere."""
    assert STINT.exists(), f"{STINT} is missing: build it, or set STINT"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "DEBUGINFOD_URLS", "PERF_BUILDID_DIR", "PERF_CONFIG"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    """workload("paths") compiles tests/workloads/paths.c once, and gives the program's path."""
    built = {}

    def build(name, *flags):
        if (name, flags) not in built:
            program = tmp_path_factory.mktemp("workload") / name
            usual = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread"]
            compiler = os.environ.get("CC", "cc").split()
            source = WORKLOADS / f"{name}.c"
            subprocess.run([*compiler, *usual, source, *flags, "-o", program], check=True)
            built[name, flags] = program
        return built[name, flags]

    return build
