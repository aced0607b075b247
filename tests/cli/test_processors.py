"""Processors and kernels that the tests do not run on, played by tests/workloads/fake_pmu.c."""

import collections
import csv
import gzip
import io
import json
import os
import re
import subprocess

import pytest

from fake_sysfs import fake_sysfs
from reading import codes
from support import needs, needs_root, perf, stint, stint_json
from synth import Event, Synth

needs_two_cpus = pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs 2 CPUs")
INTEL, ARM = ("cpu_atom", "cpu_core"), ("armv8_cortex_a55", "armv8_cortex_a76")


@pytest.fixture
def machine(workload, tmp_path):
    """machine(RULES, CORE_TYPES) gives the environment. The first core type is CPU 0."""

    def environment(rules="", core_types=()):
        files = {"cpu/type": 4} if not core_types else {}
        for index, name in enumerate(core_types):
            cpus = f"1-{os.cpu_count() - 1}" if index else 0
            files |= {f"{name}/type": 8 + index, f"{name}/cpus": cpus}
        library = workload("fake_pmu", "-shared", "-fPIC")
        return {"LD_PRELOAD": str(library), "FAKE_PMU": rules, **fake_sysfs(tmp_path, files)}

    return environment


def record(*words, **options):
    return stint("record", *words, **options).stderr


def attribute(name):
    """Its value in the first event; "0" if it is not set."""
    found = re.search(rf"\b{name}: ([^,\n]+)", stint("evlist", "-v").stdout.splitlines()[0])
    return found[1] if found else "0"


def rows(*options):
    return list(csv.DictReader(io.StringIO(stint("export", "csv", *options).stdout)))


def folded(*options):
    """The weight of each stack's function in cores.c, or else its leaf."""
    weights = collections.Counter()
    for line in stint("export", "folded", *options).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        weights[re.search(r"on_first|on_second|[^;]*$", stack)[0]] += int(weight)
    return weights


@needs_two_cpus
@pytest.mark.parametrize(
    "rules, core_types, name",
    [("", INTEL, "cycles"), ("old-arm", ARM, "cycles"), ("none", INTEL, "cpu-clock")],
)
def test_work_on_both_core_types_is_one_profile(machine, workload, rules, core_types, name):
    assert "counter" not in record("-g", workload("cores"), 60, env=machine(rules, core_types))
    (event,) = stint_json("report")["events"]
    assert event["name"].split(":")[0] == name
    weights = folded("--count")
    assert 2 < weights["on_second"] / weights["on_first"] < 4.5
    assert folded("--count", "-e", name) == weights
    assert {row["event"] for row in rows("-e", name)} == {event["name"]}
    assert len(rows()) == sum(weights.values())
    one_type = folded("-e", f"{core_types[1]}/{name}/")
    assert one_type["on_second"] > 30 * one_type["on_first"]

    chart = stint("export", "chrome", "-o", "-").stdout
    assert '"on_first"' in chart and '"on_second"' in chart and core_types[1] not in chart
    stint("export", "pprof", "-o", "profile.pb.gz")
    assert core_types[1].encode() not in gzip.open("profile.pb.gz").read()
    (compared,) = stint_json("diff", "perf.data", "perf.data")["events"]
    assert "on_first" in json.dumps(compared) and "on_second" in json.dumps(compared)


@pytest.mark.arm64
@pytest.mark.sanitize
@pytest.mark.parametrize(
    "recorded, shown",
    [
        (["cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/"], {"cycles:ppp": 2}),
        (["cpu_atom/cycles/Pu", "cpu_core/cycles/Pu", "cpu_lowpower/cycles/Pu"], {"cycles:Pu": 3}),
        (["cpu_atom/a/", "cpu_atom/b/", "cpu_core/a/", "cpu_core/b/"], {"a": 2, "b": 2}),
        (["cpu_atom/a,period=9/u", "cpu_core/a,period=9/u"], {"a/period=9/u": 2}),
        (["cpu_atom/event=0x3c/", "cpu_core/event=0x3c/"], {"cpu/event=0x3c/": 2}),
        (["cpu_atom/a/", "cpu_core/b/"], {"cpu_atom/a/": 1, "cpu_core/b/": 1}),
        (["cpu_atom/a/u", "cpu_core/a/k"], {"cpu_atom/a/u": 1, "cpu_core/a/k": 1}),
        (["cpu_atom/", "cpu_core//"], {"cpu_atom/": 1, "cpu_core//": 1}),
    ],
)
def test_core_types_in_recordings_of_perf(recorded, shown):
    s = Synth(*(Event(name) for name in recorded))
    s.write(*(s.sample(1000 + index, 7, 0x1000, event=index) for index in range(len(recorded))))
    assert {each["name"]: each["samples"] for each in stint_json("report")["events"]} == shown
    assert collections.Counter(row["event"] for row in rows()) == shown


@needs_two_cpus
def test_old_arm_counts_each_core_type_once(machine, workload):
    env = machine("old-arm", ARM)
    result = stint("stat", "-x,", "-e", "cycles,task-clock", workload("cores"), 50, env=env)
    little, big, clock = (float(row[0]) for row in csv.reader(io.StringIO(result.stderr)))
    # These clocks also count time that the host takes away, which the program's own does not.
    assert little > 0.9 * 50e6 and big > 0.9 * 150e6
    assert little + big == pytest.approx(clock * 1e6, rel=0.1)
    assert "cycles" in stint("list", "--raw-dump", "hw", env=env).stdout.split()
    checks = {each["name"]: each for each in stint_json("doctor", env=env)["checks"]}
    assert checks["hardware counters"]["state"] != "missing"


