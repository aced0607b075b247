#!/usr/bin/python3
"""Measures what push costs a host, and how fast a fleet is read, and prints Markdown tables.

Run it as root on an idle machine. It needs clickhouse-server, which it starts on loopback.
"""

import argparse
import importlib
import os
import pathlib
import shlex
import subprocess
import sys
import tempfile
import time
from typing import Any

import run

sys.path.append(str(run.ROOT / "tests" / "cli"))
stores = importlib.import_module("stores")

ROWS_PER_PROFILE = 50
STACKS = """INSERT INTO stint_stacks SELECT toDate(now(), 'UTC'), 'shop', intHash64(number),
    'cpu-clock', 'nanoseconds', concat('worker-', toString(number % 4)),
    arrayMap(level -> concat('shop::function_', toString(intHash64(level + 64 * bitShiftRight(
        number, level)) % 5000)), range(12 + number % 20)) AS functions,
    arrayMap(name -> 'shop', functions), arrayMap(name -> 0, functions) FROM numbers({stacks})"""
# Each host sends 50 rows every 10 s. Some stacks are far commoner than others.
SAMPLES = """INSERT INTO stint_samples
    WITH intDiv(number, {per_profile}) AS profile, profile % {hosts} AS machine,
        toUInt64({stacks} * pow(intHash64(number) % 1000000 / 1000000, 2)) AS drawn
    SELECT toDate(now(), 'UTC'), 'shop', toDateTime({start} + intDiv(profile, {hosts}) * 10 +
        machine % 10), intHash64(profile) + number % {per_profile}, 10000,
        concat('web-', toString(machine)), concat('worker-', toString(drawn % 4)),
        '/system.slice/shop.service', '', [concat('zone=', toString(machine % 3))], 'cpu-clock',
        'nanoseconds', intHash64(drawn), 1 + number % 3, (1 + number % 3) * 52631578
    FROM numbers({first}, {count})"""
READINGS = [
    "report --stdio -g none -i {url} --service shop --since 1d",
    "report --stdio -g none -i {url} --service shop --since 1d --label zone=1",
    "report --stdio -g none -i {url} --service shop --group-by zone --sort comm",
    "report --stdio -g none -i {url} --service shop --sort host",
    "diff --service shop {url}?zone=0 {url}?zone=1",
    "export html -o {{out}} -i {url} --service shop",
]


def usage_of(pid: int) -> tuple[float, float]:
    """CPU seconds so far, and resident megabytes."""
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure_push(stint: str, server: Any, options: argparse.Namespace) -> None:
    subprocess.run(["cc", "-O2", run.WORKLOADS / "crowd.c", "-o", "crowd"], check=True)
    crowd = subprocess.Popen(["./crowd", "200", "10000"])
    target = "-a" if options.all_cpus else f"--descendants -p {crowd.pid}"
    command = f"{stint} push --to {server.url} --service crowd --spool spool {target}"
    push = subprocess.Popen(shlex.split(command))
    print("| Until | Share of one CPU | Resident |\n|--:|--:|--:|")
    try:
        before, step = 0.0, options.seconds / 6
        for row in range(1, 7):
            time.sleep(step)
            seconds, megabytes = usage_of(push.pid)
            share = (seconds - before) / step
            print(f"| {row * step:.0f} s | {share:.2%} | {megabytes:.1f} MB |", flush=True)
            before = seconds
    finally:
        for process in (push, crowd):
            process.terminate()
            process.wait()


def measure_reading(stint: str, server: Any, options: argparse.Namespace) -> None:
    run.run_once(f"{stint} push --to {server.url} --flush --spool spool")
    server.sql(STACKS.format(stacks=options.stacks))
    start = int(time.time()) - options.rows // (options.hosts * ROWS_PER_PROFILE) * 10 - 10
    sizes = {"hosts": options.hosts, "stacks": options.stacks, "per_profile": ROWS_PER_PROFILE}
    print("| Rows | Command | Time | stint's peak |\n|--:|---|--:|--:|")
    tenth = options.rows // 10
    for first, end, commands in ((0, tenth, READINGS[:1]), (tenth, options.rows, READINGS)):
        server.sql(SAMPLES.format(start=start, first=first, count=end - first, **sizes))
        while server.sql("SELECT count() FROM system.merges") != "0":
            time.sleep(1)
        for command in commands:
            line = f"{stint} {command.format(url=server.url)}"
            result = run.median(run.take_turns([(line, "")], options.runs)[0])
            cells = f"{result.seconds:.2f} s | {result.peak_mb:.0f} MB"
            print(f"| {end:,} | `{command.format(url='URL')}` | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["push", "read"])
    parser.add_argument("--stint", type=pathlib.Path, default=run.ROOT / "build" / "stint")
    parser.add_argument("--seconds", type=float, default=3600, help="how long to push")
    parser.add_argument("--all-cpus", action="store_true", help="push -a, not the 200 alone")
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--stacks", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    with tempfile.TemporaryDirectory() as folder, stores.ClickHouse(folder) as server:
        os.chdir(folder)
        (measure_push if options.part == "push" else measure_reading)(stint, server, options)


if __name__ == "__main__":
    main()
