"""Go programs that have neither symbols nor DWARF."""

import os
import pathlib
import re
import shutil

import pytest

from naming import folded, has_run, needs_x86, record
from support import ROOT, needs, needs_root, run, stint

DEBIANS = shutil.which("go", path=f"{os.environ['PATH']}:/usr/lib/go-1.19/bin")
GO = os.environ.get("STINT_GO") or DEBIANS or "go"
GOPHER = ROOT / "tests/workloads/gopher.go"
pytestmark = [needs_x86, needs(GO)]
THROUGH_C = """package main
/*
void back(void);
static void there(void) { for (volatile int i = 0; i < 40000000; i++); back(); }
*/
import "C"
import "runtime"
var sink uint
//export back
func back() { for i := uint(0); i < 60000000; i++ { sink = sink*3 + i } }
func main() { C.there(); for i := 0; i < 100; i++ { runtime.GC() } }
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    env = {"GOCACHE": str(tmp_path_factory.mktemp("go")), "CGO_ENABLED": "1", "CC": "gcc"}

    def stripped(source, flags=""):
        run(GO, "build", f"-ldflags=-s -w {flags}", "-o", "program", source, env=env)
        return "./program"

    return stripped


@pytest.mark.parametrize(
    "flags",
    ["", "-linkmode=external", "-buildmode=pie", "-buildmode=pie -linkmode=external"],
    ids=["plain", "external", "pie", "external-pie"],
)
def test_names_lines_and_inlined_frames(build, flags):
    record(build(GOPHER, flags))
    calls = ("runtime.main", "main.main", "main.crunch", "main.mix", "main.scramble")
    assert ("runtime.goexit", *calls) in dict(folded().most_common(3))
    script = stint("script", "-F", "ip,sym,srcline", "--inline").stdout
    lines = GOPHER.read_text().splitlines()
    for name in ("scramble", "mix", "crunch"):
        number = next(n for n, line in enumerate(lines, 1) if f"{name}'s line" in line)
        assert re.search(rf"main\.{name}\b.*\n\s*gopher\.go:{number}\b", script)


def test_stacks_through_cgo_and_the_collector_are_whole(build):
    pathlib.Path("main.go").write_text(THROUGH_C)
    record(build("main.go"))
    stacks = folded()
    roots = {stack[0] for stack in stacks}
    assert {"runtime.asmcgocall", "runtime.systemstack"} <= roots
    # The first samples in the handler of a preemption, which has a stack of its own, may be cut.
    callbacks = [stack for stack in stacks if "main.back" in stack]
    assert callbacks
    for stack in callbacks:
        is_excused = stack[0] == "[truncated]" and "runtime.sigtramp" in stack
        assert is_excused or has_run(stack, "runtime.main", "main.main")
    cut = sum(count for stack, count in stacks.items() if stack[0] == "[truncated]")
    assert cut <= 0.1 * sum(stacks.values())


@needs_root
def test_a_function_is_timed_by_name(build):
    table = stint("spans", "--func", f"{build(GOPHER)}:main.crunch", "--", "./program").stdout
    assert re.search(r"100.00% +3 .* main\.crunch\n", table)
