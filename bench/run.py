#!/usr/bin/python3
"""Times stint beside each perf that is given, and samply if it is installed, and prints Markdown.

Run it as root on an idle machine. It needs perf, node and a C compiler, and about 700 MB in its
folder, where it makes the reference recordings unless they are already there. Ratios are the
fastest perf's median over stint's median, and over stint's worst run.
"""

import argparse
import dataclasses
import glob
import os
import pathlib
import re
import shlex
import shutil
import statistics
import subprocess
import sys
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
# The names of node's code are in /tmp, which a folder of recordings may outlast.
PERF_MAPS = "perf-*.map"


@dataclasses.dataclass
class Job:
    """`peer` is perf's arguments where they differ. {out} is a fresh path."""

    name: str
    arguments: str
    target: float | None = None
    peer: str = ""
    samply: bool = False
    floor: str = ""


JOBS = [
    Job("service", "report --stdio -i service.data", 80, samply=True, floor="service.data hash"),
    Job("service", "report --stdio --no-children -g none --no-inline -i service.data", 10),
    Job("service", "report --stdio --hierarchy -i service.data"),
    Job("service", "report --stdio --no-children -g none -s time,sym -i service.data"),
    Job("service", "script --no-inline -i service.data", 10, floor="service.data hash"),
    Job("service", "export folded -i service.data", 15, "script --no-inline -i service.data"),
    Job("service", "export pprof -o {out} -i service.data", 15,
        "script --no-inline -i service.data"),
    Job("batch", "report --stdio -i batch.data", 30, samply=True, floor="batch.data"),
    Job("storm", "script -i storm.data", 20, floor="storm.data"),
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


class Failed(SystemExit):
    """A command ended with an error."""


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
            raise Failed(f"{command} failed:\n{text}")
        size = out.stat().st_size if out.is_file() else 0
        return Run(seconds, usage.ru_maxrss / 1024, text, size)


def first_run(command: tuple[str, str], may_fail: bool) -> list[Run]:
    try:
        return [run_once(*command)]
    except Failed as failure:
        if not may_fail:
            raise
        print(failure, file=sys.stderr)
        return []


def take_turns(commands: list[tuple[str, str]], runs: int, peers: int = 0) -> list[list[Run]]:
    """Each command is given with its number of threads. They alternate, so that a slow spell of the
    machine hits them all. One that takes over ten seconds is not repeated. The first `peers` may
    fail, and then have no runs, because a build of perf can lack a command."""
    results = [first_run(command, place < peers) for place, command in enumerate(commands)]
    for _ in range(runs - 1):
        for command, so_far in zip(commands, results):
            if so_far and so_far[0].seconds < 10:
                so_far.append(run_once(*command))
    return results


def median(results: list[Run]) -> Run:
    return sorted(results, key=lambda run: run.seconds)[len(results) // 2]


def warm(name: str) -> None:
    if name:
        with open(f"{name}.data", "rb") as recording:
            # What is left of an earlier read may be in small pages, which cost more to map.
            os.posix_fadvise(recording.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while recording.read(1 << 20):
                pass


def record(name: str, path: str, times: int = 1) -> None:
    if not os.path.exists(path):
        arguments, program, amount = RECORDINGS[name]
        # A long storm outgrows perf's rings unless perf drains them at real-time priority.
        arguments += " -r 1" if times > 1 else ""
        words = f"perf {arguments} -o {path}.part -- {program} {amount * times}".split()
        os.makedirs(PERFS_CACHE, exist_ok=True)
        env = {**os.environ, "HOME": os.path.abspath(PERFS_CACHE)}
        earlier_maps = set(glob.glob(f"/tmp/{PERF_MAPS}"))
        subprocess.run(words, check=True, capture_output=True, env=env)
        for new_map in set(glob.glob(f"/tmp/{PERF_MAPS}")) - earlier_maps:
            shutil.copy(new_map, ".")
        os.rename(f"{path}.part", path)


def prepare(names: set[str]) -> None:
    for source in ("service.js", "batch.py", "fixed_work.py"):
        shutil.copy(WORKLOADS / source, ".")
    flags = ["-O2", "-g", "-fno-omit-frame-pointer", "-pthread"]
    for source in (WORKLOADS / "storm.c", ROOT / "bench" / "floor.c"):
        if not os.path.exists(source.stem):
            subprocess.run(["cc", *flags, source, "-o", source.stem], check=True)
    for kept_map in glob.glob(PERF_MAPS):
        if not os.path.lexists(f"/tmp/{kept_map}"):
            shutil.copy(kept_map, "/tmp")
    for name in sorted(names & set(RECORDINGS)):
        record(name, f"{name}.data")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_headings(*headings: str) -> None:
    print_row(*headings)
    print("|---|" + "--:|" * (len(headings) - 1))


def version_of(perf: str) -> str:
    text = subprocess.check_output([*shlex.split(perf), "--version"], text=True)
    return "perf " + re.findall(r"\d+\.\d+", text)[0]


def median_time(results: list[Run], digits: int = 3) -> str:
    return f"{median(results).seconds:.{digits}f} s" if results else ""


def verdict(target: float | None, usual: float, worst: float) -> str:
    if target is None:
        return ""
    miss = ", missed" if usual < target else ", missed in the worst run" if worst < target else ""
    return f"{target:g}{miss}"


def print_job(stint: str, perfs: list[str], job: Job, runs: int) -> None:
    commands = {perf: (f"{perf} {job.peer or job.arguments}", "") for perf in perfs}
    commands["ours"] = (f"{stint} {job.arguments}", "")
    commands["alone"] = (f"{stint} {job.arguments}", "1")
    if job.samply and shutil.which("samply"):
        commands["samply"] = (f"samply import --save-only -o {{out}} {job.name}.data", "")
    if job.floor:
        commands["floor"] = (f"./floor {job.floor}", "")
    warm(job.name)
    found = dict(zip(commands, take_turns(list(commands.values()), runs, len(perfs))))
    ours = found["ours"]
    slowest = max(run.seconds for run in ours)
    ratios = ["", "", ""]
    if peer := min((median(found[perf]).seconds for perf in perfs if found[perf]), default=None):
        usual, worst = peer / median(ours).seconds, peer / slowest
        ratios = [f"{usual:.1f}", f"{worst:.1f}", verdict(job.target, usual, worst)]
    title = re.sub(r" -[io] \S+", "", job.arguments)
    print_row(
        f"{job.name + ': ' if job.name else ''}`{title}`",
        median_time(ours),
        f"{slowest:.3f} s",
        f"{max(run.peak_mb for run in ours):.0f} MB",
        median_time(found["alone"]),
        *(median_time(found[perf], 2) for perf in perfs),
        *ratios,
        median_time(found.get("samply", []), 2),
        median_time(found.get("floor", [])),
    )


def print_jobs(stint: str, perfs: list[str], jobs: list[Job], runs: int) -> None:
    print_headings("Job", "stint", "Worst", "Peak", "1 thread", *map(version_of, perfs),
                   "Ratio", "Worst ratio", "Target", "samply", "Floor")
    for job in jobs:
        print_job(stint, perfs, job, runs)


def own_seconds(run: Run) -> float:
    """Both programs say on stderr how long they took, which leaves out a tool's start and end."""
    return float(re.findall(r"([0-9.]+) s\b", run.stderr)[0])


def slowdown(results: list[Run], plain: float) -> str:
    ratios = [own_seconds(run) / plain for run in results]
    return f"{statistics.median(ratios):.2f} ({max(ratios):.2f})" if ratios else ""


def file_size(results: list[Run]) -> str:
    return f"{results[0].written / 2**20:.1f} MB" if results and results[0].written else ""


def print_slowdowns(stint: str, perfs: list[str], runs: int) -> None:
    print()
    print_headings("Slowdown of a program (worst run)", "stint", *map(version_of, perfs),
                   "stint's file", "perf's file")
    for title, program, ours, theirs in SLOWDOWNS:
        commands = [f"{perf} {theirs} -- {program}" for perf in perfs]
        commands += [f"{stint} {ours} -- {program}", program]
        *peers, traced, alone = take_turns([(line, "") for line in commands], runs, len(perfs))
        plain = statistics.median(map(own_seconds, alone))
        slowdowns = [slowdown(results, plain) for results in (traced, *peers)]
        print_row(title, *slowdowns, file_size(traced), file_size(peers[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=ROOT / "build" / "stint")
    parser.add_argument("--perf", type=pathlib.Path, action="append", default=[],
                        help="another perf to time beside the installed one, such as the newest")
    parser.add_argument("--folder", type=pathlib.Path, default=ROOT / "build-bench",
                        help="where the recordings are kept, and used again by later runs")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the jobs, or 'slowdown'")
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    perfs = ["perf", *(shlex.quote(str(perf.absolute())) for perf in options.perf)]
    options.folder.mkdir(exist_ok=True)
    os.chdir(options.folder)
    jobs = [job for job in JOBS if re.search(options.only, f"{job.name}: {job.arguments}")]
    prepare({job.name for job in jobs})
    if jobs:
        print_jobs(stint, perfs, jobs, options.runs)
    if options.only in ("", "slowdown"):
        print_slowdowns(stint, perfs, options.runs)


if __name__ == "__main__":
    main()
