#!/usr/bin/python3
"""Prints what --control and --overwrite cost beside perf. Run it as root on an idle machine."""

import argparse
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile

ROOT = pathlib.Path(__file__).resolve().parents[1]
SWITCHER = """
import os, time
commands, acks = os.open("ctl", os.O_WRONLY), os.open("ack", os.O_RDONLY)
times = []
for command in [b"enable\\n", b"disable\\n"] * 500:
    start = time.perf_counter_ns()
    os.write(commands, command)
    os.read(acks, 5)
    times.append(time.perf_counter_ns() - start)
print(sorted(times)[len(times) // 2] / 1000)
"""
# Processes come and go, and then it prints the peak memory and the CPU time of its recorder.
CHURN = """
timeout {seconds} sh -c 'while :; do /bin/true; done'
awk '/VmHWM/ {{ print $2 / 1024 }}' /proc/$PPID/status
awk '{{ print ($14 + $15) * 10 / {seconds} }}' /proc/$PPID/stat
"""


def figures(line: str, *command: str) -> list[float]:
    result = subprocess.run([*shlex.split(line), *command], check=True, capture_output=True)
    return [float(word) for word in result.stdout.split()]


def print_row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / max(theirs, 0.1):.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", default=str(ROOT / "build" / "stint"))
    parser.add_argument("--seconds", type=int, default=20)
    options = parser.parse_args()
    tools = (os.path.abspath(options.stint), "perf")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.mkfifo("ctl")
        os.mkfifo("ack")
        print("| Figure | stint | perf | Ratio |\n|---|--:|--:|--:|")
        for command in ("record -N -o perf.data", "stat"):
            line = f"{command} -D -1 --control fifo:ctl,ack"
            ours, theirs = (figures(f"{t} {line}", sys.executable, "-c", SWITCHER) for t in tools)
            print_row(f"`{command.split()[0]}`: an answer, in microseconds", ours[0], theirs[0])
        for seconds in (options.seconds, 3 * options.seconds):
            script = CHURN.format(seconds=seconds)
            line = "record -N -o perf.data -g --overwrite"
            ours, theirs = (figures(f"{tool} {line}", "sh", "-c", script) for tool in tools)
            print_row(f"`--overwrite` for {seconds} s: peak MB", ours[0], theirs[0])
            print_row(f"`--overwrite` for {seconds} s: ms of CPU a second", ours[1], theirs[1])


if __name__ == "__main__":
    main()
