"""Wall-clock profiles add up in any range, and say who ended each wait and what bounds the run."""

import collections
import csv
import io
import json
import os
import pathlib
import random
import re
import signal
import time

import pytest

from recording import NO_FRAME_POINTERS, Background, chains, has_ended, record, recorder, stats
from recording import past_delay, record_wakers, through
from support import ON_ONE_CPU, ROOT, needs, needs_root, ordinary_user, perf, stint, stint_json
from support import wait_until

MS = 1e6
# A timer's sample is a point, so either end of a range may gain or lose a few intervals.
SLACK = 2.5 * MS


@pytest.fixture
def requests(workload):
    return workload("requests", *NO_FRAME_POINTERS)


def weights(keys, *flags, call=stint):
    """A Counter of nanoseconds, by the keys' values."""
    words = ("report", "--json", "--no-children", "-g", "none", "-s", keys, *flags)
    rows = json.loads(call(*words).stdout)["events"][0]["rows"]
    found = collections.Counter()
    for row in rows:
        values = tuple(row[key] for key in keys.split(","))
        found[values if len(values) > 1 else values[0]] += row["period"]
    return found


def lives(call=stint):
    """{tid: (start, end)} in nanoseconds, from the kernel's records of tasks."""
    found = collections.defaultdict(dict)
    for line in call("script", "--show-task-events", "--ns", "-GF", "tid,time").stdout.splitlines():
        words = line.replace("(", " ").replace(")", " ").split()
        if "PERF_RECORD_" in line and (moment := int(words[1].strip(":").replace(".", ""))):
            tid = int(words[0] if "COMM" in line else words[3].split(":")[1])
            found[tid].setdefault("end" if "EXIT" in line else "start", moment)
    return {tid: (life["start"], life["end"]) for tid, life in found.items()}


def seconds(start, end):
    return ",".join(f"{at // 10**9}.{at % 10**9:09}" for at in (start, end))


def samples(call=stint):
    """Each sample's (tid, end, length, innermost frame)."""
    text = call("script", "--ns", "-GF", "tid,time,period,ip,sym").stdout
    rows = re.findall(r"^ *(\d+) +([\d.]+): +(\d+) +\w+ (.*)", text, re.M)
    return [(int(tid), int(end.replace(".", "")), int(ns), name) for tid, end, ns, name in rows]


def assert_adds_up(seed, call=stint):
    threads = lives(call)
    assert len(threads) == 5
    first, last = min(min(threads.values())), max(end for _, end in threads.values())
    # Running time counts at the thread's next sample, which is late if the hypervisor took the CPU.
    slack = dict.fromkeys(threads, SLACK)
    for tid, _, length, name in samples(call):
        if name not in ("[off-cpu]", "[runnable]", "[lost]"):
            slack[tid] = max(slack[tid], length)
    generator = random.Random(seed)
    ranges = [sorted(generator.sample(range(first, last), 2)) for _ in range(12)]
    for start, end in [(first, last), *ranges]:
        found = weights("tid", "--time", seconds(start, end), call=call)
        for tid, (born, died) in threads.items():
            lived = max(0, min(end, died) - max(start, born))
            assert found[tid] == pytest.approx(lived, abs=slack[tid]), (start, end, tid)


@needs_root
@pytest.mark.sanitize
@pytest.mark.parametrize("seed", [1, 2])
def test_a_threads_time_in_a_range_is_its_life_there(requests, seed):
    record("--wall", "-g", requests, "mixed", seed)
    assert_adds_up(seed)
    assert weights("tid") == {tid: end - start for tid, (start, end) in lives().items()}


def test_an_ordinary_users_time_adds_up(requests):
    with ordinary_user(requests) as (call, _):
        call("record", "--wall", "-g", "./requests", "mixed", 3)
        found = weights("tid", call=call)
        for tid, (start, end) in lives(call).items():
            assert found[tid] == pytest.approx(end - start, rel=0.03)


