#!/usr/bin/python3
"""Times commands on synthetic recordings of awkward shapes, each at two sizes.

Ten times the size should take about ten times as long; a hundred times means quadratic work.
"""

import argparse
import pathlib
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "cli"))

from shapes import SHAPES  # noqa: E402 (needs the path above)

COMMANDS = {
    "report": "report --stdio -g none -i {0}",
    "script": "script -i {0}",
    "diff": "diff {0} {0}",
    "annotate": "annotate --stdio -i {0}",
}


def measure(words):
    """CPU seconds and peak RSS in MB. Through time(1), since a child's peak starts at ours."""
    timed = ["/usr/bin/time", "-f", "%U %S %M", *words]
    result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    user, system, peak = map(float, result.stderr.splitlines()[-1].split())
    return user + system, peak / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, help=", ".join(SHAPES))
    parser.add_argument("--stint", default=ROOT / "build" / "stint")
    parser.add_argument("--size", type=int, default=100_000, help="threads in the large machine")
    options = parser.parse_args()
    print("| Shape | Command | A tenth | Full size | Growth |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = [pathlib.Path(folder, name) for name in ("small.data", "large.data")]
        for shape in options.shapes:
            for path, size in zip(paths, (options.size // 10, options.size)):
                path.write_bytes(SHAPES[shape](size)[0])
            for name, command in COMMANDS.items():
                small, large = (
                    measure([options.stint, *(word.format(path) for word in command.split())])
                    for path in paths
                )
                cells = " | ".join(f"{cpu:.2f} s, {peak:.0f} MB" for cpu, peak in (small, large))
                growth = large[0] / max(small[0], 0.01)
                print(f"| {shape} | {name} | {cells} | {growth:.0f}x |", flush=True)


if __name__ == "__main__":
    main()
