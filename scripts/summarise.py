"""Adds up what scripts/check left in a folder: its own steps, Meson's logs and pytest's."""

import collections
import fnmatch
import json
import os
import pathlib
import re
import sys
from typing import Iterator, NamedTuple
from xml.etree import ElementTree

CMOCKA_LINE = re.compile(r"^\[ +(OK|FAILED|SKIPPED) +\] (\w+)$", re.MULTILINE)
OUTCOMES = {"OK": "passed", "SKIP": "skipped", "SKIPPED": "skipped"}
EXPECTED_SKIPS = pathlib.Path(__file__).with_name("expected-skips.txt")


class Result(NamedTuple):
    outcome: str
    name: str
    reason: str = ""

    @property
    def stage(self) -> str:
        return self.name.split(":")[0]


def read_meson(path: pathlib.Path) -> Iterator[Result]:
    """A result for each cmocka case, and one for a program that has none or that crashed."""
    for line in path.read_text().splitlines():
        program = json.loads(line)
        name = f"{path.stem}: {program['name']}"
        cases = {case: word for word, case in CMOCKA_LINE.findall(program.get("stdout", ""))}
        for case, word in cases.items():
            yield Result(OUTCOMES.get(word, "failed"), f"{name}: {case}", f"unit test {case}")
        if not cases or (program["result"] != "OK" and "FAILED" not in cases.values()):
            yield Result(OUTCOMES.get(program["result"], "failed"), name, name)


def read_pytest(path: pathlib.Path) -> Iterator[Result]:
    for case in ElementTree.parse(path).iter("testcase"):
        name = f"{path.stem}: {case.get('classname')}.{case.get('name')}"
        skip = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            yield Result("failed", name)
        elif skip is not None:
            yield Result("skipped", name, skip.get("message", ""))
        else:
            yield Result("passed", name)


def read_all(folder: pathlib.Path) -> list[Result]:
    results = [result for path in sorted(folder.glob("*.json")) for result in read_meson(path)]
    results += [result for path in sorted(folder.glob("*.xml")) for result in read_pytest(path)]
    failed_stages = {each.stage for each in results if each.outcome == "failed"}
    for line in (folder / "steps").read_text().splitlines():
        step = Result(*line.split("\t"))
        if not step.outcome.startswith("exit"):
            results.append(step)
        elif step.outcome != "exit 0" and step.stage not in failed_stages:
            results.append(Result("failed", f"{step.name} ended with {step.outcome}"))
    return results


def fail_unexpected_skips(results: list[Result]) -> Iterator[Result]:
    lines = EXPECTED_SKIPS.read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    for result in results:
        skip = f"{result.stage}: {result.reason}"
        if result.outcome != "skipped" or any(fnmatch.fnmatchcase(skip, each) for each in patterns):
            yield result
        else:
            cause = f"skipped, and scripts/{EXPECTED_SKIPS.name} lacks '{result.reason}'"
            yield Result("failed", f"{result.name}: {cause}")


def main() -> int:
    results = read_all(pathlib.Path(sys.argv[1]))
    if os.environ.get("CI") == "true":
        results = list(fail_unexpected_skips(results))
    reasons = collections.Counter(each.reason for each in results if each.outcome == "skipped")
    for reason, count in reasons.most_common():
        print(f"skipped {count}: {reason}")
    for result in results:
        if result.outcome == "failed":
            print(f"FAILED {result.name}")
    totals = collections.Counter(result.outcome for result in results)
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