def test_an_ordinary_users_time_in_the_kernel():
    copy = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1M")
    with ordinary_user() as (call, _):
        for count in (2000, 8000):
            call("record", "--wall", "-g", *copy, f"count={count}")
        found = weights("sym", call=call)
        ((start, end),) = lives(call).values()
        if "[kernel]" not in found and any("zero" in name for name in found):
            pytest.skip("this user may sample the kernel")
        assert "[kernel]" in call("diff").stdout
        assert "--wall as root" in call("report", "-s", "waker", status=1).stderr
        assert "--wall as root" in call("report", "--critical-path", status=1).stderr
    assert sum(found.values()) == pytest.approx(end - start, rel=0.03)
    assert found["[kernel]"] > 0.7 * (end - start - found["[runnable]"] - found["[off-cpu]"])


@needs_root
def test_every_view_clips_a_wait():
    record("--wall", "-g", "sleep", 0.3)
    length, end = max((length, end) for _, end, length, name in samples() if name == "[off-cpu]")
    middle = end - length // 2
    inside = ("--time", seconds(middle - 30_000_000, middle + 30_000_000))
    assert weights("sym", *inside) == {"[off-cpu]": 60 * MS}
    assert stint("export", "folded", *inside).stdout.endswith("[off-cpu] 60000000\n")
    assert stint("script", "-GF", "period", *inside).stdout.split() == ["60000000"]
    (row,) = csv.DictReader(io.StringIO(stint("export", "csv", "-o", "-", *inside).stdout))
    assert row["period"] == "60000000"
    twice = f"{inside[1]} {seconds(middle + 20_000_000, middle + 40_000_000)}"
    assert weights("sym", "--time", twice) == {"[off-cpu]": 70 * MS}


def test_a_released_recording_is_clipped():
    path = ("-f", "-i", ROOT / "tests" / "fixtures" / "wall.data")
    halves = [sum(weights("comm", *path, "--time", f"50%/{half}").values()) for half in (1, 2)]
    assert halves[0] == pytest.approx(halves[1], rel=0.05)


@needs_root
def test_shares_of_an_attached_recording_start_with_its_waits(workload):
    with Background(workload("antics"), "gated") as target:
        record("--wall", "-g", "-p", target.idle_pid(), "sleep", 0.2)
    whole = sum(weights("comm").values())
    assert sum(weights("comm", "--time", "25%/2").values()) == pytest.approx(whole / 4, rel=0.01)


@needs_root
def test_lost_time_is_a_frame(workload):
    program = workload("switcher")
    script = "echo $$; read line; exec $0 20000 100"
    with recorder("--wall", "-g", "-m", "256K", "sh", "-c", script, program) as process:
        pid = process.workload_pid()
        process.pause()
        print(file=process.stdin, flush=True)
        wait_until(lambda: has_ended(pid))
        process.send_signal(signal.SIGCONT)
        process.finish()
    assert stats()["lost"] and weights("sym")["[lost]"] > 10 * MS


@needs_root
def test_runnable_time_is_the_kernels(requests):
    waited = int(record("--wall", "-g", *ON_ONE_CPU, requests, "contended").stdout)
    # The kernel's figure includes each thread's wait for its first turn, which has no stack.
    assert 100 * MS < through(chains(weight="period"), "contend", "[runnable]") < 1.15 * waited
    threads = lives()
    workers = sorted(threads, key=threads.get)[1:]
    found = weights("tid,sym")
    assert sum(found[tid, "[runnable]"] for tid in workers) > 0.85 * waited


@needs_root
def test_a_delay_is_left_out():
    before = time.monotonic_ns()
    record("--wall", "-g", "-D", 400, *past_delay(400, 0.1))
    threads = lives()
    shell = min(threads, key=threads.get)
    assert 100 * MS < weights("tid")[shell] < threads[shell][1] - before - 400 * MS


@needs_root
def test_a_sleeper_does_not_run_at_the_end_of_a_delay(workload):
    with Background(workload("antics"), "gated") as target:
        record("--wall", "-g", "-D", 50, "-p", target.idle_pid(), *past_delay(50, 0.1))
    assert list(weights("sym")) == ["[off-cpu]"]


