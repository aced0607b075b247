"""Takes apart what report and script print."""

import collections
import re

from support import stint, stint_json

FLAT = ("--no-children", "-g", "none")
GETPPID = ("-N", "-o", "perf.data", "-e", "syscalls:sys_enter_getppid")


def tally(document, key):
    """Samples by one key of report's JSON, over all events."""
    sums = collections.Counter()
    for event in document["events"]:
        for row in event["rows"]:
            sums[row[key]] += row["samples"]
    return sums


def counts(key, *words, **options):
    return tally(stint_json("report", *FLAT, "--sort", key, *words, **options), key)


def codes(document):
    return {warning["code"] for warning in document["warnings"]}


def content(text):
    """The lines that are neither comments nor empty, each with single spaces."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip() and line[0] != "#"]


def report(*words, **options):
    return content(stint("report", "--stdio", *words, **options).stdout)


def script(*words, **options):
    return content(stint("script", *words, **options).stdout)


def stacks(text):
    """The lists of frames in script's text."""
    blocks = (block.splitlines() for block in text.split("\n\n") if block.strip())
    return [[line.strip() for line in block if line.startswith("\t")] for block in blocks]


def entries(text):
    """(cells, lines of its chains) for each entry of a report that was made with -t '\\t'."""
    found = []
    for line in text.splitlines():
        if "\t" in line and line[0] != "#":
            found.append((line.split("\t"), []))
        elif found and line.strip() and line[0] != "#":
            found[-1][1].append(line)
    return found


def forks(lines):
    """The tree of -g graph or fractal, as a list of (figure, forks)."""
    top = []
    open_levels = [(-1, top)]
    for line in lines:
        match = re.match(r"[ |]*?--(\d[^-]*)--", line)
        if match:
            while open_levels[-1][0] >= match.start(1):
                open_levels.pop()
            below = []
            open_levels[-1][1].append((match[1], below))
            open_levels.append((match.start(1), below))
    return top
