#!/usr/bin/python3
"""Times 'stint report' on other tools' profiles of two sizes, and prints a Markdown table."""

import argparse
import gzip
import itertools
import os
import pathlib
import subprocess
import sys
import tempfile

from run import ROOT, WORKLOADS, median, run_once


def output_of(*words: object) -> bytes:
    return subprocess.run([str(word) for word in words], capture_output=True, check=True).stdout


def make_units(stint: str) -> dict[str, tuple[bytes, bytes]]:
    """For each format, its start and a part that may be repeated."""
    output_of(stint, "record", "-g", "-N", "--", sys.executable, WORKLOADS / "fixed_work.py")
    profile = gzip.decompress(output_of(stint, "export", "pprof"))
    samples, at = [], 0
    while at < len(profile):
        start, value, shift = at, 0, 0
        while True:
            at += 1
            value |= (profile[at] & 127) << shift
            shift += 7
            if profile[at] < 128:
                break
        at += 1 + (value if profile[start] & 7 == 2 else 0)
        samples += [profile[start:at]] if profile[start] >> 3 == 2 else []
    return {
        "`perf script`": (b"", output_of(stint, "script")),
        "`perf script -G`": (b"", output_of(stint, "script", "-G")),
        "Folded stacks": (b"", output_of(stint, "export", "folded")),
        "pprof, unpacked": (profile, b"".join(samples)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=os.path.abspath, default=str(ROOT / "build" / "stint"))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    options = parser.parse_args()
    print("| Input | Size | `report` | MB/s | Peak |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, (start, unit) in make_units(options.stint).items():
            for megabytes in options.megabytes:
                with open("input", "wb") as file:
                    file.write(start)
                    file.writelines(itertools.repeat(unit, 1 + megabytes * 10**6 // len(unit)))
                size = pathlib.Path("input").stat().st_size / 1e6
                command = f"{options.stint} report --stdio --no-children -g none -i input"
                found = median([run_once(command) for _ in range(options.runs)])
                # A child of this process would start with the size of the inputs in memory.
                peak_kb = int(run_once(f"/usr/bin/time -f %M {command}").stderr.split()[-1])
                print(f"| {name} | {size:,.0f} MB | {found.seconds:.2f} s | "
                      f"{size / found.seconds:.0f} | {peak_kb / 1024:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