@needs_root
def test_each_file_of_a_series_has_its_part_of_a_wait(workload):
    with Background(workload("antics"), "gated") as target:
        record("--wall", "-g", "--switch-output=1s", "-p", target.idle_pid(), "sleep", 1.8)
    paths = sorted(pathlib.Path().glob("perf.data.*"))
    parts = [weights("sym", "-i", path)["[off-cpu]"] for path in paths]
    assert parts[0] > 100 * MS and parts[-1] < sum(parts) > 1800 * MS


def test_a_whole_systems_threads_end_at_their_exit(guest, tmp_path):
    script = "sleep 0.01 & echo $!; wait; sleep 0.5"
    result = guest.run(
        f"""set -e
        stint record -N --wall -C 0 -o /tmp/wall.data -- true 2>&1 | grep -q 'leave out -C'
        stint record -N --wall -a -F 100 -o /tmp/wall.data -- sh -c '{script}'
        cp /tmp/wall.data {tmp_path}/perf.data"""
    )
    tid = int(result.stdout)
    lines = stint("script", "--show-task-events", "--ns", "-GF", "tid,time,period,ip,sym").stdout
    start, end = (
        int(line.split()[1].strip(":").replace(".", ""))
        for line in lines.splitlines()
        if f"FORK({tid}:" in line or f"EXIT({tid}:" in line
    )
    # The kernel goes on tearing the thread down after that record, and the timer may catch it.
    samples = re.findall(rf"^ *{tid} +([\d.]+): +(\d+) +\w+ (.*)", lines, re.M)
    after = [(int(period), name) for at, period, name in samples if int(at.replace(".", "")) > end]
    assert not {name for _, name in after} & {"[off-cpu]", "[runnable]", "[lost]", "[unsampled]"}
    assert weights("tid")[tid] - sum(period for period, _ in after) == end - start


@needs_root
def test_a_stranger_on_the_same_cpu_has_no_time(workload):
    echo = "while read line; do echo; done <there >back"
    ask = "for i in $(seq 200); do echo; read line; done >there <back"
    os.mkfifo("there")
    os.mkfifo("back")
    with Background(*ON_ONE_CPU, "sh", "-c", echo) as stranger:
        record("--wall", "-g", "--timeline", *ON_ONE_CPU, "sh", "-c", ask)
    assert stranger.pid not in weights("tid") and set(weights("tid")) == set(lives())


def record_relay(requests):
    """On one CPU the threads take turns, so each one waits before the producer has got far."""
    record_wakers("-N", "--wall", "-g", *ON_ONE_CPU, requests, "relay")


@needs_root
@pytest.mark.sanitize
@needs("perf")
def test_wakers_and_their_stacks(requests):
    record_relay(requests)
    found = collections.Counter()
    for (comm, waker), length in weights("comm,waker").items():
        found[comm, waker.split(":")[0]] += length
    dozed = through(chains(weight="period"), "doze", "[off-cpu]")
    assert found["sleeper", "[timer]"] == dozed > 90 * MS
    assert found["sleeper", "producer"] > 90 * MS and found["requests", "sleeper"] > 190 * MS
    words = "report --no-children --no-inline -s waker -g flat,0,caller".split()
    rows = {row["waker"].split(":")[0]: row for row in stint_json(*words)["events"][0]["rows"]}
    frames = rows["producer"]["chains"][0]["frames"]
    order = [frames.index(name) for name in ("await", "[woken by]", "producer", "hand_over")]
    assert order == sorted(order) and frames[-1] == "[off-cpu]"
    assert all("compute" not in chain["frames"] for chain in rows["[timer]"]["chains"])
    assert "wall-clock" in perf("report", "--stdio").stdout


@needs_root
def test_a_stranger_that_wakes_has_its_name(workload):
    if "walks them" not in stint("doctor").stdout:
        pytest.skip("the kernel cannot walk stacks here")
    with recorder("--wall", "-g", workload("antics"), "gated") as process:
        process.idle_pid()
        process.make_calls(1)
        process.finish()
    own_name = pathlib.Path("/proc/thread-self/comm").read_text().strip()
    assert weights("waker")[f"{own_name}:{os.getpid()}"]


