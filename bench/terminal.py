"""Measures the terminal browser: the time to its first screen, and the time that keys take.

Usage: STINT=build/stint /usr/bin/python3 bench/terminal.py RECORDING
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import termios
import time

STINT = os.environ.get("STINT", "build/stint")
RUNS = 5
# A screen is complete when nothing more has come for this long.
QUIET_SECONDS = 0.4
KEYS = {
    "down": b"\033OB",
    "open a row": b"\r",
    "open everything": b"E",
    "close everything": b"C",
    "sort by the next column": b">",
    "callers or callees": b"v",
    "zoom into the object": b"d",
}


def last_output(leader: int, start: float) -> float:
    """Seconds from `start` to the last byte of the next screen."""
    select.select([leader], [], [], 30)
    latest = start
    while select.select([leader], [], [], QUIET_SECONDS)[0]:
        os.read(leader, 1 << 16)
        latest = time.perf_counter()
    return latest - start


def browse(recording: str) -> dict[str, float]:
    leader, follower = pty.openpty()
    fcntl.ioctl(leader, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 160, 0, 0))
    streams = {name: follower for name in ("stdin", "stdout", "stderr")}
    start = time.perf_counter()
    words = [STINT, "report", "--tui", "-i", recording]
    with subprocess.Popen(words, env={**os.environ, "TERM": "xterm"}, **streams) as child:
        times = {"first screen": last_output(leader, start)}
        for name, key in KEYS.items():
            start = time.perf_counter()
            os.write(leader, key)
            times[name] = last_output(leader, start)
        child.terminate()
    os.close(leader)
    os.close(follower)
    return times


def print_text(recording: str) -> float:
    start = time.perf_counter()
    words = [STINT, "report", "--stdio", "-i", recording]
    subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    runs = [{"text report": print_text(sys.argv[1]), **browse(sys.argv[1])} for _ in range(RUNS)]
    for name in runs[0]:
        print(f"{name:24} {1000 * statistics.median(run[name] for run in runs):5.0f} ms")


if __name__ == "__main__":
    main()
