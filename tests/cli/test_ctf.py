"""CTF exports, read back with babeltrace2."""

import json
import os
import pathlib
import re
import resource
import struct

import pytest

import synth
from support import CORPUS, needs, needs_corpus, needs_root, perf, run, stint
from synth import Event, Synth, tracepoint

pytestmark = needs("babeltrace2")
dialects = pytest.mark.parametrize("dialect", ["ctf", "lttng"])
SWITCH = [(b"int prev_pid", 4), (b"int prev_prio", 4), (b"long prev_state", 8)]


def record(*words):
    """perf's thread for BPF events would take a second to end."""
    perf("record", "--no-bpf-event", "-operf.data", *words)


def read(folder):
    """Its events without the state dump."""
    text = run("babeltrace2", "--clock-cycles", "--no-delta", folder).stdout
    return [line for line in text.split("\n")[:-1] if "lttng_statedump" not in line]


def export(dialect, *words, **options):
    stint("export", dialect, "-o", dialect, *words, **options)
    return read(dialect)


@needs("perf")
@needs_root
@pytest.mark.parametrize("flags", [[], ["--all", "--tod"]])
def test_same_events_as_perf(flags):
    events = "cpu-clock,sched:sched_process_*,raw_syscalls:*,syscalls:sys_enter_read"
    record("-g", "-kmono", "-e", events, "sh", "-c", "sleep 0.01; true")
    perf("data", "convert", "--to-ctf", "theirs", *flags)
    stint("data", "convert", "--to-ctf", "ours", *flags)
    assert len(read("ours")) > 100
    assert sorted(read("ours")) == sorted(read("theirs"))
    if flags:
        first = [run("babeltrace2", "--clock-date", at).stdout[:31] for at in ("ours", "theirs")]
        assert first[0] == first[1]


@needs_corpus
@dialects
def test_every_sample_of_the_corpus_is_read(dialect):
    checked = 0
    for name, expected in json.loads((CORPUS / "expected.json").read_text()).items():
        if stint("export", dialect, "-f", "-i", CORPUS / name, "-o", name, status=None).returncode:
            assert stint("script", "-f", "-i", CORPUS / name, status=None).returncode, name
        if not os.path.exists(name):
            continue
        lines = read(name)
        twice = sum(" irq_softirq_" in line for line in lines)
        if expected.get("samples") is not None:
            assert len(lines) - twice == expected["samples"], name
            checked += 1
    assert checked > 20


@needs("perf")
def test_stacks_are_unwound(workload):
    program = workload("annotated", "-no-pie", "-fomit-frame-pointer")
    record("-F200", "--call-graph=dwarf", "-e", "cpu-clock:u", program)
    start, size = re.search(r"(\w+) (\w+) T main", run("nm", "-S", program).stdout).groups()
    lines = export("ctf", "--symbols", "work")
    assert lines
    for line in lines:
        caller = int(re.search(r"\[2\] = (\w+)", line)[1], 16)
        assert 0 < caller - int(start, 16) < int(size, 16)


@dialects
def test_awkward_names(dialect):
    names = [b"event", b"a", b"a", b"_a", b"a_dupl_1", b"string", b"uint32_t", b"perf_ip", b"_"]
    fields = [(b"int " + name, 4) for name in names]
    fields += [(b"char text[8]", 8), (b"__data_loc u16[] list", 4), (b"int list_len", 4)]
    raw = struct.pack("<9i8sHHi2H", *range(1, 10), b"\xc3\xa9\xff\nabcd", 52, 4, 10, 11, 12)
    s = Synth(*(tracepoint(name, fields) for name in (b'x:"q\\\xff', b"x:same", b"x:same")))
    s.write_pipe(*(s.sample(event + 1, 7, 0, event=event, raw=raw) for event in range(3)))
    lines = export(dialect)
    assert len(lines) == 3 and "same: " in lines[1] and "same: " in lines[2]
    for line in lines:
        pairs = re.findall(r"(\w+) = (\d+),", line[line.index("event = "):])
        assert [int(value) for _, value in pairs[:9]] == list(range(1, 10))
        assert len(dict(pairs)) == len(pairs)
        assert r'text = "é\\xff\\x0aabcd"' in line
        assert "list = [ [0] = 11, [1] = 12 ], list_len_dupl_1 = 10" in line