@needs_root
@pytest.mark.sanitize
def test_critical_path_through_threads(requests):
    record_relay(requests)
    threads = lives().values()
    path = weights("comm", "--critical-path")
    whole = max(end for _, end in threads) - min(start for start, _ in threads)
    assert sum(path.values()) == pytest.approx(whole, abs=SLACK)
    assert path["producer"] > 95 * MS and path["sleeper"] > 99 * MS and "bystander" not in path
    folded = stint("export", "folded", "--critical-path").stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == sum(path.values())
    with open("perf.data") as file:
        refusal = stint("report", "--critical-path", "-i", "-", stdin=file, status=2)
    assert "save it to a file" in refusal.stderr


@needs_root
@needs("make")
def test_critical_path_of_a_build():
    """c starts before a, and ends well after make has seen the end of a."""
    pathlib.Path("Makefile").write_text(
        "all: b note; sleep 0.11\n"
        "b: c; sleep 0.13\n"
        "c:; until [ -e noted ]; do sleep 0.02; done; sleep 0.2\n"
        "note: a; $(file >noted)\n"
        "a:; sleep 0.12\n"
    )
    record("--wall", "-g", *ON_ONE_CPU, "make", "-sj4")
    path = weights("cmdline", "--critical-path")
    assert all(path[f"sleep {length}"] > 100 * MS for length in (0.2, 0.13, 0.11)), path
    assert "sleep 0.12" in weights("cmdline") and "sleep 0.12" not in path


def test_command_lines_without_privilege_and_attached(workload):
    with ordinary_user() as (call, _):
        call("record", "--wall", "sh", "-c", "sleep 0.7; true")
        assert weights("cmdline", call=call)["sleep 0.7"] > 690 * MS
    with Background(workload("antics"), "gated") as target:
        record("--wall", "-p", target.idle_pid(), "sleep", 0.1)
    assert list(weights("cmdline")) == [f"{workload('antics')} gated"]
    record("sh", "-c", "for i in $(seq 20000); do :; done")
    assert "command lines were not recorded" in stint("report", "-s", "cmdline").stderr


@needs_root
@pytest.mark.sanitize
def test_the_time_inside_calls(requests):
    record("--wall", "-g", "--func", "handle", requests, "serve", 300)
    (calls,) = stint_json("spans", "--func", "handle")["rows"]
    inside = chains("--during", "handle", weight="period")
    assert sum(inside.values()) == pytest.approx(calls["total_ns"], rel=0.1)
    assert through(inside, "doze") == through(inside, "miss_cache", "doze") >= 90 * MS
    slow = chains("--during", "handle", "--duration", 30, weight="period")
    assert through(slow, "miss_cache") == through(inside, "miss_cache")
    # By count, since a stall makes any call slow and gives it one long sample.
    counted = [chains("--during", "handle", *flags) for flags in (("--duration", 30), ())]
    assert through(counted[0], "compute") < through(counted[1], "compute") / 3
    assert chains("--duration", 30, weight="period") == slow
    assert "did you mean 'handle'" in stint("report", "--during", "handel", status=1).stderr
    assert "at most" in stint("report", "--duration", 10**6, status=1).stderr


@needs_root
@pytest.mark.parametrize("own_pair", [False, True])
def test_slow_calls_beside_the_usual_ones(requests, own_pair):
    entry, leaving = (f"{kind}:{requests}:handle" for kind in ("uprobe", "uretprobe"))
    choice = ("--begin", entry, "--end", leaving) if own_pair else ("--func", "handle")
    result = stint_json("spans", *choice, "--wall", "--", requests, "serve", 300)
    assert (result["slowest"]["count"], result["usual"]["count"]) == (3, 297)
    differences = [row["difference_ns"] for row in result["rows"]]
    assert differences == sorted(differences, reverse=True)
    rows = {row["sym"]: row for row in result["rows"]}
    missing, longest_usual = rows["miss_cache"], result["usual"]["max_ns"]
    assert result["slowest"]["min_ns"] >= max(longest_usual, 29 * MS) and "main" not in rows
    assert 3 * missing["slowest_ns"] + 297 * missing["usual_ns"] > 87 * MS
    # A call that was stalled may take the place of one that sleeps.
    assert longest_usual > 29 * MS or missing["difference_ns"] > 29 * MS
    assert not os.path.exists("perf.data")
