"""annotate, on known samples and against objdump."""

import os
import pathlib
import platform
import re
import shutil
import time

import pytest

from support import WORKLOADS, needs, perf, run, stint, stint_json
from synth import KERNEL, Event, Synth

SOURCE = WORKLOADS / "annotated.c"
HOT_LINE = next(n for n, text in enumerate(SOURCE.read_text().split("\n"), 1) if "hot line" in text)
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")


def build(*flags, compiler=("cc",)):
    shutil.copy(SOURCE, "annotated.c")
    run(*compiler, "-O1", "-nostdlib", "-static", "-e", "main", *flags, "annotated.c", "-o", "app")


def listing(function="work", objdump=("objdump", "-w", "--disassemble=")):
    """Each instruction's text, by address."""
    text = run(*objdump[:-1], objdump[-1] + function, "--no-show-raw-insn", "app").stdout
    return {int(at, 16): rest for at, rest in re.findall(r"^ *(\w+):\s+(\S.*)$", text, re.M)[1:]}


def map_app(s):
    segment = re.search(r"LOAD +(\w+) (\w+) .* R E", run("readelf", "-lW", "app").stdout)
    return s.short_mmap(7, os.path.abspath("app"), int(segment[2], 16), 4096, int(segment[1], 16))


def record(addresses, arch="x86_64"):
    """The first address gets one sample, the second two, and so on."""
    s = Synth()
    samples = (s.sample(1, 7, address) * count for count, address in enumerate(addresses, 1))
    s.write_pipe(map_app(s), *samples, arch=arch)


def annotate(*words):
    result = stint_json("annotate", *words)
    notes = " ".join(warning["message"] for warning in result["warnings"])
    if "built without Capstone" in notes:
        pytest.skip("built without Capstone")
    return result["functions"], notes


def samples(function):
    return [(int(row["address"], 16), row["samples"]) for row in function["instructions"]]


def check_against(expected):
    (function,), notes = annotate("work")
    assert notes == ""
    assert samples(function) == [(address, count) for count, address in enumerate(expected, 1)]
    places = run("llvm-addr2line", "-e", "app", *map(hex, expected)).stdout.splitlines()
    by_line = {}
    for row, text, place in zip(function["instructions"], expected.values(), places):
        assert row["mnemonic"][:2] == text[:2]
        target = re.search(r"<(.*)>", text)
        assert row.get("target", {}).get("name") == (target and target[1]) or "adrp" in text
        line = int(re.search(r":(\d+)", place)[1])
        assert row.get("line", 0) == line
        by_line[line] = by_line.get(line, 0) + row["samples"]
    by_line.pop(0, None)
    assert {line["line"]: line["samples"] for line in function["lines"]} == by_line
    kinds = {row.get("target", {}).get("kind") for row in function["instructions"]}
    assert {"call", "jump"} <= kinds


@needs("objdump", "llvm-addr2line")
@pytest.mark.parametrize("flags", [[], pytest.param(["-m32", "-fno-pie"], marks=x86_only)])
def test_native_code_matches_objdump(flags):
    build("-g", *flags)
    record(listing())
    check_against(listing())


@needs("clang", "ld.lld", "llvm-objdump", "llvm-addr2line")
def test_arm64_code_matches_objdump():
    build("-g", compiler=("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld"))
    expected = listing(objdump=("llvm-objdump", "--disassemble-symbols="))
    record(expected, "aarch64")
    check_against(expected)


@x86_only
def test_unknown_instructions_keep_the_rest_in_step():
    code = (
        "vpcmpeqb 0x20(%rdi),%ymm16,%k0; kmovd %k0,%eax; vptestnmb %ymm17,%ymm17,%k1; rdsspq %rax;"
        "vpternlogd $0xfe,0x1234(%rax,%rbx),%ymm2,%ymm4; gf2p8affineqb $1,%xmm1,%xmm2; ret"
    )
    text = f".globl main; .type main,@function; main: {code}; .size main,.-main\n"
    run("cc", "-nostdlib", "-static", "-e", "main", "-xassembler", "-", "-o", "app", input=text)
    record(listing("main"))
    (function,), _ = annotate()
    assert [address for address, _ in samples(function)] == list(listing("main"))
    assert function["instructions"][-1]["mnemonic"].startswith("ret")


