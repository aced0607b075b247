#!/usr/bin/python3
"""Counts the false alarms and the catches of 'stint diff --fail-above 10' on a busy machine, and
prints a Markdown table."""

import argparse
import contextlib
import os
import pathlib
import subprocess
import sys
import tempfile
from typing import Iterator

from run import ROOT

# The percentages of chores' three kinds of work. The first is about a third of the whole.
VARIANTS = {"same": (100, 100, 100), "all": (130, 130, 130), "one": (190, 100, 100)}
NEIGHBOUR = "while True: sorted(map(str, range(200000)))"


@contextlib.contextmanager
def neighbours(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def record(options: argparse.Namespace, folder: str, amounts: tuple[int, ...]) -> None:
    work = [str(amount * options.scale) for amount in amounts]
    subprocess.run([options.stint, "record", "-q", "-N", "--repeat", str(options.runs), "-o",
                    folder, "--", "./chores", *work], check=True)


def fails(options: argparse.Namespace, old: str, new: str) -> bool:
    result = subprocess.run([options.stint, "diff", "--fail-above", "10", old, new],
                            capture_output=True, text=True)
    assert not result.returncode or "grew by more" in result.stderr, result.stderr
    return result.returncode != 0


def measure(options: argparse.Namespace, variant: str) -> str:
    single = repeated = 0
    for _ in range(options.comparisons):
        record(options, "old", VARIANTS["same"])
        record(options, "new", VARIANTS[variant])
        single += fails(options, "old/1.data", "new/1.data")
        repeated += fails(options, "old", "new")
    return f"{single} of {options.comparisons} | {repeated} of {options.comparisons}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=os.path.abspath, default=str(ROOT / "build" / "stint"))
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--runs", type=int, default=5, help="on each side")
    parser.add_argument("--scale", type=int, default=1, help="1 is about 0.25 s of CPU time a run")
    parser.add_argument("--neighbours", type=int, default=os.cpu_count(), help="busy processes")
    options = parser.parse_args()
    print(f"| The new side | Fails, with 1 run | With {options.runs} runs |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, neighbours(options.neighbours):
        os.chdir(folder)
        source = pathlib.Path(ROOT, "bench", "chores.c")
        subprocess.run(["cc", "-O2", source, "-o", "chores"], check=True)
        for variant, title in (("same", "The same work"), ("all", "30% more of everything"),
                               ("one", "About 30% more, all in one function")):
            print(f"| {title} | {measure(options, variant)} |", flush=True)


if __name__ == "__main__":
    main()
