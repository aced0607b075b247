#!/usr/bin/python3
"""Profiles a real program in each language, beside its runtime's own profiler, and prints Markdown.

Run it as root on an idle machine, after `scripts/check setup`. It needs py-spy on the PATH.
"""

import argparse
import collections
import contextlib
import dataclasses
import json
import math
import os
import pathlib
import re
import shlex
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable

from run import ROOT, run_once

Shares = collections.Counter[str]
GO = pathlib.Path("/usr/lib/go-1.19")
METHODS, CLASSES = 500, 100
PATIENCE = 5  # times a program's own time


def output_of(command: str) -> str:
    env = {**os.environ, "HOME": os.getcwd()}
    return subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=env).stdout


def folded(text: str) -> collections.Counter[tuple[str, ...]]:
    stacks: collections.Counter[tuple[str, ...]] = collections.Counter()
    for line in text.splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def plain(name: str) -> str:
    """The part of a function's name on which all the tools agree."""
    return re.sub(r".*\.(?=.)", "", name.split(" (")[0]) or "<anonymous>"


def read_py_spy() -> Shares:
    shares: Shares = collections.Counter()
    for stack, count in folded(pathlib.Path("peer").read_text()).items():
        shares[plain(stack[-1])] += count if stack[-1] else 0
    return shares


def read_jfr() -> Shares:
    events = json.loads(output_of("jfr print --json --events jdk.ExecutionSample peer.jfr"))
    stacks = (event["values"]["stackTrace"] for event in events["recording"]["events"])
    return collections.Counter(stack["frames"][0]["method"]["name"] for stack in stacks if stack)


def read_cpu_prof() -> Shares:
    shares: Shares = collections.Counter()
    for node in json.loads(pathlib.Path("peer").read_text())["nodes"]:
        if node["callFrame"]["url"]:
            shares[plain(node["callFrame"]["functionName"])] += node["hitCount"]
    return shares


def read_pprof() -> Shares:
    shares: Shares = collections.Counter()
    words = "tool pprof -top -nodefraction=0 -nodecount=9999 -sample_index=samples peer"
    for count, name in re.findall(r"^ *(\d+) .*% +(\S+)", output_of(f"{GO}/bin/go {words}"), re.M):
        shares[plain(name)] += int(count)
    return shares


@dataclasses.dataclass
class Program:
    title: str
    command: str  # with {} where its own profiler's words go
    peer: str
    peer_words: str
    read_peer: Callable[[], Shares]
    filters: str  # leave the samples that the peer can see


def list_programs() -> list[Program]:
    library = sysconfig.get_path("stdlib") + "/{{asyncio,email,unittest}}"
    listing = output_of("jimage list $(dirname $(readlink -f $(which java)))/../lib/modules")
    names = re.findall(r"^ +((?:java|sun)/(?:util|security|nio)/\S+)\.class$", listing, re.M)
    pathlib.Path("classes").write_text("\n".join(names[::12]))
    return [
        Program("Python: pycodestyle",
                f"{{}} /usr/bin/python3 -m pycodestyle -qq {library}",
                "py-spy", "py-spy record -r 300 -f raw -o peer --", read_py_spy,
                "--comms python3"),
        Program("Java: javap", "javap {} -v -p $(cat classes)", "JFR",
                "-J-XX:StartFlightRecording:filename=peer.jfr,jdk.ExecutionSample#period=1ms",
                read_jfr, "--comms javap --dsos '[java]'"),
        Program("node: tsc",
                f"node {{}} {ROOT}/node_modules/typescript/bin/tsc -p {ROOT}/src/tsconfig.json",
                "`--cpu-prof`", "--cpu-prof --cpu-prof-name=peer", read_cpu_prof,
                "--dsos '[javascript]' --ignore 'Heap::|Compiler::'"),
        Program("Go: gofmt", f"{GO}/bin/gofmt {{}} -l {GO}/src/{{{{cmd,net,runtime}}}}/", "pprof",
                "-cpuprofile peer", read_pprof, "--dsos gofmt"),
    ]


def our_shares(stint: str, program: Program) -> Shares:
    """JFR leaves out the samples in native code, and the others give them to the caller."""
    hiding = "" if program.peer == "JFR" else "--no-native"
    text = output_of(f"{stint} export folded --count {hiding} {program.filters}")
    shares: Shares = collections.Counter()
    for stack, count in folded(text).items():
        own = [name for name in stack[1:] if not name.startswith("[")]
        shares[plain(own[-1] if own else "")] += count
    return shares


def compare(ours: Shares, theirs: Shares, is_verbose: bool) -> str:
    """Of the peer's ten hottest: how many are among our fifteen, and the widest gap."""
    hottest, gaps = dict(ours.most_common(15)), []
    for name, count in theirs.most_common(10):
        a, b = ours[name] / ours.total(), count / theirs.total()
        error = math.sqrt(a * (1 - a) / ours.total() + b * (1 - b) / theirs.total())
        gaps.append((abs(a - b) * 100, abs(a - b) / error, name in hottest))
        if is_verbose:
            print(f"    {name:40} {100 * a:5.1f}% {100 * b:5.1f}%")
    widest = max(gaps)
    return f"{sum(gap[2] for gap in gaps)} | {widest[0]:.1f} points, {widest[1]:.1f} errors"