@needs_root
@pytest.mark.parametrize(
    "event, precision, warns",
    [
        ("cycles:pp", "2", False),
        ("cycles:P", "2", False),
        ("cycles:ppp", "2", True),
        ("cycles:upp", "0", True),
        ("instructions:P", "0", False),
        ("instructions:p", "0", True),
    ],
)
def test_precision_on_amd(machine, event, precision, warns):
    assert ("has precision" in record("-e", event, "true", env=machine("ibs"))) == warns
    assert attribute("precise_ip") == precision
    assert attribute("exclude_guest") == ("1" if precision == "0" else "0")
    assert attribute("use_clockid") == attribute("mmap2") == "1"


@pytest.mark.parametrize(
    "options, precision",
    [((), "3"), (("-g",), "0"), (("--call-graph", "fp"), "0"), (("-g", "-e", "cycles:P"), "3")],
)
def test_the_default_event_with_stacks_is_not_precise(machine, options, precision):
    record(*options, "true", env=machine())
    assert attribute("precise_ip") == precision


@needs_two_cpus
@pytest.mark.parametrize("core_types", [(), INTEL])
@pytest.mark.parametrize("options", [(), ("-c", 500000), ("-g",)])
def test_events_that_share_a_counter_are_scaled(machine, workload, core_types, options):
    words = ("-e", "cycles,cpu-clock", *options, workload("cores"), 60)
    said = record(*words, env=machine("shared", core_types))
    assert re.search(r"cycles\S* had a counter for 2[45]% of the time, so its periods are", said)
    assert "cpu-clock had" not in said and "multiplexed" in codes(stint_json("report"))
    cycles, clock = (sum(folded("-e", name).values()) for name in ("cycles", "cpu-clock"))
    assert cycles / clock == pytest.approx(4, rel=0.2)


@pytest.mark.parametrize("paused", [False, True])
def test_brief_children_that_share_a_counter(machine, paused):
    options, script = (), "for i in $(seq 400); do /bin/true; done"
    if paused:
        os.mkfifo("ctl")
        os.mkfifo("ack")
        options = ("-D", -1, "--control", "fifo:ctl,ack")
        script = f"echo enable >ctl; read a <ack; {script}"
    words = (*options, "sh", "-c", script)
    assert re.search(r"a counter for 2\d% of", record(*words, env=machine("shared")))
    assert "a counter" not in record(*words, env=machine())


@pytest.mark.parametrize("rules", ["", "shared"])
def test_an_attached_process_that_shares_a_counter(machine, rules):
    waits = ": >laps; until [ $(wc -l <laps) -ge 400 ]; do sleep 0.05; done"
    with subprocess.Popen(["sh", "-c", "while :; do /bin/true; echo; done >>laps"]) as shell:
        try:
            said = record("-p", shell.pid, "--", "sh", "-c", waits, env=machine(rules))
        finally:
            shell.kill()
    assert re.search(r"a counter for 2\d% of", said) if rules else "a counter" not in said


def test_a_sample_in_a_sliver_of_a_turn_does_not_outweigh_the_rest(machine, workload):
    record("-e", "cycles", "-c", 500000, workload("cores"), 60, env=machine("slivers"))
    # The stand-in is a timer, so a few samples may be late. A sliver's scale serves for twenty.
    periods = sorted(int(row["period"]) for row in rows())
    assert 4 * 500000 * 0.8 < periods[-5] < 100 * 500000


@needs("perf")
def test_perf_reads_the_scaled_periods(machine, workload):
    record("-e", "cycles", workload("cores"), 20, env=machine("shared"))
    periods = perf("script", "-F", "period").stdout.split()
    assert sum(map(int, periods)) == sum(folded().values()) > 0


def test_events_with_their_own_counters_are_not_scaled(machine, workload):
    script = f"for i in 1 2 3 4 5 6; do {workload('cores')} 10 & done; wait; sleep 0.05"
    assert "counter" not in record("-e", "cycles", "-c", 100000, "sh", "-c", script, env=machine())
    # The stand-in is a timer, whose sample covers several periods if it comes late.
    periods = collections.Counter(int(row["period"]) for row in rows())
    assert all(period % 100000 == 0 for period in periods)
    assert periods[100000] > 0.9 * periods.total()


@pytest.mark.parametrize(
    "rules, events, said",
    [("starved", "cycles", "for 0% of the time"), ("shared", "{cycles,branches}:S", "too low")],
)
def test_what_cannot_be_scaled_is_named(machine, workload, rules, events, said):
    assert said in record("-e", events, workload("cores"), 20, env=machine(rules))


@pytest.mark.parametrize(
    "options, said",
    [
        (["-g"], None),
        (["--call-graph", "lbr"], None),
        (["--call-graph", "dwarf", "-d", "--switch-events"], None),
        (["--wall"], None),
        (["--all-cgroups"], "cannot tell the cgroup"),
        (["-e", "{cycles,instructions}:S"], "new threads and children"),
    ],
)
def test_linux_4_18(machine, workload, options, said):
    warnings = record(*options, workload("cores"), 10, env=machine("4.18"))
    assert said in warnings if said else "this kernel" not in warnings
    assert "lbr" in options or folded()["on_second"]


def test_the_default_rate_meets_a_periodic_program_everywhere():
    """Over 0.3 s, each tenth of a loop of any usual length gets about a tenth of the samples."""
    record("-e", "cpu-clock", "true")
    rate = int(attribute("sample_freq }"))
    times = [index * (10**9 // rate) for index in range(rate * 3 // 10)]
    for loop in (100_000, 250_000, 500_000, 10**6, 2 * 10**6, 4 * 10**6, 10**7, 10**9 // 60):
        tenths = collections.Counter(time % loop * 10 // loop for time in times)
        assert all(0.09 < tenths[tenth] / len(times) < 0.11 for tenth in range(10)), loop