@dialects
def test_many_cpus_with_few_descriptors_and_any_threads(dialect):
    s = Synth()
    places = [(cpu, step) for cpu in range(256) for step in range(80)]
    s.write_pipe(*(s.sample(1 + 256 * step + cpu, 7, 0, cpu=cpu) for cpu, step in places))

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16))

    lines = export(dialect, preexec_fn=limit, env={"STINT_THREADS": "4"})
    found = [re.match(r"\[(\d+)\].* cpu_id = (\d+)", line).groups() for line in lines]
    assert [(int(a), int(b)) for a, b in found] == [(i + 1, i % 256) for i in range(256 * 80)]
    stint("export", dialect, "-o", "single", env={"STINT_THREADS": "1"})
    run("diff", "-r", dialect, "single")


@dialects
def test_losses_are_discarded_events(dialect):
    s = Synth()
    s.write_pipe(s.sample(10, 7, 0), s.lost(20, 5), s.lost(25, 7, cpu=1), s.sample(30, 7, 0))
    assert len(export(dialect)) == 2
    notes = run("babeltrace2", "--clock-cycles", dialect).stderr
    assert re.findall(r"discarded (\d+) events", notes) == ["5", "7"]


@pytest.mark.parametrize(
    "release, states",
    [("6.1.0", {0: 0, 1: 1, 2: 2, 16: 64, 32: 64, 64: 1, 128: 1026, 256: 0}), ("4.9.0", {64: 64})],
)
def test_lttng_states_and_dump(release, states):
    s = Synth(tracepoint(b"sched:sched_switch", SWITCH))
    switches = (
        s.sample(time, 7, 0, raw=struct.pack("<iiq", 9, 120, state))
        for time, state in enumerate(states, 1000)
    )
    s.write_pipe(s.comm(0, 9, "early"), *switches, release=release)
    pattern = r" sched_switch: .* prev_tid = 9, prev_prio = 20, prev_state = (\d+)"
    assert [int(re.search(pattern, line)[1]) for line in export("lttng")] == list(states.values())
    dump = run("babeltrace2", "--clock-cycles", "lttng/kernel").stdout
    assert re.search(r'\[0+1000\].*process_state.* tid = 9, .*name = "early"', dump)


def test_lttng_names_calls_by_the_recorded_architecture():
    s = Synth(
        tracepoint(b"raw_syscalls:sys_enter", [(b"long id", 8), (b"u64 args[6]", 48)]),
        tracepoint(b"raw_syscalls:sys_exit", [(b"long id", 8), (b"long ret", 8)]),
    )
    s.write_pipe(
        s.sample(1, 7, 0, raw=struct.pack("<7q", 63, 3, 0xAB, 77, 0, 0, 0)),
        s.sample(2, 7, 0, event=1, raw=struct.pack("<2q", 63, -4)),
        s.sample(3, 7, 0, event=1, raw=struct.pack("<2q", -1, 0)),
        arch="aarch64",
    )
    assert [re.sub(r"^\S+ |: .*{", "", line) for line in export("lttng")] == [
        "syscall_entry_read fd = 3, buf = 0xAB, count = 77 }",
        "syscall_exit_read ret = -4 }",
        "syscall_exit_unknown id = -1, ret = 0 }",
    ]


@needs("perf")
@needs_root
def test_lttng_names_calls_of_their_own_tracepoints(workload):
    record("-e", "syscalls:sys_*_read", workload("timeline"))
    text = "\n".join(export("lttng"))
    assert re.search(r"_entry_read: .*{ fd = 3, buf = \w+, count = 77 }\n.*{ ret = 77 }", text)


