"""Hooks for pytest-timeout, so that the run goes on after a test that hangs."""

import contextlib
import signal

import psutil
import pytest

SETTINGS = pytest.StashKey()


def descendants():
    return set(psutil.Process().children(recursive=True))


@pytest.hookimpl(hookwrapper=True)
def pytest_timeout_set_timer(item, settings):
    """At its limit, kill what the test started. Leaving `with Popen(...)` would wait for it."""
    item.stash[SETTINGS] = settings
    older = descendants()
    yield
    fail_test = signal.getsignal(signal.SIGALRM)

    def expire(*arguments):
        for process in descendants() - older:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        fail_test(*arguments)

    signal.signal(signal.SIGALRM, expire)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """pytest-timeout stops the clock when a test fails. Start it again for the fixtures."""
    if SETTINGS in item.stash and not signal.getitimer(signal.ITIMER_REAL)[0]:
        item.config.hook.pytest_timeout_set_timer(item=item, settings=item.stash[SETTINGS])
