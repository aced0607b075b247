#!/usr/bin/python3
"""Times stint beside perf, and samply if it is installed, and prints one Markdown table.

Run it as root on an idle machine. It needs perf, node and a C compiler, and about 700 MB in its
folder, where it makes the reference recordings unless they are already there.
"""

import argparse
import dataclasses
import os
import pathlib
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "tests" / "workloads"
DD = "dd if=/dev/zero of=/dev/null bs=1 count=2000000"
COUNTED_PYTHON = "/usr/bin/python3 fixed_work.py"

# perf's arguments, the program, and its last argument, which sets how long it runs.
RECORDINGS = {
    "service": ("record -g -F 20000 -N", "node --perf-basic-prof service.js", 15),
    "batch": ("record --call-graph dwarf -F 2000 -m 2048 -N", "/usr/bin/python3 batch.py", 10),
    "storm": ("trace record -m 131072 -N", "./storm 20", 9000),
    "small": ("record -g -N", "./storm 1", 250000),
    "cached": ("record -g", "./storm 1", 250000),
}
# Where perf leaves its build-id cache when it records without -N.
PERFS_CACHE = "perfs-cache"


@dataclasses.dataclass
class Job:
    """`peer` is perf's arguments where they differ. {out} is a fresh path."""

    name: str
    arguments: str
    target: float
    peer: str = ""
    samply: bool = False
    floor: str = ""


JOBS = [
    Job("service", "report --stdio -i service.data", 50, samply=True, floor="service.data hash"),
    Job("service", "report --stdio --hierarchy -i service.data", 20),
    Job("service", "report --stdio --no-children -g none -s time,sym -i service.data", 10),
    Job("service", "script --no-inline -i service.data", 10, floor="service.data hash"),
    Job("service", "export folded -i service.data", 15, "script --no-inline -i service.data"),
    Job("service", "export pprof -o {out} -i service.data", 15,
        "script --no-inline -i service.data"),
    Job("batch", "report --stdio --no-inline -i batch.data", 40, samply=True, floor="batch.data"),
    Job("storm", "script -i storm.data", 8, floor="storm.data"),
    Job("storm", "trace -s -i storm.data", 10, floor="storm.data"),
    Job("storm", "spans --syscalls -i storm.data", 4, "trace -s -i storm.data", floor="storm.data"),
    Job("storm", "export ctf -o {out} -i storm.data", 30,
        "data convert --to-ctf {out} -i storm.data"),
    Job("small", "report --stdio -i small.data", 3),
    Job("cached", "report --stdio -i cached.data", 3),
    Job("", "record -o {out} -- true", 10),
    Job("", "trace -s -- true", 1.5),
]

# What a program's own run costs under each tool: a title, the program, stint's and perf's words.
SLOWDOWNS = [
    ("`record --call-graph fp -F 20000`", COUNTED_PYTHON,
     "record -N --call-graph fp -F 20000 -o {out}", "record -N --call-graph fp -F 20000 -o {out}"),
    ("`record -g -F 2000`, against perf's dwarf", COUNTED_PYTHON,
     "record -N -g -F 2000 -o {out}", "record -N --call-graph dwarf -F 2000 -m 2048 -o {out}"),
    ("`trace -s` on dd", DD, "trace -s -o /dev/null", "trace -s -o /dev/null"),
]


@dataclasses.dataclass
class Run:
    seconds: float
    peak_mb: float
    stderr: str
    written: int


def run_once(command: str, threads: str = "") -> Run:
    """With an empty home folder, so that no cache from an earlier run helps."""
    with tempfile.TemporaryDirectory(dir=".") as home, tempfile.TemporaryFile() as errors:
        out = pathlib.Path(home, "out").resolve()
        words = shlex.split(command.format(out=out))
        env = {**os.environ, "HOME": str(out.parent), "STINT_THREADS": threads, "LC_ALL": "C"}
        env.pop("DEBUGINFOD_URLS", None)
        if "cached.data" in words:
            pathlib.Path(home, ".debug").symlink_to(pathlib.Path(PERFS_CACHE, ".debug").resolve())
        start = time.perf_counter()
        child = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=errors, env=env
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        text = errors.read().decode(errors="replace")
        if child.returncode:
            raise SystemExit(f"{command} failed:\n{text}")
        size = out.stat().st_size if out.is_file() else 0
        return Run(seconds, usage.ru_maxrss / 1024, text, size)


def take_turns(commands: list[tuple[str, str]], runs: int) -> list[list[Run]]:
    """Each command is given with its number of threads. They alternate, so that a slow spell of the
    machine hits them all. One that takes over ten seconds is not repeated."""
    results = [[run_once(*command)] for command in commands]
    for _ in range(runs - 1):
        for command, so_far in zip(commands, results):
            if so_far[0].seconds < 10:
                so_far.append(run_once(*command))
    return results


