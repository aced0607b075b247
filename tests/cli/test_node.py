"""JavaScript functions, from a node that was given no flag."""

import pathlib
import re

import pytest

from languages import (SHOPS, below, contained, in_order, is_whole, ordinary_owner, own_frames,
                       programs, record, record_until, share)
from naming import folded, needs_x86, running
from recording import until_busy, until_woken
from support import needs_root, run, stint

pytestmark = needs_x86
SHOP = SHOPS / "shop.js"
CHECKOUT = ("repeat", "checkout", "discount", "price")


@pytest.fixture(params=programs("STINT_NODES", "node"))
def node(request):
    if run(request.param, "--version").stdout[:3] not in ("v20", "v22"):
        pytest.skip("needs node 20 or 22")
    return request.param


@pytest.mark.parametrize("flags", [(), ("--no-opt", "--no-maglev", "--no-sparkplug"),
                                   ("--no-opt", "--no-maglev", "--always-sparkplug")],
                         ids=["optimised", "interpreted", "baseline"])
def test_functions_of_each_tier(node, flags):
    with running(node, *flags, SHOP, "checkout", 60) as pid:
        record("-p", pid, *until_busy(0.3, pid))
    assert share(below(own_frames(), "repeat"), lambda stack: stack == CHECKOUT) > 0.8
    assert share(folded(), is_whole) > 0.98
    line = SHOP.read_text().splitlines().index("function discount(rounds) {") + 1
    rows = stint("report", "--stdio", "-g", "none", "-s", "sym,srcline").stdout.splitlines()
    assert any(row.split()[-2:] == ["discount", f"shop.js:{line}"] for row in rows)


def test_half_built_frames_have_their_true_callers(node):
    with running(node, "--no-turbo-inlining", SHOP, "calls", 60) as pid:
        stint("record", "-N", "-e", "cpu-clock:u", "-F", 5000, "-g", "-p", pid,
              *until_busy(0.4, pid))
    stacks = below(own_frames(), "repeat")
    assert share(stacks, lambda stack: "fibonacci" in stack and stack[1] != "calls") < 0.002
    assert share(stacks, lambda stack: "fibonacci" in stack) > 0.8


@pytest.mark.parametrize("flags", [(), ("--no-opt", "--no-maglev", "--no-sparkplug")])
def test_closures_that_have_moved_get_their_own_names(node, flags):
    record_until("makeLeft", 0.4, node, "--max-semi-space-size=1", *flags, SHOP, "closures", 60)
    stacks = below(own_frames(), "closures")
    assert share(stacks, lambda stack: stack[-1] in ("makeLeft", "makeRight")) > 0.7
    for mixed in ({"left", "makeRight"}, {"right", "makeLeft"}):
        assert not any(mixed <= set(stack) for stack in stacks)


def test_names_that_the_collector_moves_are_read_whole(node):
    record_until("work[0-9]", 0.4, node, "--max-semi-space-size=1", SHOP, "scripts", 60)
    rows = stint("report", "--stdio", "--no-native", "-g", "none", "-s", "sym,srcline").stdout
    places = re.findall(r"\] work(\d+) +(.*?) *$", rows, re.MULTILINE)
    assert len(places) > 3 and all(place == f"file{number}.js:3" for number, place in places)
    assert not re.search(r"private\d", rows)


def test_a_module_begins_on_its_first_line(node):
    pathlib.Path("m.mjs").write_text("console.log('ready');\n\nwhile (Date.now());\n")
    with running(node, "m.mjs") as pid:
        record("-p", pid, *until_busy(0.2, pid))
    assert {name for stack in own_frames() for name in stack if "m.mjs" in name} == {
        "<anonymous> (m.mjs:1)"}


@pytest.mark.sanitize
@pytest.mark.threads
def test_on_into_native_code_as_an_ordinary_user(node):
    with ordinary_owner(node, "shop.js", "compress", 60, files=[SHOP]) as (call, pid):
        record("-p", pid, *until_busy(0.3, pid), call=call)
        stacks = folded(call=call)
    wanted = ("_start", "repeat", "compress", "zlibBufferSync", "deflate")
    assert share(stacks, lambda stack: in_order(stack, *wanted)) > 0.5


@needs_root
def test_waits_in_a_container(node):
    with contained(node, SHOP, "nap", 60) as pid:
        stint("record", "-N", "--wall", "-g", "-p", pid, *until_woken(10, pid))
    assert any(in_order(stack, "_start", "repeat", "nap", "[off-cpu]") for stack in folded())


def test_its_own_map_keeps_its_names(node):
    with running(node, "--perf-basic-prof", SHOP, "checkout", 60) as pid:
        record("-p", pid, *until_busy(0.3, pid))
    pathlib.Path(f"/tmp/perf-{pid}.map").unlink()
    assert any("JS:" in frame for stack in folded() for frame in stack)
