"""script and evlist print what perf prints."""

import re

import pytest

from reading import script
from support import needs, needs_root, perf, stint
from synth import CALLCHAIN, USUAL, Event, Synth

pytestmark = pytest.mark.sanitize
KINDS = {
    "clock": "-e cpu-clock:u -c 100000 --sample-cpu --switch-events",
    "chains": "-e syscalls:sys_enter_getppid --call-graph fp",
    "several": "-e {page-faults:u,minor-faults:u} -e syscalls:sys_exit_getppid -c 1",
}


@pytest.fixture(scope="module", params=KINDS)
def recording(request, workload, tmp_path_factory):
    """The program is static, so that no debug file can give the two tools different names."""
    path = tmp_path_factory.mktemp("recording") / "perf.data"
    calls = 30000 if request.param == "clock" else 3
    program = workload("paths", "-static", "-no-pie")
    perf("record", "-N", "-o", path, *KINDS[request.param].split(), program, calls, 2, 1)
    return path


@needs("perf")
@needs_root
@pytest.mark.parametrize(
    "words",
    [
        "script -S leaf,worker",
        "script -S leaf,worker -G --ns -F +pid",
        "script -S leaf -G -F -period,-dso",
        "script -F comm,pid,tid,time,event,ip,dso --max-stack 1",
        "script -F comm,tid,period --comms paths --time 0%-50%",
        "script -F comm,tid,time --show-task-events --show-mmap-events --show-switch-events",
        "evlist",
        "evlist -v",
        "evlist -F",
        "evlist -g",
        "evlist --trace-fields",
    ],
)
def test_text_equals_perfs(recording, words):
    words = (*words.split(), "-i", recording)
    ours, theirs = stint(*words).stdout, perf(*words).stdout
    # perf shows a record that it made up under thread 0, and stint under the record's subject.
    ours = re.sub(r"perf-exec +\d+( +0\.0+:)", r"perf-exec     0\1", ours)
    assert ours == re.sub(r"# Tip: .*\n", "", theirs)


@pytest.fixture
def known():
    s = Synth(Event(fields=USUAL | CALLCHAIN))
    tasks = s.process(7, "app", "ab") + s.fork(0, 7, 7, tid=8) + s.process(9, "tool", "ab")
    plan = enumerate([(7, 7, [0, 1]), (7, 8, [1]), (9, 9, [0])], 1)
    s.write(tasks, *(s.stack(n * 10**9 + 1234, p, f, tid=t, cpu=n) for n, (p, t, f) in plan))


def test_default_layout(known):
    assert stint("script", "--tid", "7").stdout == (
        "app     7 [001]     1.000001:          1 cpu-clock: \n"
        "\t        10000010 a+0x10 (/tmp/perf-7.map)\n"
        "\t        10000110 b+0x10 (/tmp/perf-7.map)\n\n"
    )


@pytest.mark.parametrize(
    "words, expected",
    [
        ("--pid 7", "7 8"),
        ("--tid 8,9", "8 9"),
        ("--comms tool", "9"),
        ("--symbols a", "7 9"),
        ("--dsos /tmp/perf-7.map", "7 8"),
        ("--cpu 1,3", "7 9"),
        ("--time 1.5,2.5", "8"),
        ("--time 90%-100%", "9"),
    ],
)
def test_filters(known, words, expected):
    assert script("-F", "tid", *words.split()) == expected.split()


@pytest.mark.parametrize(
    "fields, status, message",
    [("tme", 2, "time"), ("insn", 2, "not in stint"), ("ip,+sym", 2, "mixes"), ("addr", 1, "-d")],
)
def test_fields_that_cannot_be_printed(known, fields, status, message):
    assert message in stint("script", "-F", fields, status=status).stderr