@dialects
def test_filters_empty_views_and_failure(dialect):
    s = Synth(tracepoint(b"sched:sched_switch", SWITCH))
    s.write_pipe(*(s.sample(pid, pid, 0, raw=bytes(16)) for pid in (7, 8, 8)))
    result = stint("export", dialect, "--tod", "-o", "failed", status=1)
    assert "no wall-clock time" in result.stderr
    assert [path.name for path in pathlib.Path().iterdir()] == ["perf.data"]
    notes = stint("export", dialect, "--pid", "8", "-o", "some").stderr
    assert "system calls (no raw_syscalls:sys_enter)" in notes and "CPU usage" not in notes
    assert len(read("some")) == 2


@dialects
@pytest.mark.parametrize("member_samples", [False, True])
def test_counters_that_were_read_have_no_fields(dialect, member_samples):
    events = [tracepoint(b"x:leader", [(b"int own", 4)]), tracepoint(b"sched:sched_switch", SWITCH)]
    for event in events:
        event.fields |= synth.READ
        event.read_format = synth.READ_ID | synth.READ_GROUP
    events[1].rate = int(member_samples)
    s = Synth(*events)
    records = [s.sample(1, 7, 0, counters=[2, 1, 1, 30, 2], raw=struct.pack("<i", 5))]
    switch = s.sample(2, 7, 0, event=1, counters=[2, 3, 1, 31, 2], raw=struct.pack("<iiq", 9, 0, 1))
    s.write_pipe(*records, *[switch] * member_samples)
    notes = stint("export", dialect, "-o", dialect).stderr
    assert ("no sched:sched_switch" in notes) != member_samples
    leader, member, *rest = read(dialect)
    assert "own = 5" in leader
    assert re.search(r" sched:sched_switch: .* perf_id = 2, perf_period = 30 }", member)
    if member_samples:
        assert rest[0].endswith("perf_period = 2 }") and "id = 9, prev_prio" in rest[1]


@needs("perf")
@needs_root
def test_counters_that_were_read_have_the_id_of_their_cpu():
    loop = "for cpu in %s; do taskset -pc $cpu $$; echo; echo; done"
    script = loop % " ".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    group = "{syscalls:sys_enter_write,task-clock}:S"
    record("-e", group, "sh", "-c", script)
    perf("data", "convert", "--to-ctf", "theirs")
    ours, theirs = ([re.search(r"perf_id = \d+", line)[0] for line in lines]
                    for lines in (export("ctf"), read("theirs")))
    assert ours and sorted(ours) == sorted(theirs)


@dialects
def test_off_cpu_totals_come_at_the_end(dialect):
    s = Synth(Event(), Event("offcpu-time", config=10))
    total = s.sample(2**64 - 2**32, 7, 0, event=1)
    s.write_pipe(s.sample(1000, 7, 0, cpu=1), s.sample(3000, 7, 0, cpu=1), total)
    assert "off-CPU totals" in stint("export", dialect, "-o", dialect).stderr
    assert [int(line[1:21]) for line in read(dialect)] == [1000, 3000, 3000]


@dialects
@pytest.mark.parametrize("ahead", [-10**18, 0, 70, 37 * 10**9 + 70])
def test_wall_clock_time_of_any_clock(dialect, ahead):
    s, wall = Synth(), 1700000000 * 10**9
    features = {synth.CLOCK_DATA: s.pack("IIQQ", 1, 11, wall, wall + ahead)}
    s.write(s.sample(wall + ahead + 5, 7, 0), features=features)
    stint("export", dialect, "--tod", "-o", dialect)
    assert run("babeltrace2", "--clock-seconds", dialect).stdout[:22] == "[1700000000.000000005]"
    # lttng-analyses reads with babeltrace 1, which refuses a negative offset.
    assert "= -" not in next(pathlib.Path(dialect).rglob("metadata")).read_text()
