#!/usr/bin/python3
"""Times stint on each reference recording, and on one of a run that is ten times as long.

Run it as root on an idle machine. It needs what run.py needs, and 7 GB of disk and of memory.
"""

import argparse
import os
import pathlib
import shlex

import run

JOBS = {
    "service": "report --stdio",
    "batch": "report --stdio --no-inline",
    "storm": "trace -s",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=run.ROOT / "build" / "stint")
    parser.add_argument("--folder", type=pathlib.Path, default=run.ROOT / "build-bench")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    options.folder.mkdir(exist_ok=True)
    os.chdir(options.folder)
    run.prepare(set(JOBS))
    print("| Job | Reference | Ten times | Growth in size | In time |\n|---|---|---|--:|--:|")
    for name, arguments in JOBS.items():
        run.record(name, f"{name}-10.data", 10)
        stems = (name, f"{name}-10")
        for stem in stems:
            run.warm(stem)
        sizes = [os.path.getsize(f"{stem}.data") / 1e6 for stem in stems]
        commands = [(f"{stint} {arguments} -i {stem}.data", "") for stem in stems]
        results = [run.median(each) for each in run.take_turns(commands, options.runs)]
        cells = " | ".join(
            f"{size:,.0f} MB: {result.seconds:.2f} s, peak {result.peak_mb:.0f} MB"
            for size, result in zip(sizes, results)
        )
        print(
            f"| {name}: `{arguments}` | {cells} | {sizes[1] / sizes[0]:.1f}"
            f" | {results[1].seconds / results[0].seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
