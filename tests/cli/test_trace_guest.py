"""trace on a whole machine, with Debian's kernel."""

import json
import re

import pytest

from tracing import check_storm, counts, named, skip_without_bpf

both_ways = pytest.mark.parametrize("way", ["bpf", "rings"])


def trace(guest, script):
    result = guest.run(script, status=None)
    skip_without_bpf(result.stderr)
    assert result.status == 0, result.stderr
    return result


def summary(guest, way, words, before=""):
    script = f"{before}\nstint trace --capture={way} -s --json {words}"
    result = json.loads(trace(guest, script).stdout)
    assert result["warnings"] == []
    return result


def test_calls_under_way_on_the_whole_machine(guest):
    script = """sleep 600 & trap "kill $!" EXIT
        until grep -qs nanosleep /proc/$!/wchan; do sleep 0.1; done
        stint trace --capture=rings -a -e '*sleep' -- true"""
    assert re.search(r"\[continued\]: clock_nanosleep\(\w+: ", trace(guest, script).stderr)


@both_ways
def test_all_cpus(guest, way, workload):
    result = summary(guest, way, f"-a --sched -- {workload('storm')} 4 10")
    assert "init" in " ".join(named(result))
    result["groups"] = [group for group in result["groups"] if "storm" in group["name"]]
    check_storm(result, 4, 10)


@both_ways
def test_one_cpu(guest, way, workload):
    storm = workload("storm")
    command = f"sh -c 'taskset 1 {storm} 1 7; taskset 2 {storm} 1 100'"
    result = summary(guest, way, f"-C 0 -e fchdir -- {command}")
    assert counts(result["total"]) == {"fchdir": (7, 7, 0)}


@both_ways
def test_cgroups(guest, way, workload):
    top = f"/sys/fs/cgroup/{way}"
    script = "; ".join(
        f"echo $$ >{top}/{name}/cgroup.procs; {workload('storm')} 1 {rounds}"
        for name, rounds in (("web/a", 3), ("batch", 50))
    )
    words = f"--summary-mode=cgroup --sched -e fchdir -- sh -c '{script}'"
    # perf events see no cgroups until some controller has been enabled.
    before = f"echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {top}/{{web/a,batch}}"
    groups = named(summary(guest, way, f"-a {words}", before))
    assert counts(groups[f"/{way}/web/a"]) == {"fchdir": (3, 3, 0)}
    assert counts(groups[f"/{way}/batch"]) == {"fchdir": (50, 50, 0)}
    assert groups[f"/{way}/batch"]["runtime_ns"] > 0
    chosen = summary(guest, way, f"-G {way}/web {words}")
    assert counts(chosen["total"]) == {"fchdir": (3, 3, 0)}


def test_user(guest):
    before = """setpriv --reuid 4321 /usr/bin/sleep 600 & trap "kill $!" EXIT
        until grep -qs nanosleep /proc/$!/wchan; do sleep 0.1; done"""
    result = summary(guest, "bpf", "-u 4321 -- true", before)
    assert [counts(group) for group in result["groups"]] == [{"clock_nanosleep": (0, 0, 1)}]


def test_an_ordinary_user_cannot_trace_everything(guest):
    script = "setpriv --reuid 4321 stint trace -s -a -- true"
    assert "run as root" in guest.run(script, status=1).stderr


def test_paths(guest, workload):
    lines = trace(guest, f"cd /tmp; stint trace --capture=bpf {workload('calls')} decode").stderr
    for expected in ('"/no/such/file"', '"untouched"', r'3</tmp/a "b"\x0a>', "addr: 127.0.0.1"):
        assert expected in lines


def test_sockets_and_signals(guest, workload):
    script = f"cd /tmp; stint trace --capture=bpf -S --summary-mode=path {workload('decoding')}"
    lines = trace(guest, script).stderr
    for expected in (
        r"read\(fd: 5<TCP:\[127.0.0.1:\d+->127.0.0.1:\d+\]>", r"<UNIX-STREAM:\[\d+->\d+\]>",
        r"</tmp/gone \(deleted\)>", '"two words"', "SIGTERM { .si_code: USER",
        r" 0 +3 +[\d.]+ +[\d.]+ +\w+ +TCPv6:\[\[::1\]",
    ):
        assert re.search(expected, lines)
