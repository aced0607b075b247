"""Each of perf's commands and flags is either ours too, with its meaning, or refused by name.

They are those of the installed perf, and those of the newest, which newest_perf.txt lists. To renew
that, run this file with the path of a perf.
"""

import pathlib
import re
import sys

import pytest

from support import needs, perf, run, stint

pytestmark = needs("perf")
NEWEST = pathlib.Path(__file__).with_name("newest_perf.txt")

SHARED = [
    "annotate",
    "buildid-cache",
    "buildid-list",
    "config",
    "data convert",
    "diff",
    "evlist",
    "inject",
    "list",
    "lock contention",
    "probe",
    "record",
    "report",
    "sched latency",
    "sched timehist",
    "script",
    "stat",
    "top",
    "trace",
    "trace record",
    "version",
]

ONLY_OFF = {"--branch-stack", "--itrace"}
# The letters with another meaning. docs/perf.md names them.
OTHER_MEANING = {"script": [["--debug-mode", "-d"]], "trace record": [["--freq", "-F"]]}


def option_rows(help_text):
    """The spellings of each option, such as {"-i", "--input"}."""
    name = r"--?(?:\[no-\])?\w[\w-]*"
    labels = re.findall(rf"^ {{2,8}}({name}(?:, {name})*)", help_text, re.MULTILINE)
    return [
        {word.replace("[no-]", no) for word in label.split(", ") for no in ("", "no-")}
        for label in labels
    ]


def listed_rows(command, program="perf"):
    result = run(program, *command.split(), "-h", status=None)
    return option_rows(result.stdout + result.stderr)


def newest(title):
    lines = dict(line.split(": ") for line in NEWEST.read_text().splitlines() if line[0] != "#")
    return lines[title].split()


def perf_rows(command):
    rows = listed_rows(command)
    later = [set(word.split(",")) for word in newest(command)]
    return rows + [row for row in later if row not in rows]


def our_rows(command):
    return option_rows(stint(*command.split(), "--help").stdout.split("\nExamples:")[0])


@pytest.mark.parametrize("command", SHARED)
def test_each_flag_is_ours_or_refused_by_name(command):
    ours = set().union(*our_rows(command))
    ours |= {flag.replace("--no-", "--") for flag in ours} - ONLY_OFF
    gaps = {}
    for flag in sorted(set().union(*perf_rows(command)) - ours):
        # Even if the flag passes for another and takes a value, nothing runs.
        result = stint(*command.split(), flag, "--help", "--help", status=None)
        if result.returncode != 2 or not re.search(rf" {flag} (\S+ )?is not in ", result.stderr):
            gaps[flag] = result.stderr.strip() or "taken for another flag"
    assert gaps == {}


@pytest.mark.parametrize("command", SHARED)
def test_a_letter_stands_for_the_same_name(command):
    ours = {flag: row for row in our_rows(command) for flag in row}
    differing = [
        sorted(row)
        for row in perf_rows(command)
        if any(len(flag) == 2 and flag in ours and not row <= ours[flag] for flag in row)
    ]
    assert differing == OTHER_MEANING.get(command, [])


def test_each_command_is_ours_or_refused_by_name():
    commands = sorted({*perf("--list-cmds").stdout.split(), *newest("commands")})
    assert "record" in commands
    for command in commands:
        result = stint(command, "--help", status=None)
        known = re.search(rf"perf's '{command}' command|'{command} convert'", result.stderr)
        assert result.returncode == 0 or known, result.stderr


def test_perf_finds_the_cgroup_of_each_sample(workload):
    stint("record", "-N", "--all-cgroups", "--", workload("budgets"), 20, 0)
    rows = perf("report", "--stdio", "-q", "--sort", "cgroup").stdout.split()
    assert rows[0] == "100.00%" and rows[1].startswith("/")


def write_newest(program):
    lines = ["# " + run(program, "version").stdout.strip()]
    lines.append("commands: " + " ".join(sorted(run(program, "--list-cmds").stdout.split())))
    for command in SHARED:
        rows = (",".join(sorted(row, key=len)) for row in listed_rows(command, program))
        lines.append(f"{command}: " + " ".join(rows))
    NEWEST.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    write_newest(sys.argv[1])