def median(results: list[Run]) -> Run:
    return sorted(results, key=lambda run: run.seconds)[len(results) // 2]


def warm(name: str) -> None:
    if name:
        with open(f"{name}.data", "rb") as recording:
            while recording.read(1 << 20):
                pass


def record(name: str, path: str, times: int = 1) -> None:
    if not os.path.exists(path):
        arguments, program, amount = RECORDINGS[name]
        # A long storm outgrows perf's rings unless perf drains them at real-time priority.
        arguments += " -r 1" if times > 1 else ""
        words = f"perf {arguments} -o {path} -- {program} {amount * times}".split()
        os.makedirs(PERFS_CACHE, exist_ok=True)
        env = {**os.environ, "HOME": os.path.abspath(PERFS_CACHE)}
        subprocess.run(words, check=True, capture_output=True, env=env)


def prepare(names: set[str]) -> None:
    for source in ("service.js", "batch.py", "fixed_work.py"):
        shutil.copy(WORKLOADS / source, ".")
    flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread"]
    for source in (WORKLOADS / "storm.c", ROOT / "bench" / "floor.c"):
        if not os.path.exists(source.stem):
            subprocess.run(["cc", *flags, source, "-o", source.stem], check=True)
    for name in sorted(names & set(RECORDINGS)):
        record(name, f"{name}.data")


def print_jobs(stint: str, jobs: list[Job], runs: int) -> None:
    print("| Job | stint | Peak | 1 thread | perf | Ratio | Target | samply | Floor |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for job in jobs:
        commands = {
            "perf": (f"perf {job.peer or job.arguments}", ""),
            "ours": (f"{stint} {job.arguments}", ""),
            "alone": (f"{stint} {job.arguments}", "1"),
        }
        if job.samply and shutil.which("samply"):
            commands["samply"] = (f"samply import --save-only -o {{out}} {job.name}.data", "")
        if job.floor:
            commands["floor"] = (f"./floor {job.floor}", "")
        warm(job.name)
        found = dict(zip(commands, map(median, take_turns(list(commands.values()), runs))))
        peer, ours, alone = found["perf"], found["ours"], found["alone"]
        samply = f"{found['samply'].seconds:.2f} s" if "samply" in found else ""
        floor = f"{found['floor'].seconds:.3f} s" if "floor" in found else ""
        title = re.sub(r" -[io] \S+", "", job.arguments)
        ratio = peer.seconds / ours.seconds
        print(
            f"| {job.name + ': ' if job.name else ''}`{title}` | {ours.seconds:.3f} s"
            f" | {ours.peak_mb:.0f} MB | {alone.seconds:.3f} s | {peer.seconds:.2f} s"
            f" | {ratio:.1f} | {job.target:g}{'' if ratio >= job.target else ', missed'}"
            f" | {samply} | {floor} |",
            flush=True,
        )


def own_seconds(run: Run) -> float:
    """Both programs say on stderr how long they took, which leaves out a tool's start and end."""
    return float(re.findall(r"([0-9.]+) s\b", run.stderr)[0])


def print_slowdowns(stint: str, runs: int) -> None:
    print("\n| Slowdown of a program | stint | perf | stint's file | perf's file |")
    print("|---|--:|--:|--:|--:|")
    for title, program, ours, theirs in SLOWDOWNS:
        commands = [program, f"{stint} {ours} -- {program}", f"perf {theirs} -- {program}"]
        results = take_turns([(command, "") for command in commands], runs)
        plain, with_ours, with_theirs = (statistics.median(map(own_seconds, r)) for r in results)
        sizes = [f"{r[0].written / 2**20:.1f} MB" if r[0].written else "" for r in results[1:]]
        print(
            f"| {title} | {with_ours / plain:.2f} | {with_theirs / plain:.2f}"
            f" | {sizes[0]} | {sizes[1]} |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=ROOT / "build" / "stint")
    parser.add_argument("--folder", type=pathlib.Path, default=ROOT / "build-bench")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the jobs, or 'slowdown'")
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    options.folder.mkdir(exist_ok=True)
    os.chdir(options.folder)
    jobs = [job for job in JOBS if re.search(options.only, f"{job.name}: {job.arguments}")]
    prepare({job.name for job in jobs})
    if jobs:
        print_jobs(stint, jobs, options.runs)
    if options.only in ("", "slowdown"):
        print_slowdowns(stint, options.runs)


if __name__ == "__main__":
    main()
