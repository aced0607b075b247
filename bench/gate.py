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

from run import ROOT, print_row

# The percentages of chores' three kinds of work. The first is about a third of the whole.
SIDES = {"same": (100, 100, 100), "old": (100, 100, 100), "all": (130, 130, 130),
         "one": (190, 100, 100)}
TITLES = {"same": "The same work", "all": "30% more of everything",
          "one": "About 30% more, all in one function"}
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


def command(options: argparse.Namespace, side: str) -> list[str]:
    return ["./chores", *(str(amount * options.scale) for amount in SIDES[side])]


def record(options: argparse.Namespace, *words: str) -> None:
    subprocess.run([options.stint, "record", "-q", "-N", "--repeat", str(options.runs), *words],
                   check=True)


def fails(options: argparse.Namespace, old: str, new: str) -> bool:
    result = subprocess.run([options.stint, "diff", "--fail-above", "10", old, new],
                            capture_output=True, text=True)
    assert not result.returncode or "grew by more" in result.stderr, result.stderr
    return result.returncode != 0


def compare(options: argparse.Namespace) -> dict[str, list[bool]]:
    """For each new side, whether it fails: by one run, by runs in a row, and by runs in turns."""
    for side in SIDES:
        record(options, "-o", side, *command(options, side))
    for side in TITLES:
        record(options, "-o", f"{side}-old", "--versus", f"{side}-new",
               *command(options, "old"), ":::", *command(options, side))
    return {side: [fails(options, "old/1.data", f"{side}/1.data"), fails(options, "old", side),
                   fails(options, f"{side}-old", f"{side}-new")] for side in TITLES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=os.path.abspath, default=str(ROOT / "build" / "stint"))
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--runs", type=int, default=5, help="on each side")
    parser.add_argument("--scale", type=int, default=1, help="1 is about 0.25 s of CPU time a run")
    parser.add_argument("--neighbours", type=int, default=os.cpu_count(), help="busy processes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, neighbours(options.neighbours):
        os.chdir(folder)
        source = pathlib.Path(ROOT, "bench", "chores.c")
        subprocess.run(["cc", "-O2", source, "-o", "chores"], check=True)
        found = [compare(options) for _ in range(options.comparisons)]
    print(f"| The new side | Fails, with 1 run | With {options.runs} in a row | "
          f"With {options.runs} in turns |\n|---|--:|--:|--:|")
    for side, title in TITLES.items():
        counts = (sum(column) for column in zip(*(each[side] for each in found)))
        print_row(title, *(f"{count} of {options.comparisons}" for count in counts))


if __name__ == "__main__":
    main()
