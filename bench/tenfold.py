#!/usr/bin/python3
"""Times each of stint's readers on an input, and on one that is ten times as large.

Run it as root. It needs what run.py needs, Java, and 7 GB of disk and of memory. The status is 1
if some CPU time grows more than 11-fold, or more than 1.1 times as much as a file that grew more.
"""

import argparse
import dataclasses
import os
import pathlib
import random
import re
import resource
import shlex
import subprocess
from collections.abc import Callable, Iterator
from functools import partial

import run

ALLOWANCE = 1.1
SAMPLES = 100_000
REPORT = "report --stdio"
# Self time by function, which leaves little but the reader.
FLAT = "report --stdio --no-children -g none"
JAVA = "java -cp . Shop checkout"


@dataclasses.dataclass
class Job:
    """make(stint, path, times) writes the input, at so many times its usual size."""

    name: str
    arguments: str
    make: Callable[[str, str, float], None]


def by_perf(name: str, _stint: str, path: str, times: float) -> None:
    run.record(name, path, round(times))


def by_stint(flags: str, program: str, amount: int, stint: str, path: str, times: float) -> None:
    words = f"{stint} record -N {flags} -o {path} -- {program} {max(1, round(amount * times))}"
    subprocess.run(shlex.split(words), check=True, capture_output=True)


def script_lines(samples: int, stacks: int) -> Iterator[str]:
    """The text of perf script. Its functions and threads grow with its distinct stacks. As in a
    real program, a function's share falls with its rank (Zipf's law)."""
    for sample in range(samples):
        draw = random.Random(sample % stacks).random
        tid = 1000 + int(draw() * stacks / 500)
        yield f"worker 1000/{tid} [001] {100 + sample / 4000:.6f}: 250000 cpu-clock:\n"
        for _ in range(5 + int(draw() * 20)):
            function = int((stacks / 10) ** draw())
            yield f"\t{function * 64:16x} step_{function}+0x8 (/opt/lib{function % 20}.so)\n"
        yield "\n"


def imported(kind: str, is_wider: bool, stint: str, path: str, times: float) -> None:
    """A longer profile repeats the same stacks. In a wider one each sample has its own."""
    samples = round(SAMPLES * times)
    text = path if kind == "script" else "unfinished.txt"
    with open(text, "w") as file:
        file.writelines(script_lines(samples, samples if is_wider else 2000))
    if kind != "script":
        words = [*shlex.split(stint), "export", kind, "-i", text, "-o", path]
        subprocess.run(words, check=True, capture_output=True)
        os.remove(text)


JOBS = [
    Job("service", REPORT, partial(by_perf, "service")),
    Job("batch", f"{REPORT} --no-inline", partial(by_perf, "batch")),
    Job("storm", "trace -s", partial(by_perf, "storm")),
    Job("walked", REPORT, partial(by_stint, "-g -F 20000", "./storm 4", 1_000_000)),
    Job("wall", REPORT, partial(by_stint, "--wall -g", "./switcher", 50_000)),
    Job("wall", f"{REPORT} --critical-path", partial(by_stint, "--wall -g", "./switcher", 50_000)),
    Job("python", REPORT, partial(by_stint, "-g -F 5000", "/usr/bin/python3 batch.py", 10)),
    Job("node", REPORT, partial(by_stint, "-g -F 5000", "node service.js", 10)),
    Job("java", REPORT, partial(by_stint, "-g -F 5000", JAVA, 10)),
    Job("text-longer", FLAT, partial(imported, "script", False)),
    Job("text-wider", FLAT, partial(imported, "script", True)),
    Job("folded", FLAT, partial(imported, "folded", True)),
    Job("pprof", FLAT, partial(imported, "pprof", True)),
]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: str, repeats: int) -> tuple[float, run.Run]:
    before = cpu_seconds()
    results = [run.run_once(command) for _ in range(repeats)]
    return (cpu_seconds() - before) / repeats, run.median(results)


def print_job(stint: str, job: Job, scale: float, runs: int) -> bool:
    """Whether it grows no faster than it may. Each size counts with its best round. A round reads
    the smaller ten times, as one short run could fit into a quiet moment of the machine."""
    stems = []
    for times in (scale, 10 * scale):
        stems.append(job.name if times == 1 else f"{job.name}-{times:g}")
        if not os.path.exists(f"{stems[-1]}.data"):
            job.make(stint, "unfinished.data", times)
            os.rename("unfinished.data", f"{stems[-1]}.data")
        run.warm(stems[-1])
    rounds = [[measure(f"{stint} {job.arguments} -i {stem}.data", repeats)
               for stem, repeats in zip(stems, (10, 1))] for _ in range(runs)]
    best = [min(each, key=lambda found: found[0]) for each in zip(*rounds)]
    sizes = [os.path.getsize(f"{stem}.data") / 1e6 for stem in stems]
    growth = best[1][0] / best[0][0]
    holds = growth <= ALLOWANCE * max(10, sizes[1] / sizes[0])
    cells = (f"{size:,.1f} MB: {cpu:.2f} s of CPU in {result.seconds:.2f} s, "
             f"peak {result.peak_mb:.0f} MB" for size, (cpu, result) in zip(sizes, best))
    run.print_row(f"{job.name}: `{job.arguments}`", *cells, f"{sizes[1] / sizes[0]:.1f}",
                  f"{growth:.1f}{'' if holds else ', too much'}")
    return holds


def prepare() -> None:
    run.prepare(set())
    for made, words in (
        ("switcher", ["cc", "-O2", "-pthread", "-o", "switcher", f"{run.WORKLOADS}/switcher.c"]),
        ("Shop.class", ["javac", "-d", ".", f"{run.WORKLOADS}/runtimes/Shop.java"]),
    ):
        if not os.path.exists(made):
            subprocess.run(words, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stint", type=pathlib.Path, default=run.ROOT / "build" / "stint")
    parser.add_argument("--folder", type=pathlib.Path, default=run.ROOT / "build-bench")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="a tenth of each size, without perf's")
    parser.add_argument("only", nargs="?", default="", help="a pattern for the jobs' names")
    options = parser.parse_args()
    stint = shlex.quote(str(options.stint.resolve()))
    options.folder.mkdir(exist_ok=True)
    os.chdir(options.folder)
    prepare()
    jobs = [job for job in JOBS if re.search(options.only, job.name)
            and not (options.small and job.name in run.RECORDINGS)]
    run.print_headings("Job", "Input", "Ten times", "Growth in size", "In CPU time")
    held = [print_job(stint, job, 0.1 if options.small else 1, options.runs)
            for job in jobs]
    raise SystemExit(not all(held))


if __name__ == "__main__":
    main()
