"""list and doctor say what the machine really offers."""

import json
import pathlib
import platform

import pytest

from fake_sysfs import fake_sysfs, uncore_unit
from support import needs, needs_root, ordinary_user, perf, stint, stint_json


def names(*words, **options):
    return [event["name"] for event in stint_json("list", *words, **options)["events"]]


def states(text):
    return {check["name"]: check["state"] for check in json.loads(text)["checks"]}


@needs("perf")
@needs_root
@pytest.mark.parametrize("kind", ["sw", "tracepoint"])
def test_it_lists_what_perf_does(kind):
    def lines(text):
        # Other tests add and remove probes meanwhile.
        kept = ("[Software event]", "  sched:", "  syscalls:")
        return sorted(line for line in text.splitlines() if any(part in line for part in kept))

    assert lines(stint("list", kind).stdout) == lines(perf("list", kind).stdout) != []


@needs_root
def test_every_listed_event_can_be_counted():
    events = stint("list", "--raw-dump", "hw", "sw", "cache").stdout.split()
    assert {"cs", "context-switches", "duration_time"} <= set(events)
    counts = stint_json("stat", "-e", ",".join(events), "true")["counts"]
    assert [c for c in counts if c["state"] == "not supported" and "/" not in c["event"]] == []


def test_patterns_and_mistakes():
    assert names("sw", "FAULTS", "task-*")[-2:] == ["page-faults", "task-clock"]
    assert "did you mean 'task-clock'" in stint("list", "task-clcok", status=1).stderr
    assert "not in stint" in stint("list", "metric", status=2).stderr


@needs_root
def test_details_name_the_fields_of_a_tracepoint():
    assert "       prev_pid: pid_t\n" in stint("list", "-v", "sched:sched_switch").stdout


def test_sysfs_aliases(tmp_path):
    env = fake_sysfs(tmp_path, uncore_unit("power", 0))
    (event,) = stint_json("list", "pmu", env=env)["events"]
    assert event["name"] == "power/ticks/"
    assert (event["encoding"], event["unit"]) == ("event=0", "Joules")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 model")
def test_model_specific_names(tmp_path):
    env = {**fake_sysfs(tmp_path, {"cpu/type": 4}), "LIBPFM_FORCE_PMU": "skl"}
    document = stint_json("list", "pfm", env=env)
    if document["warnings"]:
        pytest.skip(document["warnings"][0]["message"])
    assert "inst_retired.any_p" in [event["name"] for event in document["events"]]
    events = ["inst_retired.any_p:u", "skl::BR_INST_RETIRED:NEAR_CALL:u"]
    counts = stint_json("stat", "-e", ",".join(events), "true", env=env)["counts"]
    assert [count["event"] for count in counts] == events
    result = stint("stat", "-e", "inst_retried.any_p", "true", env=env, status=2)
    assert "did you mean 'inst_retired.any_p'" in result.stderr


@needs_root
def test_an_ordinary_user_is_told_what_is_left_out():
    with ordinary_user() as (call, _):
        result = call("list")
        assert "task-clock" in result.stdout
        assert ("sched:sched_switch" in result.stdout) != ("need root" in result.stderr)
        assert call("list", "--raw-dump").stderr == ""


def test_doctor_agrees_with_what_happens():
    tries = {
        "sampling": "faults:u",
        "kernel sampling": "faults:k",
        "tracepoints": "sched:sched_switch",
    }
    stint("list", "tracepoint")  # mounts tracefs, which doctor does not
    with ordinary_user() as (as_user, _):
        for call in (stint, as_user):
            found = states(call("doctor", "--json").stdout)
            for name, event in tries.items():
                works = call("stat", "-e", event, "true", status=None).returncode == 0
                assert (found[name] != "missing") == works, name
            gaps = sum(state != "ok" for state in found.values())
            assert call("doctor").stdout.count(" fix: ") == gaps


@needs_root
def test_doctor_sees_kernel_addresses_when_they_show():
    with pathlib.Path("/proc/kallsyms").open() as symbols:
        shown = any(int(line.split()[0], 16) for line in symbols)
    assert (states(stint("doctor", "--json").stdout)["kernel symbols"] == "ok") == shown


def test_doctor_on_debians_kernel(guest):
    root = states(guest.run("stint doctor --json").stdout)
    assert root["kprobes"] == root["system-wide"] == root["kernel symbols"] == "ok"
    user = guest.run("setpriv --reuid 65534 --regid 65534 --clear-groups stint doctor").stdout
    assert user.splitlines()[1].endswith("fix: sudo sysctl kernel.perf_event_paranoid=2")
