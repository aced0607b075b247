"""One known program gives the same names, stacks and lock names from every toolchain."""

import os
import pathlib
import re

import pytest

from naming import folded, has_run, needs_x86, record, skip_unless_it_runs
from support import WORKLOADS, needs, run, stint_json

pytestmark = needs_x86
PROGRAM = pathlib.Path("known")
# rustup looks for its compilers in the home, which each test replaces.
RUSTUP = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))}
LINKERS = {"bfd": "ld.bfd", "gold": "ld.gold", "lld": "ld.lld", "mold": "ld.mold"}

# The compiler, the linker, what becomes of the debug information, and any more flags. musl-gcc is
# gcc with musl. Every pair of a compiler and a linker is here, and every form with both widths.
CELLS = [
    "gcc bfd whole",
    "gcc bfd stripped",
    "gcc bfd dwz",
    "gcc bfd dwz5",
    "gcc gold dwp -gdwarf-4",
    "gcc lld linked -no-pie",
    "gcc mold dwo",
    "gcc bfd dwz -m32",
    "gcc lld stripped -m32",
    "gcc mold linked -m32",
    "clang bfd dwp",
    "clang lld dwp -gdwarf-4 -ffunction-sections",
    "clang lld whole -flto=thin",
    "clang mold linked -static",
    "clang gold whole -m32",
    "clang bfd dwo -m32",
    "clang lld dwp -m32",
    "musl-gcc bfd whole",
    "musl-gcc bfd linked -static",
    "musl-gcc mold dwo",
    "musl-gcc lld stripped",
    "rustc bfd whole",
    "rustc lld linked -Csymbol-mangling-version=v0",
    "rustc mold dwz",
]


def cell(text):
    compiler, linker, form = text.split()[:3]
    tools = {"dwp": ["llvm-dwp"], "dwz": ["dwz"], "dwz5": ["dwz"]}.get(form, [])
    return pytest.param(text, marks=needs(compiler, LINKERS[linker], *tools))


def compile_program(compiler, linker, form, *flags):
    link = [f"-fuse-ld={linker}", "-Wl,--build-id"]
    if compiler == "rustc":
        link = [f"-Clink-arg={flag}" for flag in link]
        run(compiler, "-O", "-g", *flags, *link, WORKLOADS / "known.rs", "-o", PROGRAM, env=RUSTUP)
        return
    split = ["-gsplit-dwarf"] if form in ("dwo", "dwp") else []
    run(compiler, "-O2", "-g", *flags, *split, "-c", WORKLOADS / "known.c")
    run(compiler, "-O2", *flags, *link, "-pthread", "known.o", "-o", PROGRAM)


def move_debug_information(form):
    if form == "dwp":
        run("llvm-dwp", "known.dwo", "-o", "known.dwp")
        os.remove("known.dwo")
    if form in ("dwz", "dwz5"):
        run("cp", PROGRAM, "twin")
        run("dwz", *(["-5"] if form == "dwz5" else []), "-m", "shared", PROGRAM, "twin")
    if form in ("linked", "dwz"):
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", PROGRAM, "known.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=known.debug", PROGRAM)
    if form == "stripped":
        run("strip", PROGRAM)


def build(text):
    """Gives a function from a name in the source to the name that stint must show."""
    compiler, _, form = text.split()[:3]
    compile_program(*text.split())
    symbols = run("nm", PROGRAM).stdout
    move_debug_information(form)
    if "-m32" in text:
        skip_unless_it_runs(PROGRAM.resolve())
    if form == "stripped":
        return lambda name: "known+0x" + re.search(rf"^0*(\w+) [tT] {name}$", symbols, re.M)[1]
    return lambda name: f"known::{name}" if compiler == "rustc" else name


def through(stacks, name):
    return [stack for stack in stacks.elements() if name in stack]


def check_stacks(text, shown):
    record("--", PROGRAM.resolve())
    stacks = folded()
    chain = tuple(map(shown, ["main", "outer", "leaf"] + ["inner"] * ("stripped" not in text)))
    spinning = through(stacks, chain[2])
    assert len(spinning) > 20 and all(has_run(stack, *chain[:3]) for stack in spinning)
    assert sum(has_run(stack, *chain) for stack in spinning) > 0.9 * len(spinning)
    assert not [stack for stack in spinning if "[truncated]" in stack]
    if "rustc" not in text:
        calls = [stack for stack in through(stacks, shown("measure")) if stack[-1] != "measure"]
        assert len(calls) > 20 and all(has_run(s, shown("main"), shown("measure")) for s in calls)
        assert not [stack for stack in calls if "[truncated]" in stack]


def check_lock(text, shown):
    name = shown("KNOWN_LOCK" if "rustc" in text else "known_lock")
    rows = {row["name"]: row for row in stint_json("spans", "--locks", PROGRAM.resolve())["rows"]}
    assert rows[name]["fields"]["kind"] == "mutex"
    assert all(shown("waiter") in stack["frames"] for stack in rows[name]["stacks"])


@pytest.mark.parametrize("text", [cell(text) for text in CELLS])
def test_known_program(text):
    shown = build(text)
    check_stacks(text, shown)
    # Tracepoints need root, and a stripped program has no name for its lock.
    if os.geteuid() == 0 and "stripped" not in text:
        check_lock(text, shown)
