"""Java's methods, from a JVM that was given no flag."""

import pathlib
import re
import shutil
import signal

import pytest

from languages import (SHOPS, below, contained, in_order, is_whole, ordinary_owner, own_frames,
                       programs, record, record_until, share, thread_ids, wait_for_stacks)
from naming import folded, hottest, needs_x86, running
from recording import recorder, until_busy, until_woken
from support import needs, needs_root, ordinary_user, run, stint, wait_until

pytestmark = [needs_x86, needs("javac")]
# Only to start sooner, and to leave nothing in /tmp.
QUIET = ("-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", ".", "Shop")
CHECKOUT = ("Shop.main", "Shop.play", "Shop.checkout", "Shop.discount", "Shop.price")
CALLERS = {
    "Shop.play": {"Shop.main"},
    "Shop.calls": {"Shop.play"},
    "Shop.fibonacci": {"Shop.calls", "Shop.fibonacci"},
    "java.util.ArrayList.get": {"Shop.calls"},
}


@pytest.fixture(params=programs("STINT_JAVAS", "java"))
def java(request):
    return request.param


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    run("javac", "-J-XX:TieredStopAtLevel=1", "--release", "17", "-d", folder, SHOPS / "Shop.java")
    return folder / "Shop.class"


@pytest.fixture
def shop(java, compiled):
    shutil.copy(compiled, ".")
    return lambda scene, seconds, *flags: (java, *flags, *QUIET, scene, seconds)


def main_thread(pid):
    """The launcher's first thread only waits for this one."""
    return thread_ids(pid)[1]


@pytest.mark.parametrize("flag", ["-Xmixed", "-Xint", "-XX:TieredStopAtLevel=1",
                                  "-XX:+PreserveFramePointer"])
def test_methods_of_each_tier_to_the_threads_start(shop, flag):
    record_until("Shop.price", 0.35, *shop("checkout", 60, flag))
    assert share(below(own_frames(), "Shop.checkout"), lambda stack: stack == CHECKOUT[2:]) > 0.8
    stacks = below(folded(), "Shop.price")
    whole = sum(n for stack, n in folded().items() if in_order(stack, "start_thread", *CHECKOUT))
    assert whole >= 0.98 * sum(stacks.values())


@pytest.mark.parametrize("flag", ["-Xmixed", "-Xint", "-XX:-Inline"])
def test_half_built_frames_have_their_true_callers(shop, flag):
    with running(*shop("calls", 60, flag)) as pid:
        stint("record", "-N", "-e", "cpu-clock:u", "-F", 5000, "-g", "-p", pid,
              *until_busy(0.5, pid))
    stacks = folded()
    assert share(stacks, is_whole) > 0.98
    for stack in below(own_frames(), "Shop.main"):
        for caller, callee in zip(stack, stack[1:]):
            assert caller in CALLERS.get(callee, {caller}), stack


def test_lines_and_native_code(shop):
    record_until("Deflater.deflate", 0.1, *shop("compress", 60))
    wanted = ("Shop.compress", "java.util.zip.Deflater.deflate", "Java_java_util_zip", "deflate")
    assert share(below(folded(), "Shop.compress"), lambda stack: in_order(stack, *wanted)) > 0.3
    source = (SHOPS / "Shop.java").read_text().splitlines()
    line = next(n for n, text in enumerate(source, 1) if "deflater.deflate(" in text)
    assert f"Shop.java:{line}" in stint("report", "--stdio", "-g", "none", "-s", "srcline").stdout


def test_samples_without_stacks_have_names(shop):
    with running(*shop("checkout", 60)) as pid:
        stint("record", "-N", "-e", "cpu-clock:u", "-p", pid, *until_busy(0.5, pid))
    assert hottest() == ("Shop.price",)


@needs_root
def test_waits_in_a_container(shop):
    with contained(*shop("nap", 60)) as pid:
        stint("record", "-N", "--wall", "-g", "-p", pid, *until_woken(10, main_thread(pid)))
    wanted = ("Shop.main", "Shop.nap", "LockSupport.parkNanos", "Unsafe.park", "[off-cpu]")
    assert any(in_order(stack, "start_thread", *wanted) for stack in folded())


@needs_root
def test_a_lock_is_named_for_the_method_that_wants_it(shop):
    with running(*shop("queue", 60)) as pid:
        text = stint("spans", "--locks", "-p", pid, *until_woken(15, main_thread(pid))).stdout
    assert re.search(r"Shop\.pay +mutex", text), text


def test_as_an_ordinary_user(shop, compiled):
    with ordinary_user(compiled) as (call, _):
        record_until("Shop.price", 0.35, *shop("checkout", 60), call=call)
        stacks = below(folded(call=call), "start_thread")
    assert share(stacks, lambda stack: in_order(stack, *CHECKOUT)) > 0.3
    with ordinary_owner(*shop("nap", 60), files=[compiled]) as (call, pid):
        wait_for_stacks(call, pid, ("Unsafe.park", "Shop.nap", "Shop.main", "start_thread"))


def test_each_part_of_a_long_recording_has_its_names(shop):
    def has_the_name():
        return "Shop.price" in stint("script", "-GF", "ip,sym", status=None).stdout

    words = ("--switch-output", "-e", "cpu-clock", "-F", 1000, "-g", *shop("checkout", 60))
    with recorder(*words) as process:
        wait_until(has_the_name)
        process.send_signal(signal.SIGUSR2)
        wait_until(lambda: any(pathlib.Path().glob("perf.data.2*")))
        wait_until(has_the_name)
        process.terminate()
        process.finish(status=128 + signal.SIGTERM)
    last = max(pathlib.Path().glob("perf.data.*"))
    assert "Shop.price" in stint("report", "--stdio", "-i", last).stdout


def test_a_virtual_thread_says_where_frames_are_missing(java, shop):
    """In 17, which has none, a thread of its own plays the scene."""
    scene = "checkout" if 'version "17' in run(java, "-version").stderr else "virtual"
    with running(*shop(scene, 60, "-XX:-Inline")) as pid:
        record("-p", pid, *until_busy(0.6, pid))
    callers = {"Shop.resume": {"Shop.serve", "<frames on the heap>"},
               "Shop.checkout": {"Shop.resume", "Shop.play"}}
    stacks = own_frames()
    assert below(stacks, "Shop.checkout")
    assert share(stacks, lambda stack: any(
        caller not in callers.get(name, {caller}) for caller, name in zip(stack, stack[1:]))) < 0.02
