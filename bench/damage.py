#!/usr/bin/python3
"""Damages copies of a recording, and counts what stint and perf make of them."""

import argparse
import collections
import pathlib
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "cli"))

from damage import damaged_copies  # noqa: E402 (needs the path above)

REPORT = "report --stdio --no-children --no-inline -n -g folded,0,count -i".split()
PATIENCE = 30


def read(tool, path):
    """The status, the report's lines and the lines of diagnostics."""
    try:
        result = subprocess.run([tool, *REPORT, path], capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return -1, [], set()
    lines = [line for line in result.stdout.splitlines() if line.strip() and line[:1] != b"#"]
    return result.returncode, lines, set(result.stderr.splitlines())


def outcome(whole, status, lines, said):
    if status:
        return "crash or hang" if status < 0 else f"status {status}"
    if lines == whole[1]:
        return "same answer"
    if not lines:
        return "empty with status 0"
    return "changed with a warning" if said - whole[2] else "silently changed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=pathlib.Path)
    parser.add_argument("tools", nargs="*", default=[str(ROOT / "build" / "stint"), "perf"])
    parser.add_argument("--copies", type=int, default=150)
    options = parser.parse_args()
    data = options.recording.read_bytes()
    with tempfile.NamedTemporaryFile() as scratch:
        path = pathlib.Path(scratch.name)
        for tool in options.tools:
            path.write_bytes(data)
            whole, kinds = read(tool, path), collections.defaultdict(collections.Counter)
            for kind, _, _, copy in damaged_copies(data, options.copies, seed=1):
                path.write_bytes(copy)
                kinds[outcome(whole, *read(tool, path))][kind] += 1
            for name, counts in sorted(kinds.items()):
                print(f"{tool}: {name}: {sum(counts.values())} {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
