#!/usr/bin/python3
"""Times 'stint stacks' on processes with more and more threads, and prints a Markdown table."""

import argparse
import pathlib
import subprocess
import tempfile

from run import ROOT, WORKLOADS, median, run_once

TARGETS = {100: 0.3}


def measure(stint: pathlib.Path, program: pathlib.Path, threads: int, runs: int) -> None:
    words = [str(program), "cycle", str(threads - 3)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        found = median([run_once(f"{stint} stacks -p {process.pid}") for _ in range(runs)])
        process.kill()
    target = TARGETS.get(threads)
    verdict = f"{target} s{'' if found.seconds < target else ', missed'}" if target else ""
    print(f"| {threads:,} | {found.seconds:.3f} s | {found.peak_mb:.0f} MB | {verdict} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=ROOT / "build" / "stint")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print("| Threads | `stacks` | Peak | Target |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        program = pathlib.Path(folder, "stuck")
        flags = ["-O2", "-g", "-pthread"]
        subprocess.run(["cc", *flags, WORKLOADS / "stuck.c", "-o", program], check=True)
        for threads in (10, 100, 1000, 10000):
            measure(options.stint.resolve(), program, threads, options.runs)


if __name__ == "__main__":
    main()