def print_agreement(stint: str, programs: list[Program], is_verbose: bool) -> None:
    print("| Program | Stacks | Whole | Peer | Its top 10 in our top 15 | Widest gap |")
    print("|---|--:|--:|---|--:|--:|")
    for program in programs:
        output_of(f"{stint} record -N -g -F 1000 -- {program.command.format('')}")
        stacks = folded(output_of(f"{stint} export folded --count"))
        cut = sum(count for stack, count in stacks.items() if "[truncated]" in stack)
        output_of(f"{stint} record -N -g -F 3970 -- {program.command.format(program.peer_words)}")
        gaps = compare(our_shares(stint, program), program.read_peer(), is_verbose)
        whole = 100 - 100 * cut / stacks.total()
        print(f"| {program.title} | {stacks.total():,} | {whole:.2f}% | {program.peer} | {gaps} |")


def own_seconds(before: str, command: str) -> float:
    """The program's own time, without that of starting its profiler."""
    timed = f"/usr/bin/time -q -f %e -o seconds {command}"
    output_of(f"{before} {timed}")
    return float(pathlib.Path("seconds").read_text())


def under_py_spy(command: str, alone: float) -> str:
    """It stops the program for each sample, and can take longer over one than the period."""
    words = f"py-spy record --native -r 1000 -o peer -- {command}"
    start = time.monotonic()
    output_of(f"timeout -s KILL {PATIENCE * alone:.0f} {words}")
    ratio = (time.monotonic() - start) / alone
    return f"over {PATIENCE}" if ratio > PATIENCE - 1 else f"{ratio:.2f}"


def print_slowdowns(stint: str, programs: list[Program], runs: int) -> None:
    print("\n| At 1,000 Hz | Alone | Under stint | Under `py-spy record --native` |")
    print("|---|--:|--:|--:|")
    for program in programs:
        command = program.command.format("")
        record = f"{stint} record -N -g -F 1000 --"
        times = [(own_seconds("", command), own_seconds(record, command)) for _ in range(runs)]
        alone = statistics.median(first for first, _ in times)
        ratio = statistics.median(second / first for first, second in times)
        peer = under_py_spy(command, alone) if program.peer == "py-spy" else ""
        print(f"| {program.title} | {alone:.1f} s | {ratio:.2f} | {peer} |", flush=True)


def write_large_program() -> None:
    text = "public class Large { static long sink; public static void main(String[] a) {\n"
    text += "for (int i = 0; ; i++) { if (i == 400) System.out.println();\n"
    text += "".join(f"Part{part}.all();" for part in range(CLASSES)) + "}}}\n"
    for part in range(CLASSES):
        text += f"class Part{part} {{ static void all() {{"
        text += "".join(f"m{number}();" for number in range(METHODS)) + "}\n"
        for number in range(METHODS):
            text += f"static void m{number}() {{ Large.sink = Large.sink * 31 + {number}; }}\n"
        text += "}\n"
    pathlib.Path("Large.java").write_text(text)
    output_of("javac Large.java")


def print_attaching(stint: str, runs: int) -> None:
    write_large_program()
    flags = "-Xbatch -XX:TieredStopAtLevel=1 -XX:-Inline -XX:ReservedCodeCacheSize=400m".split()
    with subprocess.Popen(["java", *flags, "Large"], stdout=subprocess.PIPE) as java:
        try:
            assert java.stdout and java.stdout.readline()
            record = f"{stint} record -q -N -g -p {java.pid} --"
            seconds = statistics.median(run_once(f"{record} true").seconds for _ in range(runs))
            output_of(f"/usr/bin/time -f %M -o peak {record} sleep 20")
            peak = int(pathlib.Path("peak").read_text()) / 1024
            compiled = output_of(f"jcmd {java.pid} Compiler.codelist").count("\n")
        finally:
            java.kill()
    named = output_of(f"{stint} report --stdio --no-children -g none -s sym").count(" Part")
    print("\n| Compiled methods | Attaching and leaving | Peak over 20 s | Methods sampled |")
    print(f"|--:|--:|--:|--:|\n| {compiled:,} | {seconds:.2f} s | {peak:.0f} MB | {named:,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=ROOT / "build" / "stint")
    parser.add_argument("--runs", type=int, default=5, help="0 leaves out what is timed")
    parser.add_argument("--verbose", action="store_true", help="print the shares of both tools")
    parser.add_argument("--no-peers", action="store_true", help="leave out the first table")
    parser.add_argument("pattern", nargs="?", default="", help="of the programs' titles")
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        programs = [each for each in list_programs() if re.search(options.pattern, each.title)]
        if not options.no_peers:
            print_agreement(stint, programs, options.verbose)
        if options.runs:
            print_slowdowns(stint, programs, options.runs)
            print_attaching(stint, options.runs)


if __name__ == "__main__":
    main()