@needs("perf")
def test_finds_the_hot_line_of_a_real_run(workload):
    perf("record", "--no-bpf-event", "-operf.data", "-e", "cpu-clock:u", workload("annotated"))
    function = annotate()[0][0]
    line = function["lines"][0]
    assert (function["symbol"], line["line"], line["inlined"]) == ("work", HOT_LINE, "spin")
    assert line["samples"] > 0.9 * function["samples"]
    text = stint("annotate", "--stdio", "-n").stdout
    assert re.search(rf" {line['samples']} : annotated.c:{HOT_LINE} \(spin\)  for .*hot line", text)
    assert "<helper>" in text and "hot line" not in stint("annotate", "--no-source").stdout
    (holder,), notes = annotate("spin")
    assert holder == function and "spin is inlined" in notes
    assert annotate("--comms", "other")[0] == []
    assert "did you mean 'work'" in stint("annotate", "wrok", status=1).stderr


def test_order_limit_and_shares():
    build("-g")
    record([min(listing("helper")), min(listing("main")), min(listing())])
    assert [row["symbol"] for row in annotate()[0]] == ["work", "main", "helper"]
    assert [row["symbol"] for row in annotate("--percent-limit", "20")[0]] == ["work", "main"]
    assert " 100.00 :" in stint("annotate", "work").stdout
    assert "  50.00 :" in stint("annotate", "--percent-type", "global-hits", "work").stdout


@needs("objdump")
def test_each_event_has_only_its_own_samples():
    build("-g")
    first, second = list(listing())[:2]
    s = Synth(Event("one"), Event("two"))
    hits = s.sample(1, 7, first) * 3 + s.sample(2, 7, second) + s.sample(3, 7, second, event=1) * 2
    s.write_pipe(map_app(s), hits, arch=platform.machine())
    found = [samples(function)[:2] for function in annotate("work")[0]]
    assert found == [[(first, 3), (second, 1)], [(first, 0), (second, 2)]]


def test_says_what_is_missing():
    build("-g")
    record(listing())
    os.utime("annotated.c", (time.time() + 5,) * 2)
    assert "annotated.c is newer than app" in annotate()[1]

    os.mkdir("moved")
    os.rename("annotated.c", "moved/annotated.c")
    (function,), notes = annotate()
    assert "missing or unreadable" in notes and function["lines"][0]["text"] is None
    depth = len(pathlib.Path.cwd().parts) - 1
    assert annotate("--prefix", "moved", "--prefix-strip", depth)[0][0]["lines"][0]["text"]

    build()
    (function,), notes = annotate()
    assert "compile with -g" in notes and function["instructions"][0]["mnemonic"]

    os.remove("app")
    functions, notes = annotate()
    assert functions == [] and "the file is missing" in notes


def test_kernel_code_needs_vmlinux():
    build("-g")
    slide, addresses = 0xFFFFFFFF80000000, list(listing())
    pathlib.Path("kallsyms").write_text(
        f"{slide + addresses[0]:x} T work\n{slide + addresses[-1] + 4:x} T after\n"
    )
    s, start = Synth(), slide + addresses[0]
    s.write_pipe(
        s.short_mmap(-1, "[kernel.kallsyms]work", start, 4096, start, KERNEL),
        s.sample(1, 7, slide + addresses[2], mode=KERNEL),
    )
    (function,), notes = annotate("--kallsyms", "kallsyms")
    assert samples(function) == [(slide + addresses[2], 1)] and "--vmlinux" in notes
    (function,), _ = annotate("--vmlinux", "app")
    assert samples(function) == [(address, int(address == addresses[2])) for address in addresses]
    assert "helper" in [row.get("target", {}).get("name") for row in function["instructions"]]
