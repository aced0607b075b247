"""What guards the other tests: their time limit, and the summary of scripts/check."""

import json
import pathlib
import sys

import psutil
import pytest

from support import ROOT, run

HANGS = """
import pathlib, subprocess, time
import pytest

@pytest.fixture
def stuck():
    yield
    time.sleep(100)

def test_waits_for_a_child():
    with subprocess.Popen(["sleep", "100"], stdout=subprocess.PIPE) as child:
        pathlib.Path("child").write_text(str(child.pid))
        child.stdout.read()

def test_fails_and_cannot_clean_up(stuck):
    assert False

def test_comes_after():
    pass
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_hang_fails_its_test_and_the_run_goes_on(workers):
    pathlib.Path("test_hangs.py").write_text(HANGS)
    words = (sys.executable, "-m", "pytest", "-p", "time_limit", "--timeout=2", "-n", workers)
    printed = run(*words, env={"PYTHONPATH": str(ROOT / "tests/cli")}, status=1, timeout=90).stdout
    assert "2 failed, 1 passed, 1 error" in printed
    assert "test_waits_for_a_child - Failed: Timeout" in printed
    assert not psutil.pid_exists(int(pathlib.Path("child").read_text()))


def test_a_test_has_a_limit_without_asking(request):
    assert float(request.config.getini("timeout")) > 0


def summarise(*, cases=(), steps=(), cmocka=None, stage="cli", ci="", status):
    """The lines of the summary. `cases` are the contents of pytest's <testcase> elements."""
    elements = (f'<testcase classname="c" name="t">{case}</testcase>' for case in cases)
    pathlib.Path(f"{stage}.xml").write_text(f"<testsuite>{''.join(elements)}</testsuite>")
    pathlib.Path("steps").write_text("".join("\t".join(step) + "\n" for step in steps))
    if cmocka:
        pathlib.Path("unit.json").write_text(json.dumps({"name": "program", **cmocka}))
    script = ROOT / "scripts" / "summarise.py"
    return run(sys.executable, script, ".", env={"CI": ci}, status=status).stdout.splitlines()


def skipped(reason):
    return f'<skipped message="{reason}"/>'


def test_every_kind_of_result_is_counted():
    lines = summarise(
        cases=["", "<failure/>", "<error/>", skipped("needs perf"), skipped("needs perf")],
        steps=[("passed", "lint: flake8", ""), ("exit 1", "cli: pytest", "")],
        cmocka={"result": "OK", "stdout": "[       OK ] one\n[  SKIPPED ] two\n"},
        status=1,
    )
    assert lines == [
        "skipped 2: needs perf",
        "skipped 1: unit test two",
        *["FAILED cli: c.t"] * 2,
        "3 passed, 2 failed, 3 skipped",
    ]


def test_a_runner_that_fails_without_results_is_a_failure():
    lines = summarise(steps=[("exit 3", "cli: pytest", "")], status=1)
    assert lines == ["FAILED cli: pytest ended with exit 3", "0 passed, 1 failed, 0 skipped"]


def test_any_skip_passes_outside_ci():
    lines = summarise(cases=[skipped("needs perf")], status=0)
    assert lines[-1] == "0 passed, 0 failed, 1 skipped"


@pytest.mark.parametrize(
    "stage, reason",
    [
        ("cli", "needs hardware counters"),
        ("sanitize", "the public corpus is absent"),
        ("cli", "this kernel runs no 32-bit calls"),
        ("threads", "built without BPF"),
    ],
)
def test_an_expected_skip_passes_in_ci(stage, reason):
    lines = summarise(cases=[skipped(reason)], stage=stage, ci="true", status=0)
    assert lines == [f"skipped 1: {reason}", "0 passed, 0 failed, 1 skipped"]


@pytest.mark.parametrize("reason", ["needs perf", "built without BPF", ""])
def test_any_other_skip_fails_in_ci(reason):
    assert summarise(cases=[skipped(reason)], ci="true", status=1) == [
        f"FAILED cli: c.t: skipped, and scripts/expected-skips.txt lacks '{reason}'",
        "0 passed, 1 failed, 0 skipped",
    ]


def test_skipped_steps_and_unit_tests_fail_in_ci_too():
    lines = summarise(
        steps=[("skipped", "lint: clang-format", "needs clang-format-14")],
        cmocka={"result": "OK", "stdout": "[  SKIPPED ] two\n"},
        ci="true",
        status=1,
    )
    assert lines[-1] == "0 passed, 2 failed, 0 skipped"
