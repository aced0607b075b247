#!/usr/bin/python3
"""Measures what whole stacks cost and lose at high event rates, and prints Markdown tables.

Run it as root on an idle machine. It needs perf, make, and compilers for C and C++.
"""

import argparse
import contextlib
import json
import os
import pathlib
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from run import ROOT, WORKLOADS, run_once

CALL = "syscalls:sys_enter_getppid"
UNIT = "#include <regex>\nbool f(char *s) { return regex_match(s, std::regex(s)); }\n"
MAKEFILE = "all: a.o b.o c.o\n%.o: %.cc\n\t$(CXX) -O1 -c $<\n"

FLOODS = [
    f"record -g -e {CALL} -- ./eventful 300000",
    "trace record -g -- ./storm 6 300",
    "record --wall -g --timeline -- make -Bsj3",
    "record --wall -g -- perf bench sched pipe -l 200000",
    f"record -g -e {CALL} -- ./stacked deep 2000 1000",
]


def output_of(command: str) -> str:
    env = {**os.environ, "HOME": os.getcwd()}
    return subprocess.run(
        shlex.split(command), check=True, capture_output=True, text=True, env=env
    ).stdout


def prepare() -> None:
    for name in ("eventful", "stacked", "storm", "switcher"):
        output_of(f"cc -O2 -pthread -fomit-frame-pointer {WORKLOADS / name}.c -o {name}")
    output_of(f"cc -O2 -fno-omit-frame-pointer {WORKLOADS}/eventful.c -o eventful-fp")
    for name in "abc":
        pathlib.Path(f"{name}.cc").write_text(UNIT)
    pathlib.Path("Makefile").write_text(MAKEFILE)


def medians(commands: list[str], runs: int) -> list[float]:
    """Each prints its own cost first. They take turns, so that a slow spell hits them all."""
    costs = [[float(output_of(command).split()[0]) for command in commands] for _ in range(runs)]
    return [statistics.median(column) for column in zip(*costs)]


def print_costs(stint: str, runs: int) -> None:
    print("| Cost | Alone | stint | perf, with frame pointers | Ratio |\n|---|--:|--:|--:|--:|")
    alone, ours, theirs = medians(
        [
            "./eventful 300000",
            f"{stint} record -N -g -e {CALL} -- ./eventful 300000",
            f"perf record -N -o p.data -m 64M --call-graph fp -e {CALL} -- ./eventful-fp 300000",
        ],
        runs,
    )
    print(
        f"| An event with a stack of 25 frames | {alone:.0f} ns | {ours:.0f} ns | {theirs:.0f} ns"
        f" | {ours / theirs:.2f} of perf's |"
    )
    alone, ours = medians(["./switcher", f"{stint} record -N --wall -g -- ./switcher"], runs)
    print(
        f"| `--wall -g` on threads that take turns | {alone:.0f} ms | {ours:.0f} ms |"
        f" | {ours / alone:.2f} of its own |"
    )


@contextlib.contextmanager
def busy_cpus() -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def outcome(stint: str, flood: str, recorder: str = "") -> str:
    output_of(f"{recorder or stint} {flood}")
    stats = json.loads(output_of(f"{stint} report --stats --json"))
    words = "report --json --no-children --no-inline -s comm -g flat,0,caller"
    chains = [
        chain
        for event in json.loads(output_of(f"{stint} {words}"))["events"]
        for row in event["rows"]
        for chain in row.get("chains", [])
    ]
    samples = sum(chain["samples"] for chain in chains)
    cut = sum(chain["samples"] for chain in chains if chain["frames"][0] == "[truncated]")
    return f"{samples:,} | {stats['lost']:,} | {100 - 100 * cut / samples:.2f}%"


def print_floods(stint: str) -> None:
    print("\n| Command | Stacks | Lost | Whole | With busy CPUs: stacks | Lost | Whole |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for flood in FLOODS:
        idle = outcome(stint, flood)
        with busy_cpus():
            print(f"| `{flood}` | {idle} | {outcome(stint, flood)} |", flush=True)


def print_perfs_floods(stint: str) -> None:
    """perf gets whole stacks from copies, or from a build with frame pointers."""
    print("\n| perf, with its usual buffers | Stacks | Lost | Whole |\n|---|--:|--:|--:|")
    for mode, program in ("dwarf", "eventful"), ("fp", "eventful-fp"):
        flood = f"record -o perf.data -N --call-graph {mode} -e {CALL} -- ./{program} 300000"
        print(f"| `{flood}` | {outcome(stint, flood, 'perf')} |", flush=True)


def print_reading(stint: str, most: int) -> None:
    print("\n| Switches | File | `report` | `--sort waker` | `--critical-path` | Its peak |")
    print("|--:|--:|--:|--:|--:|--:|")
    for switches in (most // 10, most):
        output_of(f"{stint} record -N -z --wall -g -- ./switcher {switches} 0")
        runs = [
            run_once(f"{stint} report --stdio {flags}")
            for flags in ("", "--sort waker", "--critical-path")
        ]
        times = " | ".join(f"{run.seconds:.2f} s" for run in runs)
        size = os.path.getsize("perf.data") / 2**20
        print(f"| {switches:,} | {size:.0f} MB | {times} | {runs[-1].peak_mb:.0f} MB |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=ROOT / "build" / "stint")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--switches", type=int, default=10_000_000, help="for the last table")
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        prepare()
        if options.runs:
            print_costs(stint, options.runs)
        print_floods(stint)
        print_perfs_floods(stint)
        if options.switches:
            print_reading(stint, options.switches)


if __name__ == "__main__":
    main()
